#include "capture/gst/calls.h"

#include "capture/gst/queues.h"

#define MAX_DEPTH 4096
#define MAX_RUNNING_NS 0x1p60

/* An event that took less than this is not worth a row. */
#define NOTABLE_EVENT_NS 100000

struct Call {
    Edge *edge; /* with a reference */
    uint32_t slot;
    uint32_t flags; /* PushFlags */
    int64_t start_ns;
    int64_t inner_ns;
    int64_t work_ns;
    int64_t turn_ns;    /* how long it waited for other threads */
    int64_t resumed_ns; /* its start, or when its last inner call returned */
    int64_t running_ns;
    int64_t count; /* 0 for an event, and for a pull until it returns */
    int64_t size_bytes;
    uint64_t position; /* of its buffer in the link's lane */
    Lineage lineage;
    bool met_full_queue;
};

static Node *callee_of(const Call *call)
{
    return call->flags & PUSH_PULLED ? call->edge->from : call->edge->to;
}

static Call *innermost(const CallStack *stack)
{
    return stack->depth ? &stack->calls[stack->depth - 1] : NULL;
}

/* An element with several inputs lets one thread through at a time, and a queue holds its sender up
 * until a buffer has left. So the time up to another thread's output was spent waiting. */
static void end_wait_for_turn(Call *call, uint32_t thread_id)
{
    const Node *node = callee_of(call);
    bool takes_turns = node->lanes->len > 1 || node->element.kind == ELEMENT_QUEUE;
    if (takes_turns && node->output_thread_id != thread_id)
        call->turn_ns += MAX(node->output_ns - call->resumed_ns, 0);
}

/* What leads up to a link's first use is no buffer's work: decodebin loads its plugins then. */
static void pass_over_setting_up(CallStack *stack, int64_t now_ns)
{
    Call *outer = innermost(stack);
    if (outer)
        outer->inner_ns = now_ns - outer->start_ns;
    else
        stack->free_ns = now_ns;
}

static Call *open_call(Graph *graph, CallStack *stack, uint32_t slot, uint32_t flags,
                       int64_t now_ns)
{
    Edge *edge = graph->edges[slot];
    if (G_UNLIKELY(!edge || stack->depth == MAX_DEPTH))
        return NULL;
    if (G_UNLIKELY(stack->depth == stack->capacity)) {
        stack->capacity = MAX(2 * stack->capacity, 16);
        stack->calls = g_renew(Call, stack->calls, stack->capacity);
    }
    if (stack->depth)
        end_wait_for_turn(innermost(stack), stack->thread_id);
    if (G_UNLIKELY(!edge->is_used))
        pass_over_setting_up(stack, now_ns);
    edge->is_used = true;
    Call *call = &stack->calls[stack->depth];
    *call = (Call){edge, slot, flags | (stack->depth ? 0 : PUSH_OUTERMOST), now_ns,
                   .resumed_ns = now_ns};
    edge->references++;
    stack->depth++;
    stack->hold_ns = 0;
    return call;
}

/* An element that runs a thread works between its calls, once it has its input. A queue only waits.
 */
static int64_t work_before(const CallStack *stack, const Node *caller, int64_t ready_ns,
                           int64_t now_ns)
{
    int64_t free_ns = stack->caller_id == caller->element.id ? stack->free_ns : 0;
    int64_t since_ns = MAX(free_ns, ready_ns);
    if (!since_ns || caller->element.kind == ELEMENT_QUEUE)
        return 0;
    bool waits_to_play = caller->element.flags & ELEMENT_LIVE;
    return MAX(
        now_ns - MAX(since_ns, waits_to_play ? caller->timing.playing_ns : caller->interrupted_ns),
        0);
}

static void set_running_time(const Edge *edge, Cargo *cargo)
{
    cargo->running_ns = NO_TIME;
    if (cargo->pts_ns == NO_TIME || !edge->segment_rate)
        return;
    int64_t elapsed_ns = cargo->pts_ns - edge->segment_pts_ns;
    if (edge->segment_rate != 1000000)
        elapsed_ns = (int64_t)CLAMP((double)elapsed_ns * 1e6 / (double)edge->segment_rate,
                                    -MAX_RUNNING_NS, MAX_RUNNING_NS);
    cargo->running_ns = edge->segment_running_ns + elapsed_ns;
}

static void note_resumption(Call *call)
{
    const Node *sender = call->edge->from, *pipeline = sender->pipeline;
    uint32_t interruptions = sender->interruptions + (pipeline ? pipeline->interruptions : 0);
    if (interruptions != call->edge->interruptions)
        call->flags |= PUSH_RESUMED;
    call->edge->interruptions = interruptions;
}

