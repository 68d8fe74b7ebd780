#include "view/timeline.h"

#include <math.h>

#include "store/sorted_rows.h"

/* Counts what it is given and, if it has a list, adds it to that. */
typedef struct {
    const Tracks *tracks;
    TimelineWindow window;
    int64_t pixel_ns;
    int64_t limit; /* of the count, at which it gives up */
    int64_t count;
    bool has_merged;
    json_t *list;
    json_t *labels;
    uint32_t *label_numbers; /* by label, its position in `labels` plus one */
} Writer;

static void put_item(Writer *writer, TrackItem item, guint count)
{
    writer->count++;
    writer->has_merged |= count > 1;
    if (!writer->list)
        return;
    uint32_t *number = &writer->label_numbers[item.label];
    if (!*number) {
        const char *name = functions_get(writer->tracks->labels, item.label).name;
        json_array_append_new(
            writer->labels,
            json_stringn(name,
                         g_utf8_offset_to_pointer(name, MIN(g_utf8_strlen(name, -1), 200)) - name));
        *number = json_array_size(writer->labels);
    }
    const int64_t values[] = {item.start_ns - writer->tracks->origin_ns,
                              item.end_ns - item.start_ns, *number - 1, count};
    for (size_t i = 0; i < G_N_ELEMENTS(values); i++)
        json_array_append_new(writer->list, json_integer(values[i]));
}

/* The first item from `low` on that ends after the time. It gallops, since that is mostly near. */
static guint first_ending_after(const GArray *lane, guint low, int64_t time_ns)
{
    const TrackItem *items = (const TrackItem *)lane->data;
    size_t high = low;
    for (size_t step = 1; high < lane->len && items[high].end_ns <= time_ns; step *= 2) {
        low = high + 1;
        high += step;
    }
    for (high = MIN(high, lane->len); low < high;) {
        guint middle = low + (high - low) / 2;
        if (items[middle].end_ns > time_ns)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

/* Merged items take the label of the one at their middle, so that over many pixels each label shows
 * about as much as it lasted. */
static void put_lane(Writer *writer, const GArray *lane)
{
    const TrackItem *items = (const TrackItem *)lane->data;
    guint i = first_ending_after(lane, 0, writer->window.from_ns - 1);
    while (i < lane->len && items[i].start_ns <= writer->window.to_ns &&
           writer->count <= writer->limit) {
        TrackItem merged = items[i];
        guint next =
            MAX(first_ending_after(
                    lane, i, merged.start_ns + MIN(writer->pixel_ns, INT64_MAX - merged.start_ns)),
                i + 1);
        merged.end_ns = items[next - 1].end_ns;
        merged.label =
            items[MIN(first_ending_after(lane, i,
                                         merged.start_ns + (merged.end_ns - merged.start_ns) / 2),
                      next - 1)]
                .label;
        put_item(writer, merged, next - i);
        i = next;
    }
}

/* Each pixel gives its first time, its least and greatest values, and its last. */
static void put_points(Writer *writer, GArray *all)
{
    const TrackPoint *points = (const TrackPoint *)all->data;
    guint i = MAX(rows_first_after(all, 0, writer->window.from_ns), 1) - 1;
    while (i < all->len && points[i].time_ns <= writer->window.to_ns) {
        TrackPoint first = points[i];
        double low = first.value, high = first.value;
        for (i++; i < all->len && points[i].time_ns - first.time_ns < writer->pixel_ns; i++) {
            low = fmin(low, points[i].value);
            high = fmax(high, points[i].value);
            writer->has_merged = true;
        }
        writer->count++;
        if (!writer->list)
            continue;
        json_array_append_new(writer->list,
                              json_integer(first.time_ns - writer->tracks->origin_ns));
        const double values[] = {low, high, points[i - 1].value};
        for (size_t j = 0; j < G_N_ELEMENTS(values); j++)
            json_array_append_new(writer->list, json_real(isfinite(values[j]) ? values[j] : 0));
    }
}

static json_t *track_json(Writer *writer, const Track *track, bool with_contents)
{
    static const char *const kinds[] = {"counter", "buffers", "states",
                                        "samples", "spans",   "spans"};
    json_t *object = json_pack(
        "{ss ss ss sI sI}", "group", track->group, "name", track->name, "kind", kinds[track->kind],
        "lane_count", (json_int_t)track->lanes->len, "left_out", (json_int_t)track->left_out);
    if (track->kind == TRACK_COUNTER)
        json_object_set_new(object, "unit", json_string(track->unit));
    if (with_contents && track->kind == TRACK_COUNTER) {
        json_object_set_new(object, "points", writer->list = json_array());
        put_points(writer, track->points);
    } else if (with_contents) {
        json_t *lanes = json_array();
        for (guint i = 0; i < track->lanes->len; i++) {
            json_array_append_new(lanes, writer->list = json_array());
            put_lane(writer, track->lanes->pdata[i]);
        }
        json_object_set_new(object, "lanes", lanes);
    }
    return object;
}

static Writer writer_for(const Tracks *tracks, const TimelineWindow *window, int64_t limit)
{
    return (Writer){tracks, *window, (window->to_ns - window->from_ns) / window->width,
                    .limit = limit};
}

json_t *view_timeline(const Tracks *tracks, const TimelineWindow *window)
{
    g_autofree uint32_t *label_numbers = g_new0(uint32_t, functions_count(tracks->labels));
    Writer writer = writer_for(tracks, window, INT64_MAX);
    writer.labels = json_array();
    writer.label_numbers = label_numbers;
    json_t *list = json_array();
    for (guint i = 0; i < tracks->all->len; i++)
        json_array_append_new(list, track_json(&writer, tracks->all->pdata[i],
                                               i >= window->first_track &&
                                                   i - window->first_track < window->track_count));
    return json_pack(
        "{sI sI sI sb sI so so}", "from_ns", (json_int_t)(window->from_ns - tracks->origin_ns),
        "to_ns", (json_int_t)(window->to_ns - tracks->origin_ns), "pixel_ns",
        (json_int_t)writer.pixel_ns, "summarised", writer.has_merged, "tracks_left_out",
        (json_int_t)tracks->left_out, "labels", writer.labels, "tracks", list);
}

static bool fits(const Tracks *tracks, const TimelineWindow *window, guint item_limit)
{
    Writer writer = writer_for(tracks, window, item_limit);
    for (guint i = 0; i < tracks->all->len && writer.count <= item_limit; i++) {
        const Track *track = tracks->all->pdata[i];
        put_points(&writer, track->points);
        for (guint j = 0; j < track->lanes->len; j++)
            put_lane(&writer, track->lanes->pdata[j]);
    }
    return writer.count <= item_limit;
}

json_t *view_whole_timeline(const Tracks *tracks, guint item_limit)
{
    TimelineWindow window = {tracks->from_ns, tracks->to_ns, INT64_C(1) << 62, 0, tracks->all->len};
    while (window.width > 1 && !fits(tracks, &window, item_limit))
        window.width = MIN(window.width / 2, window.to_ns - window.from_ns + 1);
    return view_timeline(tracks, &window);
}
