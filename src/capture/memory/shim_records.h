/* Carries out the heap shim's records (wire/heap_channel.h): unwinds their stacks, and enters their
 * blocks in the table. It belongs to the sequencer's thread. */
#pragma once

#include "capture/memory/table.h"
#include "capture/memory/waiting_stacks.h"
#include "wire/heap_channel.h"

/* What all processes share. */
typedef struct {
    Capture *capture;
    uint32_t interval_bytes;
    MemoryTable *table;
    WaitingStacks *marked; /* the kernel's stacks of HEAP_MARKs, or NULL */
} ShimContext;

/* These two are made by the reader, and freed by the record that ends them. */
typedef struct {
    TaskKey key; /* with the time of its last record */
    char name[TASK_NAME_SIZE];
    uint32_t id;
} ShimProcess;

typedef struct {
    int32_t tid;
    char name[TASK_NAME_SIZE];
    uint64_t *mirror;
    bool has_unmapped; /* its last HEAP_RECORD_UNMAPPED was of a range that we knew */
} ShimThread;

/* Types of the reader's own, beside the shim's. */
enum {
    SHIM_THREAD_CLOSED = 16,
    SHIM_PROCESS_LEFT, /* it runs on, but is read no more */
    SHIM_PROCESS_ENDED,
};

typedef struct {
    ShimThread *thread;
    int64_t time_ns;
    uint16_t type;
    uint16_t word_count;
    uint32_t subject;
    uint64_t words[RECORD_MAX_EXTRA];
} ShimRecord;

void shim_record_apply(const ShimContext *context, ShimProcess *process, const ShimRecord *record);
