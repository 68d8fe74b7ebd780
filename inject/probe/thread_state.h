/* What a thread needs for sampling, tallies and function hooks. It is its ring writer's extension,
 * mapped on first use, and so is safe from signal handlers while that writer is entered. */
#pragma once

#include "probe/catalog.h"

#pragma GCC visibility push(hidden)

/* Of each run of `period` calls, one chosen at random is recorded. */
typedef struct {
    uint32_t probe;
    uint32_t period;
    uint32_t calls_left; /* in this run */
    uint32_t chosen;     /* `calls_left` at the call to record */
} SampleRun;

/* An instrumented function that has not returned. */
typedef struct {
    uintptr_t function;
    uintptr_t stack_address;
    uintptr_t hook_return; /* tells apart the functions inlined into one frame */
    sonde_span span;
} Call;

/* An executable mapping of a file. */
typedef struct {
    uintptr_t start;
    uintptr_t end;
    uint64_t file_offset;
    uint64_t inode;
    char path[PROBE_PATH_LIMIT + 1];
} Module;

#define SAMPLE_RUNS 1024
#define TALLY_INDEX_SLOTS 2048
#define MODULES 8
#define CALL_DEPTH_LIMIT 16384

typedef struct {
    uint64_t random;
    TallyTable *tallies;
    uint32_t tally_count;
    uint32_t depth;
    uint32_t next_module;
    uint32_t unloads; /* how many libraries had been unloaded when `modules` was filled */
    uint16_t tally_index[TALLY_INDEX_SLOTS]; /* slots of `tallies`, from 1 */
    SampleRun runs[SAMPLE_RUNS];
    Module modules[MODULES];
    Call calls[CALL_DEPTH_LIMIT];
} ThreadState;

ThreadState *thread_state_create(RingWriter *writer);
void thread_state_free(void *state);

/* NULL, with a drop counted, if there is no memory. */
static inline ThreadState *thread_state(RingWriter *writer)
{
    return likely(writer->extension) ? writer->extension : thread_state_create(writer);
}

/* How many calls this one stands for: `period` for one call in that many, else 0. Each call has the
 * same chance whatever the program's own rhythm, and the weights sum to within a period of the
 * truth. A new period starts with the next run. */
uint32_t thread_state_sample(ThreadState *state, uint32_t probe, uint32_t period);

/* The common case of that: counts the call and gives true if it is not the chosen one of a run. */
static inline bool thread_state_pass_over(ThreadState *state, uint32_t probe)
{
    SampleRun *run = &state->runs[probe % SAMPLE_RUNS];
    if (run->probe != probe || !run->calls_left || run->calls_left == run->chosen)
        return false;
    run->calls_left--;
    return true;
}

#pragma GCC visibility pop