/* Moves a buffer from the sender to the receiver. `outer` is the call around this one, or NULL. */
static void hand_over(Graph *graph, const CallStack *stack, Call *call, Call *outer, Cargo *cargo,
                      int64_t now_ns)
{
    Edge *edge = call->edge;
    set_running_time(edge, cargo);
    Departure departure = {edge, cargo, now_ns, stack->thread_id, NULL, 0};
    if (outer && outer->edge->to == edge->from && !(outer->flags & PUSH_PULLED)) {
        departure.lane = outer->count ? outer->edge->lane : NULL;
        departure.position = outer->position;
        outer->flags |= outer->count ? 0 : PUSH_DRAINED;
    }
    call->lineage = lineage_trace(graph, &departure);
    call->count = cargo->count;
    call->size_bytes = cargo->size_bytes;
    call->running_ns = cargo->running_ns;
    call->position = edge->lane->end;
    call->met_full_queue = edge->lane->is_full && !edge->to->limits.is_leaky;
    note_resumption(call);
    edge->from->output_ns = now_ns;
    edge->from->output_thread_id = stack->thread_id;
    graph->rows->has_seen_buffer = edge->has_carried = true;
    if (edge->to->element.kind == ELEMENT_SINK)
        return;
    int64_t pushed_out =
        pad_lane_add(edge->lane, &(Arrival){*cargo, call->lineage.descent, now_ns,
                                            .was_pulled = call->flags & PUSH_PULLED});
    if (edge->to->element.kind == ELEMENT_QUEUE)
        queue_note_level(graph, edge->to, edge->lane, now_ns,
                         edge->to->limits.is_leaky ? pushed_out : 0);
}

void calls_push(Graph *graph, CallStack *stack, uint32_t slot, Cargo *cargo, int64_t now_ns)
{
    Call *call = open_call(graph, stack, slot, 0, now_ns);
    if (!call)
        return;
    hand_over(graph, stack, call, stack->depth > 1 ? call - 1 : NULL, cargo, now_ns);
    if (stack->depth == 1)
        call->work_ns = work_before(stack, call->edge->from, call->lineage.ready_ns, now_ns);
}

void calls_pull(Graph *graph, CallStack *stack, uint32_t slot, int64_t now_ns)
{
    Call *call = open_call(graph, stack, slot, PUSH_PULLED, now_ns);
    if (call && stack->depth == 1)
        call->work_ns = work_before(stack, call->edge->to, 0, now_ns);
}

void calls_send_event(Graph *graph, CallStack *stack, uint32_t slot, PadEventKind kind,
                      int64_t now_ns)
{
    const Call *call =
        open_call(graph, stack, slot, kind == PAD_EVENT_END_OF_STREAM ? PUSH_ENDED : 0, now_ns);
    Edge *edge = call ? call->edge : NULL;
    if (edge && kind == PAD_EVENT_END_OF_STREAM && edge->from->element.kind == ELEMENT_QUEUE)
        queue_finish_lane(graph, edge, now_ns);
    if (!edge || kind != PAD_EVENT_FLUSHED)
        return;
    edge->from->interruptions++;
    edge->from->interrupted_ns = now_ns;
    if (edge->to->element.kind == ELEMENT_QUEUE)
        queue_flush_lane(graph, edge->to, edge->lane, now_ns);
    else
        pad_lane_take_before(edge->lane, edge->lane->end);
}

/* A sink holds a buffer until the pipeline plays, and if it keeps to the clock, until that is due.
 * It holds the stream's end likewise. */
static int64_t wait_for_clock(const Call *call, const Node *node, int64_t now_ns)
{
    const Timing *timing = &node->timing;
    bool is_sink = node->element.kind == ELEMENT_SINK && node->interruptions;
    if (!is_sink && !timing->is_synchronised)
        return 0;
    if (!timing->is_playing || (!call->count && timing->is_synchronised))
        return now_ns - call->start_ns;
    int64_t due_ns = timing->playing_ns;
    if (timing->is_synchronised && timing->base_ns && call->running_ns != NO_TIME)
        due_ns = MAX(due_ns,
                     timing->base_ns + call->running_ns + timing->latency_ns + timing->offset_ns);
    return MAX(due_ns - call->start_ns, 0);
}

