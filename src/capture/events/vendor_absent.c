/* In place of vendor.c, in a build without libpfm4. */
#include "capture/events/vendor.h"

bool vendor_events_are_known(void)
{
    return false;
}

bool vendor_event_find(G_GNUC_UNUSED const char *name, G_GNUC_UNUSED EventSpec *spec)
{
    return false;
}

void vendor_events_visit(G_GNUC_UNUSED EventVisitor visit, G_GNUC_UNUSED void *data)
{
}
