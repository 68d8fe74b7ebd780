/* When anything was being recorded. A recording that was made from a history has gaps where no
 * agent ran, and those are not idle time. Any other covers all of its own time. */
#pragma once

#include "store/recording.h"

/* Fills the recording's `coverage`. */
bool coverage_load(Recording *recording, GError **error);

/* How much of a time any host covered. Where a clock was stepped back, time counts as often as it
 * passed. */
int64_t recording_covered_ns(const Recording *recording, int64_t from_ns, int64_t to_ns);

/* The mean of what each host covered, over that: 1 if they all ran whenever any did. */
double recording_hosts_presence(const Recording *recording);
