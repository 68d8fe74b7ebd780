/* All that a filter chooses of a recording's threads, spans, buffers and counters, as tracks. */
#pragma once

#include "analysis/functions.h"
#include "store/filter.h"
#include "view/track.h"

typedef struct {
    int64_t origin_ns; /* the recording's start */
    int64_t from_ns;   /* the filter's window, within the recording */
    int64_t to_ns;
    GPtrArray *all;    /* Track, in the order in which they are shown */
    Functions *labels; /* an item's label is an id here */
    guint left_out;    /* tracks past the limit, which keeps the busiest */
} Tracks;

Tracks *tracks_load(const Filter *filter, GError **error);
void tracks_free(Tracks *tracks);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Tracks, tracks_free)
