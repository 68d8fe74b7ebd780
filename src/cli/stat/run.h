/* Runs `sonde stat` once its command line is understood: the command, the intervals and the end. */
#pragma once

#include "capture/launch.h"
#include "capture/target.h"
#include "cli/stat/output.h"

typedef struct {
    const Target *target;    /* NULL for only the machine's counters */
    const char *subject;     /* for a title */
    const GPtrArray *events; /* EventSpec; none without a target */
    bool has_named_events;
    Launch *launch;      /* NULL without a command */
    int64_t duration_ns; /* 0 for no limit */
    StatOutput output;
    StatWriter write;
} StatPlan;

/* Returns the exit status. */
int stat_run(StatPlan *plan);
