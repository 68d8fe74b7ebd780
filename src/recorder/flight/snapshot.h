/* Writes a part of a window as a recording of its own. */
#pragma once

#include "recorder/flight/window.h"

typedef struct {
    const char *path;
    int64_t start_ns;
    int64_t end_ns;
    const char *reason; /* for people; may be NULL */
} SnapshotPlan;

/* What crosses an end of the time range counts for its part inside. */
bool snapshot_save(const WindowContents *contents, const SnapshotPlan *plan, StoreTotals *totals,
                   GError **error);
