/* The ways in which a thread can spend time. Each belongs to one cause, and has its next step.
 *
 * To add one, give it a value here and a row in situation.c, and have split.c charge time to it:
 * - if a slice of the scheduler's shows it, in situation_of() and describe() of blame.c;
 * - if an inner span shows it, as gpu.c does for a wait for a GPU;
 * - if it belongs to a frame's trip through a pipeline, in trip_split.c.
 * Baselines, ranking, groups and both outputs follow from the charges. */
#pragma once

#include "analysis/why/why.h"

typedef enum {
    SITUATION_COMPUTING,
    SITUATION_COMPUTING_UNSAMPLED,
    SITUATION_RESUMING,
    SITUATION_BEHIND_THREAD,
    SITUATION_BEHIND_REALTIME,
    SITUATION_BEHIND_KERNEL,
    SITUATION_BEHIND_RECORDER,
    SITUATION_BEHIND_CROWD,
    SITUATION_BEHIND_UNSEEN,
    SITUATION_LEAVING_IDLE,
    SITUATION_LOCK,
    SITUATION_LOCK_INVERTED,
    SITUATION_LOCK_HOLDER_BLOCKS,
    SITUATION_AWAITED_PREEMPTED,
    SITUATION_CONDITION,
    SITUATION_FUTEX,
    SITUATION_SLEEP,
    SITUATION_OVERSLEPT,
    SITUATION_LATE_TIMER,
    SITUATION_STORAGE,
    SITUATION_EVENT,
    SITUATION_MINOR_FAULT,
    SITUATION_MAJOR_FAULT,
    SITUATION_HARD_IRQ,
    SITUATION_SOFT_IRQ,
    SITUATION_CGROUP_QUOTA,
    SITUATION_REALTIME_QUOTA,
    SITUATION_CLOCK,
    SITUATION_QUEUED,
    SITUATION_QUEUED_EARLY,
    SITUATION_QUEUE_UNSERVED,
    SITUATION_HELD,
    SITUATION_GPU_WAIT,
    SITUATION_GPU_COPY,
    SITUATION_GPU_ALLOCATION,
    SITUATION_BLOCKED,
    SITUATION_UNSEEN_WAKE_UP,
    SITUATION_LOST,
    SITUATION_SKIPPED,
    SITUATION_UNRECORDED,
    SITUATION_CROSS_THREAD,
    SITUATION_COUNT,
} Situation;

typedef struct {
    Cause cause;
    const char *preposition; /* joins the cause to the culprit: "by " */
    const char *advice;
} SituationFacts;

extern const SituationFacts situations[SITUATION_COUNT];
