/* Turns the scheduler's events, from either back end, into each target thread's timeline and
 * off-CPU samples. */
#pragma once

#include "capture/sched/options.h"
#include "capture/source.h"
#include "wire/sched.h"

/* Under this name, a Loss leaves threads' states unknown. */
#define TRACKER_LOSS_SOURCE "sched"

typedef struct Tracker Tracker;

/* Call it once the back end's events flow; earlier ones are ignored. Where it sends no wake-ups, a
 * thread counts as blocked until it runs. */
Tracker *tracker_new(Capture *capture, const SchedOptions *options);
void tracker_free(Tracker *tracker);
int64_t tracker_start_ns(const Tracker *tracker);

/* These are for the drain thread, and pass through the sequencer. */

/* False if there was no room for it. */
bool tracker_post(Tracker *tracker, const SchedRecord *record);
/* Each thread's state is unknown from `start_ns` to its first event after `end_ns`. */
void tracker_post_loss(Tracker *tracker, int64_t start_ns, int64_t end_ns);
/* Call it at each drain: states that last are written out about once a second. */
void tracker_post_tick(Tracker *tracker);
void tracker_post_end(Tracker *tracker);

/* The rest are for the sequencer's thread. */

void tracker_handle(Tracker *tracker, const SchedRecord *record);

/* A stack comes ahead of the switch or the fault that it belongs to. That record's `stack_ns` is
 * the key's time, or SCHED_LATEST_STACK; for a fault its start is then the key's time too. */
#define SCHED_LATEST_STACK UINT64_MAX
void tracker_set_wait_stack(Tracker *tracker, const TaskKey *key, const Stack *stack);
void tracker_set_fault_stack(Tracker *tracker, const TaskKey *key, const Stack *stack);

/* Notes a thread that was there from the start. `stack` may be NULL. One that /proc showed as
 * running may have been waiting for a CPU instead; its events, or its CPU time, will tell. */
void tracker_adopt(Tracker *tracker, const TaskKey *key, const TaskStatus *status,
                   const Stack *stack);
