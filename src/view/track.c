#include "view/track.h"

#include "base/text.h"
#include "store/sorted_rows.h"

#define MAX_LANES 24

Track *view_track_new(TrackKind kind, const char *group, const char *name, int64_t rank)
{
    Track *track = g_new(Track, 1);
    *track = (Track){kind,
                     text_printable(group),
                     text_printable(name),
                     "",
                     rank,
                     g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref),
                     g_array_new(FALSE, FALSE, sizeof(TrackPoint)),
                     g_array_new(FALSE, FALSE, sizeof(TrackItem)),
                     0};
    return track;
}

void view_track_free(Track *track)
{
    g_free(track->group);
    g_free(track->name);
    g_ptr_array_unref(track->lanes);
    g_array_unref(track->points);
    g_clear_pointer(&track->loose, g_array_unref);
    g_free(track);
}

void view_track_add_to_lane(Track *track, guint lane, TrackItem item)
{
    if (lane >= MAX_LANES) {
        track->left_out++;
        return;
    }
    while (track->lanes->len <= lane)
        g_ptr_array_add(track->lanes, g_array_new(FALSE, FALSE, sizeof(TrackItem)));
    g_array_append_val(track->lanes->pdata[lane], item);
}

void view_track_add_loose(Track *track, TrackItem item)
{
    g_array_append_val(track->loose, item);
}

void view_track_add_point(Track *track, int64_t time_ns, double value)
{
    g_array_append_vals(track->points, &(TrackPoint){time_ns, value}, 1);
}

void view_track_add_level(Track *track, int64_t start_ns, int64_t end_ns, double value)
{
    guint count = track->points->len;
    if (count && start_ns - g_array_index(track->points, TrackPoint, count - 1).time_ns <
                     (end_ns - start_ns) / 2)
        g_array_set_size(track->points, count - 1);
    view_track_add_point(track, start_ns, value);
    view_track_add_point(track, end_ns, 0);
}

static int compare_items(const void *left, const void *right)
{
    const TrackItem *a = left, *b = right;
    return a->start_ns != b->start_ns ? rows_descending(b->start_ns, a->start_ns)
                                      : rows_descending(a->end_ns, b->end_ns);
}

void view_track_finish(Track *track)
{
    g_autoptr(GArray) loose = g_steal_pointer(&track->loose);
    int64_t ends_ns[MAX_LANES + 1] = {0};
    rows_sort(loose, compare_items);
    for (guint i = 0; i < loose->len; i++) {
        TrackItem item = g_array_index(loose, TrackItem, i);
        guint lane = 0;
        while (lane < MAX_LANES && ends_ns[lane] > item.start_ns)
            lane++;
        ends_ns[lane] = item.end_ns;
        view_track_add_to_lane(track, lane, item);
    }
    for (guint i = 0; i < track->lanes->len; i++) {
        GArray *lane = track->lanes->pdata[i];
        rows_sort(lane, compare_items);
        TrackItem *items = (TrackItem *)lane->data;
        for (guint j = 1; j < lane->len; j++)
            items[j - 1].end_ns = MIN(items[j - 1].end_ns, items[j].start_ns);
    }
    rows_sort(track->points, rows_compare_times);
}
