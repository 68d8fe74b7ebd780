/* Finds the target's threads as recording begins, or as they join a roster, and the stacks of those
 * that are blocked. None is stopped or woken: their registers come from the kernel, and their
 * stacks are read from outside. */
#pragma once

#include "capture/sched/tracker.h"

typedef struct Census Census;

/* Gives a new array of the SchedSleepers that the back end can list. For other threads /proc gives
 * only the stack pointer and the program counter, which is often enough. */
typedef GArray *(*SleeperLister)(const void *data);

/* `list_sleepers` may be NULL. */
Census *census_start(Capture *capture, Tracker *tracker, bool takes_stacks,
                     SleeperLister list_sleepers, const void *data);
void census_free(Census *census);
