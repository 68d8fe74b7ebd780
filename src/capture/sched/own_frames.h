/* A stack that is taken at a context switch begins with the frames of whatever took it. */
#pragma once

#include "model/sample.h"

/* The kernel's addresses of the scheduler's own code. */
typedef struct {
    bool was_looked_up;
    uint64_t start;
    uint64_t end;
} SchedulerText;

/* Drops the frames inside the scheduler's, unless kernel addresses are hidden from us. A zeroed
 * SchedulerText is filled in at its first use. */
void own_frames_drop(SchedulerText *text, Stack *stack);
