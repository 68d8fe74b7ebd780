/* Numbers as `sonde stat` shows them to people. NAN is "-". */
#pragma once

#include "analysis/event_rates.h"
#include "base/units.h"

/* In five columns: "12.5%", "1.20G", "340k", "2.5ms". `unit` is a Metric's. */
UnitsText number_compact(const char *unit, double value);

/* The same for a count, with "~" before one that is scaled up from part of the time. */
UnitsText number_compact_count(const EventCount *count);

/* "1.42" or "3.10%". */
UnitsText number_rate(const EventRate *rate);
