/* Cuts an interval of a thread into slices that cover it exactly, each with one cause. */
#pragma once

#include "store/schedule.h"
#include "store/wait_reason.h"

typedef enum {
    SLICE_UNKNOWN, /* records were lost, or the thread was not being recorded */
    SLICE_RUNNING,
    SLICE_PREEMPTED,  /* waiting for a CPU, which `actor` held; that may be ACTOR_IDLE */
    SLICE_THROTTLED,  /* `state` says by what */
    SLICE_BLOCKED,    /* `reason` says on what, and `actor` woke it */
    SLICE_IO,         /* blocked on storage; see slice_request() */
    SLICE_PAGE_FAULT, /* handling one, or blocked inside one */
    SLICE_IRQ,        /* `actor` says which */
} SliceCause;

typedef struct {
    int64_t start_ns;
    int64_t end_ns;
    SliceCause cause;
    ThreadState state;
    WaitReason reason;  /* while blocked */
    int32_t cpu;        /* -1 where unknown */
    const Actor *actor; /* NULL where unknown */
    uint32_t stack_id;  /* where it left the CPU, or faulted; 0 for none */
    /* What it was cut from, or NULL. A blocked stretch ends at its wake-up, and one fault can show
     * in several slices. */
    const RecordedStretch *stretch;
    const RecordedInterruption *interruption;
    uint32_t fault_count; /* faults that began in this slice */
} Slice;

/* Replaces the contents of `slices`, an array of Slice, with those of [from_ns, to_ns) in order. */
void slices_cut(const Schedule *schedule, uint32_t thread_id, int64_t from_ns, int64_t to_ns,
                GArray *slices);

/* The thread's request that a blocked slice waited for: the last to complete while its stretch
 * lasted. NULL if there is none, as when another thread did the I/O for it. */
const BlockRequest *slice_request(const Schedule *schedule, uint32_t thread_id, const Slice *slice);
