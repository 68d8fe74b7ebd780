/* The events that the kernel names alike on every machine, under perf's names. */
#pragma once

#include "capture/events/pmu.h"

/* Fills in `spec` if `name` is one of them. */
bool generic_event_find(const GPtrArray *pmus, const char *name, EventSpec *spec);

/* The remark is another name for the event, or NULL. */
void generic_events_visit(EventKind kind, EventVisitor visit, void *data);
