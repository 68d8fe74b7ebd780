/* Plays a recording's spans, counter readings and tallies back, as their sources gave them. An
 * analysis implements the calls of a Sink that it wants, and leaves the others NULL. */
#pragma once

#include "store/filter.h"

/* Gives the sink what the filter accepts; a span goes by its start. The order is only roughly that
 * of time. Every id is one that recording_thread() or recording_probe() finds, times and durations
 * can be added without overflow, and weights and counts are positive. */
bool recording_replay(const Filter *filter, Sink *sink, GError **error);
