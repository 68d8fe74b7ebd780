/* Counts events on a target, without samples. */
#pragma once

#include "capture/events/spec.h"
#include "capture/target.h"
#include "model/event_count.h"

typedef struct Counters Counters;

/* Borrows both arguments. Events that cannot be counted are no error: their counts say why. A
 * launched command is counted from its exec, and any other target from now. */
Counters *counters_open(const Target *target, const GPtrArray *specs, GError **error);
void counters_free(Counters *counters);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Counters, counters_free)

/* What to do about the first event that was refused for want of permission; or NULL. */
const GError *counters_denial(const Counters *counters);

/* Forgets what has been counted so far. */
void counters_restart(Counters *counters);

/* Reads the kernel's counts. Each of the next two gives a new array of EventCount, in the order of
 * the specs, which ends at the latest reading. */
void counters_read(Counters *counters);
GArray *counters_since_previous(const Counters *counters);
GArray *counters_since_start(const Counters *counters);