static void report(Graph *graph, const CallStack *stack, const Call *call, int64_t now_ns)
{
    const Edge *edge = call->edge;
    int64_t duration_ns = MAX(now_ns - call->start_ns, 0),
            spent_ns = MAX(duration_ns - call->inner_ns, 0);
    int64_t clock_ns = wait_for_clock(call, callee_of(call), now_ns);
    int64_t wait_ns = call->met_full_queue ? spent_ns : MIN(MAX(clock_ns, call->turn_ns), spent_ns);
    int64_t sent_ns = call->flags & PUSH_PULLED ? now_ns : call->start_ns;
    Push *push = rows_next_push(graph->rows);
    *push = (Push){.start_ns = call->start_ns,
                   .duration_ns = duration_ns,
                   .own_ns = spent_ns - wait_ns,
                   .wait_ns = wait_ns,
                   .work_ns = call->work_ns,
                   .transit_ns =
                       call->lineage.arrival_ns ? MAX(sent_ns - call->lineage.arrival_ns, 0) : -1,
                   .origin_ns = call->lineage.descent.origin_ns,
                   .thread_id = stack->thread_id,
                   .link_id = edge->link.id,
                   .stream_id = call->lineage.descent.stream_id,
                   .count = call->count,
                   .size_bytes = call->size_bytes,
                   .flags = call->flags | (clock_ns > 0 ? PUSH_CLOCKED : 0)};
    if (edge->to->element.kind == ELEMENT_SINK && call->count)
        rows_add_trip(graph->rows, call->lineage.descent.thread_id, push);
}

/* A call of an element that runs a thread, or a hold, is no part of its work. */
static void pass_over(CallStack *stack, int64_t duration_ns)
{
    if (stack->depth)
        innermost(stack)->inner_ns += duration_ns;
    else
        stack->free_ns += duration_ns;
}

static void close_call(Graph *graph, CallStack *stack, int64_t now_ns)
{
    Call *call = &stack->calls[--stack->depth];
    Edge *edge = call->edge;
    Node *caller = call->flags & PUSH_PULLED ? edge->to : edge->from;
    bool is_event = !call->count && !(call->flags & PUSH_PULLED);
    end_wait_for_turn(call, stack->thread_id);
    if (!(edge->from->element.flags & edge->to->element.flags & ELEMENT_HIDDEN) &&
        (!is_event || call->flags & (PUSH_DRAINED | PUSH_ENDED) ||
         now_ns - call->start_ns >= NOTABLE_EVENT_NS))
        report(graph, stack, call, now_ns);
    if (caller->element.kind != ELEMENT_QUEUE) {
        caller->output_ns = now_ns;
        caller->output_thread_id = stack->thread_id;
    }
    if (stack->depth)
        innermost(stack)->resumed_ns = now_ns;
    if (stack->depth || (is_event && stack->caller_id == caller->element.id)) {
        pass_over(stack, now_ns - call->start_ns);
    } else {
        stack->caller_id = caller->element.id;
        stack->free_ns = now_ns;
    }
    stack->hold_ns = 0;
    edge_unref(graph, edge);
}

static void close_unfinished(Graph *graph, CallStack *stack, uint32_t depth, int64_t until_ns)
{
    while (stack->depth > depth) {
        innermost(stack)->flags |= PUSH_UNFINISHED;
        close_call(graph, stack, until_ns);
    }
}

/* A pad that is freed during its own call never tells of its return. */
void calls_return(Graph *graph, CallStack *stack, uint32_t slot, Cargo *pulled, int64_t now_ns)
{
    uint32_t depth = stack->depth;
    while (depth && stack->calls[depth - 1].slot != slot)
        depth--;
    if (!depth)
        return;
    close_unfinished(graph, stack, depth, now_ns);
    if (pulled && innermost(stack)->flags & PUSH_PULLED)
        hand_over(graph, stack, innermost(stack), NULL, pulled, now_ns);
    close_call(graph, stack, now_ns);
}

/* Holds nest, and the outermost counts. */
void calls_hold(CallStack *stack, uint32_t subject, int64_t now_ns)
{
    if (stack->hold_ns)
        return;
    stack->hold_subject = subject;
    stack->hold_ns = now_ns;
}

void calls_release(CallStack *stack, uint32_t subject, int64_t now_ns)
{
    if (!stack->hold_ns || subject != stack->hold_subject)
        return;
    pass_over(stack, now_ns - stack->hold_ns);
    stack->hold_ns = 0;
}

void calls_abandon(Graph *graph, CallStack *stack, int64_t until_ns)
{
    close_unfinished(graph, stack, 0, until_ns);
    g_free(stack->calls);
    *stack = (CallStack){.thread_id = stack->thread_id};
}
