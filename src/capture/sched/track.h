/* One thread's current state, and the stretches, off-CPU samples and faults that it leaves behind.
 * Private to sched/. */
#pragma once

#include "capture/sched/options.h"
#include "model/sink.h"

/* A stack that outlives the event it came with. */
typedef struct {
    int64_t time_ns; /* when it was taken; 0 for none */
    Frame *frames;   /* the first is kept free for a label */
    size_t capacity;
    Stack stack;
} HeldStack;

void held_stack_set(HeldStack *held, const Stack *stack, int64_t time_ns);
void held_stack_clear(HeldStack *held);

/* The innermost frame of an off-CPU sample. */
typedef enum {
    LABEL_BLOCKED,
    LABEL_RUNNABLE,
    LABEL_EITHER,
    LABEL_COUNT,
} WaitLabel;

typedef struct {
    Sink *sink;
    SchedOptions options;
    Binary *labels[LABEL_COUNT];
} TrackOutput;

typedef struct {
    int32_t pid;
    int32_t tid;
    uint32_t thread_id; /* 0 while it is not to be recorded */
    int64_t process_start_ns;

    ThreadState state;
    int64_t since_ns;
    int32_t cpu;
    uint64_t quota;

    /* The wait that is under way, from leaving a CPU to getting one. */
    HeldStack wait_stack;
    int64_t wait_start_ns;
    int64_t sampled_ns; /* samples cover it up to here */
    int64_t woken_ns;   /* 0 while it is blocked */
    unsigned counted;   /* a bit for each WaitLabel that has had its count */

    HeldStack next_stack; /* has come ahead of its switch */
    HeldStack fault_stack;
    Interruption faults; /* those being joined, if `count` is not 0 */
    int64_t fault_start_ns;

    /* The tracker's own. */
    GList queue_link; /* among those that wait for `cpu`, if its data is set */
    unsigned holder_count;
    bool was_woken_early;
    int64_t first_ticks; /* of CPU time, while it is not known whether it runs or waits; else -1 */
} Track;

/* Ends the current stretch, which `actor_id` goes with, and begins one in `state`. */
void track_change(Track *track, const TrackOutput *output, ThreadState state, int64_t time_ns,
                  uint32_t actor_id);

/* Writes out what there is so far, and goes on in the same state. */
void track_flush(Track *track, const TrackOutput *output, int64_t time_ns);

/* `stack_ns` is when its stack was taken. */
void track_add_fault(Track *track, const TrackOutput *output, const Interruption *fault,
                     int64_t stack_ns);
void track_flush_faults(Track *track, const TrackOutput *output);

void track_free(Track *track);
