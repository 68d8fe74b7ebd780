#include "capture/gst/lineage.h"

#include "capture/gst/queues.h"

/* No element is taken to hold a buffer back for more inputs than this. */
#define MAX_DELAY_BUFFERS 512

typedef bool (*Likeness)(const Cargo *input, const Cargo *output);

static bool is_same_buffer(const Cargo *input, const Cargo *output)
{
    return input->address == output->address && input->pts_ns == output->pts_ns;
}

static bool is_same_time(const Cargo *input, const Cargo *output)
{
    if (input->running_ns != NO_TIME && output->running_ns != NO_TIME)
        return input->running_ns == output->running_ns;
    return input->pts_ns != NO_TIME && input->pts_ns == output->pts_ns;
}

static const Arrival *take(PadLane *lane, uint64_t position)
{
    pad_lane_take(lane, position);
    return pad_lane_at(lane, position);
}

/* The oldest pending one that is like the output, or NULL. */
static const Arrival *take_like(const Node *node, const Cargo *output, Likeness is_like)
{
    for (guint i = 0; i < node->lanes->len; i++) {
        PadLane *lane = node->lanes->pdata[i];
        for (uint64_t position = lane->first; position < lane->end; position++) {
            const Arrival *arrival = pad_lane_at(lane, position);
            if (!arrival->is_taken && is_like(&arrival->cargo, output))
                return take(lane, position);
        }
    }
    return NULL;
}

/* An element that changes the frame rate gives out an earlier input when the next has come: the one
 * nearest in time, maybe once more. Without such a one, this gives the current position. */
static uint64_t find_nearest_earlier(const PadLane *lane, uint64_t current, const Cargo *output)
{
    if (pad_lane_at(lane, current)->cargo.address == output->address)
        return current;
    int64_t output_ns = output->running_ns;
    uint64_t oldest = MAX(lane->first - (lane->first > 0), pad_lane_oldest(lane));
    for (uint64_t position = current; position > oldest && output_ns != NO_TIME; position--) {
        int64_t later_ns = pad_lane_at(lane, position)->cargo.running_ns;
        int64_t earlier_ns = pad_lane_at(lane, position - 1)->cargo.running_ns;
        if (earlier_ns == NO_TIME || later_ns <= earlier_ns)
            break;
        int64_t half_ns = later_ns / 2 - earlier_ns / 2;
        if (output_ns > earlier_ns + half_ns)
            return position;
        if (output_ns >= earlier_ns - half_ns)
            return position - 1;
    }
    return current;
}

/* An element that makes new buffers with new times, or with none. */
static const Arrival *take_in_order(const Departure *departure)
{
    const GPtrArray *lanes = departure->edge->from->lanes;
    PadLane *lane = departure->lane ? departure->lane : lanes->len ? lanes->pdata[0] : NULL;
    if (!lane || !lane->end)
        return NULL;
    uint64_t position = departure->lane
                            ? find_nearest_earlier(lane, departure->position, departure->cargo)
                            : MIN(lane->first, lane->end - 1);
    /* It has got at least as far as its output's time; after a pull, as far as it has pulled. */
    for (int64_t now_ns = departure->cargo->running_ns;
         !departure->lane && position + 1 < lane->end; position++) {
        const Arrival *next = pad_lane_at(lane, position + 1);
        if (!next->was_pulled &&
            (next->cargo.running_ns == NO_TIME || next->cargo.running_ns > now_ns))
            break;
    }
    pad_lane_take_before(lane, position);
    return take(lane, position);
}

static Lineage lineage_of(const Arrival *arrival)
{
    return (Lineage){arrival->descent, arrival->time_ns, arrival->time_ns};
}

static Lineage begin_here(Graph *graph, const Departure *departure, bool is_batch)
{
    return (Lineage){.descent = {departure->time_ns, departure->thread_id,
                                 graph_stream_of(graph, departure->edge, is_batch)}};
}

/* The end of those pending that are due by the output's time. */
static uint64_t end_of_due(const PadLane *lane, const Cargo *output)
{
    uint64_t end = lane->first;
    while (end < lane->end && pad_lane_at(lane, end)->cargo.running_ns != NO_TIME &&
           pad_lane_at(lane, end)->cargo.running_ns <= output->running_ns)
        end++;
    return end;
}

/* A batch holds from each input what was due by its time, or if times say nothing, the oldest. It
 * is as old as its oldest frame. */
