/* The ways in which a thread can spend time. Each belongs to one cause, and has its next step. */
#pragma once

#include "analysis/why/why.h"

typedef enum {
    SITUATION_COMPUTING,
    SITUATION_COMPUTING_UNSAMPLED,
    SITUATION_BEHIND_THREAD,
    SITUATION_BEHIND_REALTIME,
    SITUATION_BEHIND_UNSEEN,
    SITUATION_LEAVING_IDLE,
    SITUATION_LOCK,
    SITUATION_LOCK_INVERTED,
    SITUATION_CONDITION,
    SITUATION_SLEEP,
    SITUATION_LATE_TIMER,
    SITUATION_STORAGE,
    SITUATION_EVENT,
    SITUATION_MINOR_FAULT,
    SITUATION_MAJOR_FAULT,
    SITUATION_HARD_IRQ,
    SITUATION_SOFT_IRQ,
    SITUATION_CGROUP_QUOTA,
    SITUATION_REALTIME_QUOTA,
    SITUATION_BLOCKED,
    SITUATION_UNSEEN_WAKE_UP,
    SITUATION_LOST,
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
