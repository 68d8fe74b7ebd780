/* Spans and counters in a Perfetto trace. */
#include "formats/perfetto.h"

#include "store/replay.h"

/* A track for spans that need not nest, as those that end on another thread. Perfetto shows tracks
 * of one name as one. */
typedef struct {
    uint32_t track;
    int64_t free_ns;
} Lane;

typedef struct {
    Sink sink;
    Trace *trace;
    uint32_t *name_ids; /* by a probe's position; 0 until needed */
    GArray **held;      /* by a thread's position: Spans whose beginnings are yet to be written */
    PairTable lane_numbers; /* (process track, name) to a position in `lanes` plus one */
    GPtrArray *lanes;       /* GQueues of Lanes, the longest free first */
    PairTable counter_tracks;
} Writer;

static uint32_t name_id_of(Writer *writer, const Probe *probe)
{
    uint32_t *id = &writer->name_ids[recording_probe_position(writer->trace->recording, probe)];
    if (!*id)
        *id = trace_name_id(writer->trace, probe->name);
    return *id;
}

static TraceEvent beginning_of(Writer *writer, const Span *span, uint32_t track)
{
    const Probe *probe = recording_probe(writer->trace->recording, span->probe_id);
    TraceEvent event = {
        .type = span->duration_ns ? PERFETTO__EVENT__TYPE__BEGIN : PERFETTO__EVENT__TYPE__INSTANT,
        .time_ns = span->start_ns,
        .track = track,
        .name_id = name_id_of(writer, probe),
    };
    if (span->flags & SPAN_HAS_ARGUMENT)
        trace_note(&event, (Note){.name = "argument", .number = span->argument});
    if (span->weight > 1)
        trace_note(&event, (Note){.name = "weight", .number = span->weight});
    if (probe->deadline_ns && span->duration_ns > probe->deadline_ns) {
        trace_note(&event,
                   (Note){.name = "late_ns", .number = span->duration_ns - probe->deadline_ns});
    }
    if (span->flags & (SPAN_OPEN | SPAN_CROSS_THREAD)) {
        const char *end = span->flags & SPAN_OPEN ? "never seen" : "on another thread";
        trace_note(&event, (Note){.name = "end", .text = end});
    }
    return event;
}

/* Spans come nearly in the order of their ends, so the first lane is the only one worth trying. */
static uint32_t claim_lane(Writer *writer, const Thread *thread, const Span *span)
{
    const Probe *probe = recording_probe(writer->trace->recording, span->probe_id);
    uint32_t parent = trace_process_track(writer->trace, thread);
    uint32_t *number = pair_table_claim(&writer->lane_numbers, parent, name_id_of(writer, probe));
    if (!*number) {
        g_ptr_array_add(writer->lanes, g_queue_new());
        *number = writer->lanes->len;
    }
    GQueue *lanes = writer->lanes->pdata[*number - 1];
    Lane *lane = g_queue_peek_head(lanes);
    if (lane && lane->free_ns <= span->start_ns) {
        g_queue_pop_head(lanes);
    } else {
        lane = g_new(Lane, 1);
        lane->track = trace_new_track(writer->trace, parent, probe->name, false);
    }
    lane->free_ns = span->start_ns + span->duration_ns;
    g_queue_push_tail(lanes, lane);
    return lane->track;
}

static void put_async(Writer *writer, const Thread *thread, const Span *span)
{
    TraceEvent event = beginning_of(writer, span, claim_lane(writer, thread, span));
    trace_note(&event, (Note){.name = "tid", .number = thread->tid});
    trace_put_slice(writer->trace, &event, span->start_ns + span->duration_ns);
}

/* Writes held beginnings, the outermost first, until `count` are left. */
static void release(Writer *writer, GArray *held, guint count, uint32_t track)
{
    for (guint i = held->len; i-- > count;) {
        TraceEvent event = beginning_of(writer, &g_array_index(held, Span, i), track);
        trace_put_event(writer->trace, &event);
    }
    g_array_set_size(held, count);
}

