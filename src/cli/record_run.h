/* Runs `sonde record` once its command line is understood: the command, signals and the ending. */
#pragma once

#include "capture/launch.h"
#include "recorder/recorder.h"

#define EXIT_RECORDER_FAILED 125

typedef struct {
    const Target *target;
    Launch *launch;      /* NULL without a command */
    char **command;      /* its words */
    int64_t duration_ns; /* 0 for no limit */
    RecorderOptions recorder;
} RecordPlan;

/* Returns the exit status. */
int record_run(const RecordPlan *plan);

/* Prints the error, and returns the exit status that `sonde record` has for it. */
int record_fail(const GError *error);
