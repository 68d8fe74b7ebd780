/* A stretch of the tracks, with no more detail than its width can show; docs/api.md has the form.
 */
#pragma once

#include <jansson.h>

#include "view/tracks.h"

typedef struct {
    int64_t from_ns; /* on the recording's clock */
    int64_t to_ns;
    int64_t width; /* in pixels, 1 or more. What is narrower than one merges with its neighbours. */
    guint first_track; /* only these have their contents */
    guint track_count;
} TimelineWindow;

json_t *view_timeline(const Tracks *tracks, const TimelineWindow *window);

/* All of it, at the greatest width that gives at most `item_limit` items and points. */
json_t *view_whole_timeline(const Tracks *tracks, guint item_limit);
