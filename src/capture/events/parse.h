/* Reads lists of events as perf's -e takes them; docs/events.md has the forms. */
#pragma once

#include "capture/events/spec.h"

/* Appends the EventSpecs of "cycles:u,{instructions,r11},cpu/event=0x3c,edge/,sched:*". One that is
 * there already, under the same name, is an error unless a glob found it. `root` is as for
 * pmus_load(). */
bool events_parse(const char *root, const char *list, GPtrArray *specs, GError **error);

/* Gives a filter to the tracepoints from position `first` on, beside any that they have. */
bool events_add_filter(GPtrArray *specs, guint first, const char *filter, GError **error);
