/* Groups misses by kind, cause and family, and notices those that come at a steady pace. */
#pragma once

#include "analysis/why/why.h"

/* A new array of MissGroup, largest first. `misses` is in time order and must outlive it.
 * `spacing_ns` is the usual time from one turn to the next. */
GArray *groups_of_misses(const GArray *misses, int64_t spacing_ns);

/* The period with which the misses of a cause recur; or 0. */
int64_t groups_period_of_cause(const GArray *misses, Cause cause, int64_t spacing_ns);