/* An inner span comes before its parent, which on a coarse clock may begin at the same time and
 * must then be written first. So the beginning of a first child is held until its parent has come.
 * A later child cannot tie with the parent, so what is held grows only with the depth. */
static void put_nested(Writer *writer, GArray *held, const Span *span, uint32_t track)
{
    const Span *spans = (const Span *)held->data;
    guint count = held->len;
    while (count && spans[count - 1].depth > span->depth &&
           spans[count - 1].start_ns != span->start_ns)
        count--;
    release(writer, held, count, track);

    while (count && spans[count - 1].depth >= span->depth &&
           spans[count - 1].start_ns == span->start_ns)
        count--;
    bool is_first_child = span->depth && !(count && spans[count - 1].depth >= span->depth);
    g_array_append_vals(held, span, 1);
    if (!is_first_child)
        release(writer, held, count, track);
    if (span->duration_ns) {
        trace_put_event(writer->trace, &(TraceEvent){.type = PERFETTO__EVENT__TYPE__END,
                                                     .time_ns = span->start_ns + span->duration_ns,
                                                     .track = track});
    }
}

static void add_spans(Sink *sink, const SpanBatch *batch)
{
    Writer *writer = (Writer *)sink;
    const Recording *recording = writer->trace->recording;
    const Thread *thread = recording_thread(recording, batch->thread_id);
    uint32_t track = trace_thread_track(writer->trace, thread);
    GArray **held = &writer->held[recording_thread_position(recording, thread)];
    if (!*held)
        *held = g_array_new(FALSE, FALSE, sizeof(Span));
    for (size_t i = 0; i < batch->count && !ferror_unlocked(writer->trace->stream); i++) {
        if (batch->spans[i].flags & SPAN_SUMMED)
            continue;
        if (batch->spans[i].flags & (SPAN_ASYNC | SPAN_CROSS_THREAD))
            put_async(writer, thread, &batch->spans[i]);
        else
            put_nested(writer, *held, &batch->spans[i], track);
    }
}

static void add_reading(Sink *sink, const CounterReading *reading)
{
    Writer *writer = (Writer *)sink;
    Trace *trace = writer->trace;
    const Probe *probe = recording_probe(trace->recording, reading->probe_id);
    uint32_t parent =
        trace_process_track(trace, recording_thread(trace->recording, reading->thread_id));
    uint32_t *track = pair_table_claim(&writer->counter_tracks, parent, name_id_of(writer, probe));
    if (!*track)
        *track = trace_new_track(trace, parent, probe->name, true);
    trace_put_event(trace, &(TraceEvent){.type = PERFETTO__EVENT__TYPE__COUNTER,
                                         .time_ns = reading->time_ns,
                                         .track = *track,
                                         .value = reading->value});
}

static void free_lanes(void *lanes)
{
    g_queue_free_full(lanes, g_free);
}

bool trace_add_probes(Trace *trace, GError **error)
{
    const GArray *threads = trace->recording->threads;
    Writer writer = {.sink = {.spans = add_spans, .counter = add_reading},
                     .trace = trace,
                     .name_ids = g_new0(uint32_t, trace->recording->probes->len),
                     .held = g_new0(GArray *, threads->len),
                     .lanes = g_ptr_array_new_with_free_func(free_lanes)};
    bool is_read = recording_replay(trace->filter, &writer.sink, error);
    for (guint i = 0; i < threads->len; i++) {
        if (writer.held[i]) {
            release(&writer, writer.held[i], 0,
                    trace_thread_track(trace, &g_array_index(threads, Thread, i)));
            g_array_unref(writer.held[i]);
        }
    }
    g_free(writer.name_ids);
    g_free(writer.held);
    g_ptr_array_unref(writer.lanes);
    pair_table_clear(&writer.lane_numbers);
    pair_table_clear(&writer.counter_tracks);
    return is_read;
}
