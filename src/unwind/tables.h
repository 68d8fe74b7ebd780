/* The unwind tables of all binaries, built chunk by chunk as their code is met, and shared by all
 * processes. It belongs to one thread. */
#pragma once

#include "model/frame.h"
#include "model/sink.h"
#include "unwind/rule.h"

typedef struct UnwindTables UnwindTables;

typedef struct {
    uint64_t key;      /* binary id << 32 | chunk number */
    uint32_t used_age; /* the tables' own */
    uint32_t row_count;
    UnwindRow rows[];
} UnwindChunk;

/* `warnings` hears of files whose tables could not be built. */
UnwindTables *unwind_tables_new(Sink *warnings);
void unwind_tables_free(UnwindTables *tables);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(UnwindTables, unwind_tables_free)

/* The chunk that holds a frame of an ELF binary, which this may wait for. Code without a table
 * gets RULE_FRAME_POINTER. The chunk is valid until the next call. */
const UnwindChunk *unwind_tables_chunk(UnwindTables *tables, const Frame *frame);

/* What rows refer to. It only grows. */
const RuleSet *unwind_tables_rules(const UnwindTables *tables);

/* The rule for a frame of any binary. */
const UnwindRule *unwind_tables_find(UnwindTables *tables, const Frame *frame);

/* For a run without end: call it every few seconds, to give back what is not in use. */
void unwind_tables_tidy(UnwindTables *tables);
