#include "capture/gst/queues.h"

#include "wire/pipeline_channel.h"

/* A queue counts time by durations too, which we do not see, so it is full a little earlier. */
#define FULL_SPAN_SHARE 0.9

static int64_t span_of(const PadLane *lane)
{
    int64_t since_ns = lane->newest_out_ns != NO_TIME
                           ? lane->newest_out_ns
                           : pad_lane_at(lane, lane->first)->cargo.running_ns;
    return lane->buffers && since_ns != NO_TIME && lane->newest_in_ns > since_ns
               ? lane->newest_in_ns - since_ns
               : 0;
}

static bool reaches_limit(const PadLane *lane, const QueueLimits *limits)
{
    return (limits->buffers && lane->buffers >= limits->buffers) ||
           (limits->size_bytes && lane->size_bytes >= limits->size_bytes) ||
           (limits->span_ns && (double)span_of(lane) >= FULL_SPAN_SHARE * (double)limits->span_ns);
}

/* The rest of what is pending waits outside, or has been dropped and not yet missed. A multiqueue
 * raises its limits by itself. */
static int64_t buffers_inside(const Node *queue, const PadLane *lane)
{
    const QueueLimits *limits = &queue->limits;
    int64_t buffers = lane->buffers;
    if (queue->lanes->len > 1)
        return buffers;
    if (limits->buffers)
        buffers = MIN(buffers, limits->buffers);
    if (limits->size_bytes && lane->size_bytes > limits->size_bytes)
        buffers =
            MIN(buffers, 1 + (limits->size_bytes - 1) / MAX(lane->size_bytes / lane->buffers, 1));
    if (limits->span_ns && span_of(lane) > limits->span_ns)
        buffers = MIN(buffers, 1 + (limits->span_ns - 1) / MAX(span_of(lane) / lane->buffers, 1));
    return buffers;
}

static void end_stretch(Graph *graph, Node *queue, int64_t now_ns, int64_t dropped)
{
    QueueLevel *level = &queue->level;
    level->duration_ns = MAX(now_ns - level->start_ns, 0);
    level->dropped = MIN(dropped, UINT32_MAX);
    if (level->start_ns && graph->wants & WANTS_QUEUE_LEVELS &&
        !(queue->element.flags & ELEMENT_HIDDEN))
        graph->rows->sink->pipeline_rows(graph->rows->sink, ROWS_QUEUE_LEVELS, level, 1);
    level->start_ns = 0;
}

void queue_note_level(Graph *graph, Node *queue, PadLane *lane, int64_t now_ns, int64_t dropped)
{
    end_stretch(graph, queue, now_ns, dropped);
    lane->is_full = reaches_limit(lane, &queue->limits);
    QueueLevel *level = &queue->level;
    bool is_known = lane->is_in_step || !graph->has_joined_late;
    *level = (QueueLevel){.start_ns = is_known ? now_ns : 0, .element_id = queue->element.id};
    for (guint i = 0; i < queue->lanes->len; i++) {
        const PadLane *each = queue->lanes->pdata[i];
        int64_t buffers = each->buffers ? buffers_inside(queue, each) : 0;
        double share = buffers ? (double)buffers / (double)each->buffers : 0;
        level->buffers += buffers;
        level->size_bytes += (int64_t)(share * (double)each->size_bytes);
        level->span_ns = MAX(level->span_ns, (int64_t)(share * (double)span_of(each)));
        level->is_full |= each->is_full;
    }
}

/* A multiqueue's src_N drains its sink_N. */
static PadLane *lane_behind(const Edge *edge)
{
    for (guint i = 0; i < edge->from->lanes->len; i++) {
        PadLane *lane = edge->from->lanes->pdata[i];
        if (lane->number == edge->number)
            return lane;
    }
    return NULL;
}

/* A dropped buffer's address is soon used again, so of equal ones the newest is meant. A leaky
 * queue may also copy a buffer in order to mark it. */
static uint64_t find_survivor(const PadLane *lane, const Cargo *cargo)
{
    uint64_t same_time = lane->first;
    for (uint64_t position = lane->end; position-- > lane->first;) {
        const Cargo *candidate = &pad_lane_at(lane, position)->cargo;
        if (candidate->pts_ns != cargo->pts_ns)
            continue;
        if (candidate->address == cargo->address)
            return position;
        same_time = position;
    }
    return same_time;
}

static uint64_t find_next(const PadLane *lane, const Cargo *cargo)
{
    for (uint64_t position = lane->first; position < lane->end; position++) {
        const Cargo *candidate = &pad_lane_at(lane, position)->cargo;
        if (candidate->address == cargo->address && candidate->pts_ns == cargo->pts_ns)
            return position;
    }
    return lane->first;
}

static bool was_seen_arriving(const PadLane *lane, const Cargo *cargo)
{
    for (uint64_t position = lane->first; position < lane->end; position++) {
        const Cargo *candidate = &pad_lane_at(lane, position)->cargo;
        if (candidate->pts_ns == cargo->pts_ns &&
            (candidate->address == cargo->address || cargo->pts_ns != NO_TIME))
            return true;
    }
    return false;
}

const Arrival *queue_take(Graph *graph, const Edge *edge, const Cargo *cargo, int64_t now_ns)
{
    Node *queue = edge->from;
    PadLane *lane = lane_behind(edge);
    if (!lane || lane->first == lane->end)
        return NULL;
    if (G_UNLIKELY(graph->has_joined_late && !lane->is_in_step)) {
        lane->is_in_step = was_seen_arriving(lane, cargo);
        if (!lane->is_in_step)
            return NULL;
    }
    uint64_t position =
        queue->limits.is_leaky ? find_survivor(lane, cargo) : find_next(lane, cargo);
    int64_t skipped = pad_lane_take_before(lane, position);
    /* A list leaves a multiqueue as single buffers. */
    pad_lane_take_part(lane, position, cargo);
    queue_note_level(graph, queue, lane, now_ns, queue->limits.is_leaky ? skipped : 0);
    return pad_lane_at(lane, position);
}

static void empty_lane(Graph *graph, Node *queue, PadLane *lane, int64_t now_ns, int64_t dropped)
{
    pad_lane_take_before(lane, lane->end);
    lane->newest_in_ns = lane->newest_out_ns = NO_TIME;
    queue_note_level(graph, queue, lane, now_ns, queue->limits.is_leaky ? dropped : 0);
    if (!queue->level.buffers)
        queue->level.start_ns = 0;
}

void queue_finish_lane(Graph *graph, const Edge *edge, int64_t now_ns)
{
    PadLane *lane = lane_behind(edge);
    if (lane)
        empty_lane(graph, edge->from, lane, now_ns, lane->buffers);
}

void queue_flush_lane(Graph *graph, Node *queue, PadLane *lane, int64_t now_ns)
{
    empty_lane(graph, queue, lane, now_ns,
               lane->buffers ? lane->buffers - buffers_inside(queue, lane) : 0);
}

void queue_stop(Graph *graph, Node *node, int64_t now_ns)
{
    for (guint i = 0; node->element.kind == ELEMENT_QUEUE && i < node->lanes->len; i++)
        queue_flush_lane(graph, node, node->lanes->pdata[i], now_ns);
}
