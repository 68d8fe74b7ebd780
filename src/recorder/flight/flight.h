/* The flight recorder: a destination that holds the last few seconds in memory, and saves them as a
 * numbered snapshot when a deadline is missed or when asked. The last window goes to the path
 * itself. */
#pragma once

#include "recorder/destination.h"

typedef struct {
    int64_t window_ns;   /* 0 for an ordinary recording */
    int64_t cooldown_ns; /* after a miss that was saved, others are only counted */
    int64_t deadline_ns; /* for spans without their own; 0 for none */
    int keep;            /* this run's older snapshots are deleted */
} FlightOptions;

/* Its Destination is its first member. */
typedef struct Flight Flight;

/* Borrows both arguments. */
Destination *flight_start(const char *path, const FlightOptions *options, GError **error);

void flight_request_snapshot(Flight *flight);

/* The next thing that it has done or failed to do, as a new string; or NULL. */
char *flight_next_notice(Flight *flight);
