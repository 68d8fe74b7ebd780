/* What the parts of unfold.h share. */
#pragma once

#include "history/history.h"
#include "history/rows.h"
#include "store/pair_table.h"
#include "store/writer.h"

typedef struct UnfoldedStacks UnfoldedStacks;

typedef struct {
    const Digest *digest;
    const HistoryQuery *query;
    StoreWriter *writer;
    Sink *sink;
    UnfoldedStacks *stacks;
    int64_t origin_ns; /* the wall clock at the recording's time 0 */
    GArray *processes; /* Process, by id less one; the sink gets them again at the end */
    PairTable ids;     /* of processes, threads and probes */
    uint32_t thread_count;
    int64_t step_ns;   /* of what was read, which may be longer than the query's */
    GHashTable *hosts; /* a set of those that count; the digest's own strings */
} Unfolding;

/* A wall-clock time in the recording, and no further out than its ends. */
static inline int64_t unfolded_time_ns(const Unfolding *unfolding, int64_t time_ns)
{
    return CLAMP(time_ns, unfolding->digest->start_ns, unfolding->digest->end_ns) -
           unfolding->origin_ns;
}

/* These add the task if it is new. It was there at `time_ns` of the recording. */
Process *unfolded_process(Unfolding *unfolding, const DigestTask *task, int64_t time_ns);
uint32_t unfolded_thread_id(Unfolding *unfolding, const DigestTask *task, int64_t time_ns);

UnfoldedStacks *unfolded_stacks_new(StoreWriter *writer);
uint32_t unfolded_stack_id(UnfoldedStacks *stacks, const DigestStack *stack);
/* Seals the recording, and names its frames. */
void unfolded_stacks_seal(UnfoldedStacks *stacks, int64_t end_ns);
void unfolded_stacks_free(UnfoldedStacks *stacks);

/* Each gives the recording one kind of rows. The notes come first, since they find the hosts. */
void unfold_notes(Unfolding *unfolding);
void unfold_samples(Unfolding *unfolding);
void unfold_memory(Unfolding *unfolding);
void unfold_spans(Unfolding *unfolding);