static Lineage combine(Graph *graph, const Departure *departure)
{
    const GPtrArray *lanes = departure->edge->from->lanes;
    Lineage lineage = begin_here(graph, departure, true);
    uint32_t batch_id = lineage.descent.stream_id;
    bool goes_by_time = false, has_frame = false;
    for (guint i = 0; i < lanes->len; i++)
        goes_by_time |=
            end_of_due(lanes->pdata[i], departure->cargo) > ((PadLane *)lanes->pdata[i])->first;
    g_autoptr(GPtrArray) members = g_ptr_array_sized_new(lanes->len);
    for (guint i = 0; i < lanes->len; i++) {
        PadLane *lane = lanes->pdata[i];
        uint64_t end =
            goes_by_time ? end_of_due(lane, departure->cargo) : MIN(lane->first + 1, lane->end);
        if (end == lane->first)
            continue;
        Arrival *member = pad_lane_at(lane, end - 1);
        pad_lane_take_before(lane, end);
        g_ptr_array_add(members, member);
        graph_join_stream(graph, member->descent.stream_id, batch_id, lane->number);
        lineage.ready_ns = MAX(lineage.ready_ns, member->time_ns);
        /* Without an origin it is older than all, if we joined late; otherwise it is no frame. */
        if (!member->descent.origin_ns && !graph->has_joined_late)
            continue;
        has_frame = true;
        if (member->descent.origin_ns < lineage.descent.origin_ns) {
            lineage.descent =
                (Descent){member->descent.origin_ns, member->descent.thread_id, batch_id};
            lineage.arrival_ns = member->time_ns;
        }
    }
    /* A container's further bytes, or a picture that is repeated, are no new frame. */
    if (!has_frame)
        lineage.descent.origin_ns = 0;
    for (guint i = 0; i < members->len; i++)
        ((Arrival *)members->pdata[i])->batch_origin_ns = lineage.descent.origin_ns;
    return lineage;
}

/* What leaves a demuxer by src_N entered the batch by sink_N. False if this is no such case. */
static bool unbatch(const Graph *graph, const Departure *departure, Descent *descent)
{
    const Flow *batch = g_hash_table_lookup(graph->flows, GUINT_TO_POINTER(descent->stream_id));
    for (guint i = 0; batch && batch->is_batch && i < batch->node->lanes->len; i++) {
        const PadLane *lane = batch->node->lanes->pdata[i];
        if (lane->number != departure->edge->number || !lane->end)
            continue;
        Descent found = {descent->origin_ns, descent->thread_id,
                         pad_lane_at(lane, lane->end - 1)->descent.stream_id};
        for (uint64_t position = lane->end;
             position-- > pad_lane_oldest(lane) && pad_lane_at(lane, position)->time_ns;) {
            const Arrival *member = pad_lane_at(lane, position);
            bool is_certain =
                member->cargo.pts_ns != NO_TIME && member->cargo.pts_ns == departure->cargo->pts_ns;
            if (is_certain || member->batch_origin_ns == descent->origin_ns)
                found = member->descent;
            if (is_certain)
                break;
        }
        *descent = found;
        return true;
    }
    return false;
}

/* Each pad of a demuxer carries a stream of its own. A frame that is cut out of a file's bytes
 * begins its trip there. */
static Lineage descend(Graph *graph, const Departure *departure, const Arrival *input)
{
    Lineage lineage = lineage_of(input);
    bool is_demuxer = departure->edge->from->element.kind == ELEMENT_DEMUXER;
    bool is_same = input->cargo.address == departure->cargo->address;
    if (departure->edge->number >= 0 && (is_demuxer || !is_same) &&
        unbatch(graph, departure, &lineage.descent))
        return lineage;
    if (is_demuxer)
        lineage.descent.stream_id = graph_stream_of(graph, departure->edge, false);
    if (!is_same && (input->was_pulled || (is_demuxer && input->cargo.running_ns == NO_TIME))) {
        lineage.descent.origin_ns = departure->time_ns;
        lineage.descent.thread_id = departure->thread_id;
        lineage.arrival_ns = 0;
    }
    return lineage;
}

/* Matching such an output by order would put all later ones out of step too. */
static bool predates_inputs(const Node *node, const Cargo *output)
{
    for (guint i = 0; i < node->lanes->len; i++) {
        const PadLane *lane = node->lanes->pdata[i];
        if (lane->end > MAX_DELAY_BUFFERS || (lane->end && lane->first_in_ns <= output->running_ns))
            return false;
    }
    return node->lanes->len && output->running_ns != NO_TIME;
}

Lineage lineage_trace(Graph *graph, const Departure *departure)
{
    Node *node = departure->edge->from;
    const Cargo *output = departure->cargo;
    bool has_many_inputs = node->lanes->len > 1;
    if (departure->lane) {
        const Cargo *current = &pad_lane_at(departure->lane, departure->position)->cargo;
        if (is_same_buffer(current, output) || (!has_many_inputs && is_same_time(current, output)))
            return descend(graph, departure, take(departure->lane, departure->position));
    }
    const Arrival *input = NULL;
    if (node->element.kind == ELEMENT_QUEUE) {
        input = queue_take(graph, departure->edge, output, departure->time_ns);
        if (!input && graph->has_joined_late)
            return (Lineage){0};
        return input ? lineage_of(input) : begin_here(graph, departure, false);
    }
    if (graph->has_joined_late && predates_inputs(node, output))
        return (Lineage){0};
    bool is_aggregator = node->element.kind == ELEMENT_AGGREGATOR;
    if (!(has_many_inputs && is_aggregator) && (output->pts_ns != NO_TIME || !departure->lane))
        input = take_like(node, output, is_same_buffer);
    if (!input && has_many_inputs && (is_aggregator || !departure->lane))
        return combine(graph, departure);
    input = input ? input : take_like(node, output, is_same_time);
    input = input ? input : take_in_order(departure);
    return input ? descend(graph, departure, input) : begin_here(graph, departure, false);
}
