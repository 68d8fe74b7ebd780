/* Finds the target's threads as recording begins, and the stacks of those that are blocked. None is
 * stopped or woken: their registers come from the kernel, and their stacks are read from outside.
 */
#pragma once

#include "capture/sched/tracker.h"

/* `sleepers` holds the SchedSleepers that the back end could list. For other threads /proc gives
 * only the stack pointer and the program counter, which is often enough. */
void census_take(Capture *capture, Tracker *tracker, bool takes_stacks, const GArray *sleepers);
