/* Pipelines in a Perfetto trace: each thread's calls into elements, an arrow for each step of a
 * buffer, and the queues' levels. */
#include "formats/perfetto.h"

#include "base/text.h"
#include "store/pipeline.h"

typedef struct {
    Trace *trace;
    /* By a thread's position. Calls need not nest among its spans, so they have a track apart. */
    uint32_t *thread_tracks;
    uint32_t *level_tracks; /* by an element's position */
} Writer;

/* A buffer's arrival at an element names the arrow that leads on from there. The top bit keeps
 * these apart from other arrows. */
static uint64_t arrow_of(const Element *element, int64_t arrival_ns)
{
    return (((uint64_t)arrival_ns * UINT64_C(0x9e3779b97f4a7c15)) ^ element->id) | UINT64_C(1)
                                                                                       << 63;
}

static uint32_t track_of(Writer *writer, const Thread *thread)
{
    Trace *trace = writer->trace;
    uint32_t *track = &writer->thread_tracks[recording_thread_position(trace->recording, thread)];
    if (!*track) {
        g_autofree char *name = g_strdup_printf("elements on %s %d", thread->name, thread->tid);
        *track = trace_new_track(trace, trace_process_track(trace, thread), name, false);
    }
    return *track;
}

static void add_push(void *data, const PipelineEvent *event)
{
    Writer *writer = data;
    Trace *trace = writer->trace;
    const Push *push = &event->row.push;
    const Element *caller = event_caller(event), *callee = event_callee(event);
    if (!event->is_chosen || !(push->count || push->flags & PUSH_DRAINED))
        return;
    if (push->work_ns && filter_has_element(trace->filter, caller)) {
        TraceEvent work = {.time_ns = push->start_ns - push->work_ns,
                           .track = track_of(writer, event->thread),
                           .name_id = trace_name_id(trace, caller->name)};
        trace_put_slice(trace, &work, push->start_ns);
    }
    if (!filter_has_element(trace->filter, callee))
        return;
    TraceEvent call = {.time_ns = push->start_ns,
                       .track = track_of(writer, event->thread),
                       .name_id = trace_name_id(trace, callee->name)};
    trace_note(&call, (Note){.name = "own_ns", .number = push->own_ns});
    if (push->wait_ns)
        trace_note(&call,
                   (Note){.name = push->flags & PUSH_CLOCKED ? "clock_wait_ns" : "blocked_ns",
                          .number = push->wait_ns});
    trace_note(&call, (Note){.name = "bytes", .number = push->size_bytes});
    g_autofree char *stream = event->stream ? text_printable(event->stream->name) : NULL;
    if (stream)
        trace_note(&call, (Note){.name = "stream", .text = stream});
    if (push->count && !(push->flags & PUSH_PULLED)) {
        trace_note(&call, (Note){.name = "latency_ns", .number = push->start_ns - push->origin_ns});
        call.arrow_to =
            push->transit_ns < 0 ? 0 : arrow_of(caller, push->start_ns - push->transit_ns);
        call.arrow_from = callee->kind == ELEMENT_SINK ? 0 : arrow_of(callee, push->start_ns);
    }
    trace_put_slice(trace, &call, push->start_ns + push->duration_ns);
}

static void add_level(void *data, const PipelineEvent *event)
{
    Writer *writer = data;
    Trace *trace = writer->trace;
    if (!event->is_chosen || !filter_has_element(trace->filter, event->element))
        return;
    uint32_t *track =
        &writer->level_tracks[recording_element_position(trace->recording, event->element)];
    if (!*track) {
        g_autofree char *name = g_strconcat("buffers in ", event->element->path, NULL);
        *track = trace_new_track(trace, 0, name, true);
    }
    trace_put_event(trace, &(TraceEvent){.type = PERFETTO__EVENT__TYPE__COUNTER,
                                         .time_ns = event->row.level.start_ns,
                                         .track = *track,
                                         .value = event->row.level.buffers});
}

bool trace_add_pipelines(Trace *trace, GError **error)
{
    g_autofree uint32_t *thread_tracks = g_new0(uint32_t, trace->recording->threads->len);
    g_autofree uint32_t *level_tracks = g_new0(uint32_t, trace->recording->elements->len);
    Writer writer = {trace, thread_tracks, level_tracks};
    return pipeline_scan(trace->filter, ROWS_PUSHES, add_push, &writer, error) &&
           pipeline_scan(trace->filter, ROWS_QUEUE_LEVELS, add_level, &writer, error);
}
