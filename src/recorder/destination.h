/* Where a run's data goes: into one file as it comes (committer.h), or into memory, from which
 * snapshots are saved (flight/flight.h). An implementation embeds this as its first member. */
#pragma once

#include "store/writer.h"

typedef struct Destination Destination;
struct Destination {
    Sink *sink;
    /* The sink's warnings in order, which the destination owns; NULL past the last. */
    const char *(*warning)(Destination *destination, size_t index);
    StoreTotals (*totals)(Destination *destination);
    /* True once nothing more can be written; finish says why. */
    bool (*has_failed)(Destination *destination);

    /* The end, in three steps. After stop, only warnings and properties may come. Waiting gives
     * true once all frames are named, and may be skipped. Finishing leaves the file, or with
     * `withdraws` puts back the one that was there before. */
    void (*stop)(Destination *destination, int64_t end_ns);
    bool (*wait_for_names)(Destination *destination, int64_t deadline_ns);
    bool (*finish)(Destination *destination, bool withdraws, GError **error);

    void (*free)(Destination *destination);
};
