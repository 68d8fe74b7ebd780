#include "capture/gst/lane.h"

PadLane *pad_lane_new(const char *pad, uint64_t capacity, uint64_t limit)
{
    PadLane *lane = g_new(PadLane, 1);
    *lane = (PadLane){.pad = g_strdup(pad),
                      .number = pad_number(pad, "sink_"),
                      .ring = g_new0(Arrival, capacity),
                      .capacity = capacity,
                      .limit = limit,
                      .newest_in_ns = NO_TIME,
                      .newest_out_ns = NO_TIME};
    return lane;
}

void pad_lane_free(PadLane *lane)
{
    g_free(lane->pad);
    g_free(lane->ring);
    g_free(lane);
}

int32_t pad_number(const char *pad, const char *prefix)
{
    guint64 number;
    return g_str_has_prefix(pad, prefix) &&
                   g_ascii_string_to_unsigned(pad + strlen(prefix), 10, 0, INT32_MAX, &number, NULL)
               ? (int32_t)number
               : -1;
}

static void grow(PadLane *lane)
{
    PadLane old = *lane;
    lane->capacity *= 2;
    lane->ring = g_new0(Arrival, lane->capacity);
    for (uint64_t position = pad_lane_oldest(&old); position < old.end; position++)
        *pad_lane_at(lane, position) = *pad_lane_at(&old, position);
    g_free(old.ring);
}

int64_t pad_lane_add(PadLane *lane, const Arrival *arrival)
{
    int64_t pushed_out = 0;
    if (G_UNLIKELY(lane->end - lane->first == lane->capacity)) {
        if (lane->capacity < lane->limit)
            grow(lane);
        else
            pushed_out = pad_lane_take_before(lane, lane->first + 1);
    }
    if (G_UNLIKELY(!lane->end))
        lane->first_in_ns = arrival->cargo.running_ns;
    *pad_lane_at(lane, lane->end++) = *arrival;
    lane->buffers += arrival->cargo.count;
    lane->size_bytes += arrival->cargo.size_bytes;
    lane->newest_in_ns = MAX(lane->newest_in_ns, arrival->cargo.running_ns);
    return pushed_out;
}

void pad_lane_take(PadLane *lane, uint64_t position)
{
    Arrival *arrival = pad_lane_at(lane, position);
    if (position < lane->first || arrival->is_taken)
        return;
    arrival->is_taken = true;
    lane->buffers -= arrival->cargo.count;
    lane->size_bytes -= arrival->cargo.size_bytes;
    lane->newest_out_ns = MAX(lane->newest_out_ns, arrival->cargo.running_ns);
    while (lane->first < lane->end && pad_lane_at(lane, lane->first)->is_taken)
        lane->first++;
}

void pad_lane_take_part(PadLane *lane, uint64_t position, const Cargo *part)
{
    Arrival *arrival = pad_lane_at(lane, position);
    if (position < lane->first || arrival->is_taken || part->count >= arrival->cargo.count) {
        pad_lane_take(lane, position);
    } else {
        int64_t size_bytes = MIN(part->size_bytes, arrival->cargo.size_bytes);
        arrival->cargo.count -= part->count;
        arrival->cargo.size_bytes -= size_bytes;
        lane->buffers -= part->count;
        lane->size_bytes -= size_bytes;
        lane->newest_out_ns = MAX(lane->newest_out_ns, arrival->cargo.running_ns);
    }
}

int64_t pad_lane_take_before(PadLane *lane, uint64_t position)
{
    int64_t buffers = lane->buffers;
    while (lane->first < position)
        pad_lane_take(lane, lane->first);
    return buffers - lane->buffers;
}
