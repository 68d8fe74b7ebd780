/* Events by the names in their makers' manuals, such as mem_load_retired.l3_miss, from libpfm4. */
#pragma once

#include "capture/events/spec.h"

/* False if this build has no libpfm4, or it is not installed. */
bool vendor_events_are_known(void);

/* Fills in `spec` if this machine's cores have such an event. */
bool vendor_event_find(const char *name, EventSpec *spec);

/* The remark is the maker's description. */
void vendor_events_visit(EventVisitor visit, void *data);
