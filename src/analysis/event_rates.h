/* What counts of events come to: IPC, miss rates and the like. */
#pragma once

#include <glib.h>

#include "model/event_count.h"

typedef enum {
    RATE_FACTOR,
    RATE_SHARE, /* from 0 to 1 */
} RateKind;

typedef struct {
    guint event;        /* the position of the count that it is about */
    char key[64];       /* fixed, for scripts: "ipc", "branch_miss_rate" */
    const char *title;  /* of a column: "IPC" */
    const char *phrase; /* after the value: "instructions a cycle" */
    RateKind kind;
    double value; /* NAN where nothing was counted */
} EventRate;

/* A new array of EventRate: those for which `counts`, an array of EventCount, has both events in
 * one scope. So they are the same for every stretch of a run. */
GArray *event_rates_new(const GArray *counts, int64_t duration_ns);
