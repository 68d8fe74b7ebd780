/* The bounded table of live blocks, which turns a free of an address into a change for the stack
 * that allocated it. It belongs to the sequencer's thread. */
#pragma once

#include "capture/memory/options.h"
#include "capture/source.h"

/* Equal numbers in different spaces are different blocks. */
typedef enum {
    SPACE_HEAP,
    SPACE_MAPPED, /* ranges, which may be released in parts */
    SPACE_DEVICE,
    SPACE_PINNED,
    SPACE_HANDLE, /* of cuMemCreate */
} MemorySpace;

/* Where and when something happened to a block. */
typedef struct {
    uint32_t process_id;
    MemorySpace space;
    uint64_t address;
    int64_t time_ns;
} BlockEvent;

typedef struct MemoryTable MemoryTable;

/* Borrows both. `flag` is "--heap" or "--gpu", for messages. */
MemoryTable *memory_table_new(Capture *capture, const MemoryOptions *options, const char *flag);

/* Reports what is still unreported, as of `end_ns`. */
void memory_table_free(MemoryTable *table, int64_t end_ns);

/* `change` is MEMORY_ALLOCATED or MEMORY_FAILED, and its time is the event's. Whatever was at that
 * address has been freed. `context` is what the block is freed with, or 0. */
void memory_table_add(MemoryTable *table, const BlockEvent *event, const MemoryChange *change,
                      uint64_t context);

/* These pass over what is unknown, and what was allocated after the event's time. */
void memory_table_release(MemoryTable *table, const BlockEvent *event);
bool memory_table_unmap(MemoryTable *table, const BlockEvent *event, uint64_t size_bytes);
void memory_table_release_context(MemoryTable *table, const BlockEvent *event, uint64_t context);

/* The process has exited, or else has run exec. */
void memory_table_end_process(MemoryTable *table, uint32_t process_id, int64_t time_ns,
                              bool has_exited);

/* Call it a few times a second, with a time up to which all has been told. */
void memory_table_tick(MemoryTable *table, int64_t time_ns);
