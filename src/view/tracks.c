#include "view/tracks.h"

#include "model/metrics.h"
#include "store/pair_table.h"
#include "store/pipeline.h"
#include "store/profile.h"
#include "store/readings.h"
#include "store/replay.h"
#include "store/sorted_rows.h"
#include "view/span_steps.h"

#define MAX_TRACKS 500
#define MAX_LOADED_TRACKS 50000
/* A rank is a section above these bits, and a position in it below. */
#define SECTION_BITS 40

enum {
    SECTION_PIPELINE,
    SECTION_THREADS,
    SECTION_PROBES,
    SECTION_SYSTEM,
};

typedef struct {
    Sink sink;
    const Filter *filter;
    Tracks *tracks;
    PairTable positions;    /* (kind, owner) to a position plus one */
    uint32_t *probe_labels; /* by position */
    SpanSteps *span_steps;  /* NULL unless the recording is a history's */
} Loader;

static Track *known_track(Loader *loader, uint32_t kind, uint64_t owner, uint32_t **position)
{
    *position = pair_table_claim(&loader->positions, kind, owner);
    GPtrArray *all = loader->tracks->all;
    return **position ? all->pdata[**position - 1] : NULL;
}

static Track *add_track(Loader *loader, uint32_t *position, Track *track)
{
    g_ptr_array_add(loader->tracks->all, track);
    *position = loader->tracks->all->len;
    return track;
}

static Track *thread_track(Loader *loader, TrackKind kind, const Thread *thread)
{
    static const char *const names[] = {[TRACK_STATES] = "state",
                                        [TRACK_SAMPLES] = "samples",
                                        [TRACK_SPANS] = "spans",
                                        [TRACK_ASYNC_SPANS] = "async spans"};
    uint32_t *position;
    Track *track = known_track(loader, kind, thread->id, &position);
    if (track)
        return track;
    const Process *process = recording_process(loader->filter->recording, thread->process_id);
    bool is_named_alike = g_str_equal(process->name, thread->name);
    g_autofree char *group =
        g_strdup_printf("%s%s%s %d", is_named_alike ? "" : process->name,
                        is_named_alike ? "" : " / ", thread->name, thread->tid);
    int64_t rank = (int64_t)SECTION_THREADS << SECTION_BITS | (int64_t)thread->id << 4 | kind;
    const char *name =
        loader->span_steps && kind == TRACK_ASYNC_SPANS ? "single spans" : names[kind];
    return add_track(loader, position, view_track_new(kind, group, name, rank));
}

static void add_spans(Sink *sink, const SpanBatch *batch)
{
    Loader *loader = (Loader *)sink;
    const Recording *recording = loader->filter->recording;
    const Thread *thread = recording_thread(recording, batch->thread_id);
    Track *nested = NULL;
    const Probe *probe = NULL;
    for (const Span *span = batch->spans; span < batch->spans + batch->count; span++) {
        probe = probe && probe->id == span->probe_id ? probe
                                                     : recording_probe(recording, span->probe_id);
        TrackItem item = {span->start_ns, span->start_ns + span->duration_ns,
                          loader->probe_labels[recording_probe_position(recording, probe)]};
        if (loader->span_steps)
            span_steps_add(loader->span_steps, probe, span);
        if (span->flags & SPAN_SUMMED)
            continue;
        if (span->flags & SPAN_ASYNC) {
            view_track_add_loose(thread_track(loader, TRACK_ASYNC_SPANS, thread), item);
            continue;
        }
        nested = nested ? nested : thread_track(loader, TRACK_SPANS, thread);
        view_track_add_to_lane(nested, span->depth, item);
    }
}

/* `owner` tells it from others of its section. */
static Track *counter_track(Loader *loader, int section, uint64_t owner, const char *group,
                            const char *name)
{
    uint32_t *position;
    Track *track = known_track(loader, 256 + section, owner, &position);
    int64_t rank = (int64_t)section << SECTION_BITS | INT64_C(1) << (SECTION_BITS - 1) |
                   loader->tracks->all->len;
    return track ? track
                 : add_track(loader, position, view_track_new(TRACK_COUNTER, group, name, rank));
}

static void add_counter(Sink *sink, const CounterReading *reading)
{
    Loader *loader = (Loader *)sink;
    const Probe *probe = recording_probe(loader->filter->recording, reading->probe_id);
    view_track_add_point(counter_track(loader, SECTION_PROBES, probe->id, "Counters", probe->name),
                         reading->time_ns, (double)reading->value);
}

static void add_sample(void *data, const ProfileEntry *sample, int64_t start_ns,
                       int64_t duration_ns)
{
    Loader *loader = data;
    const Recording *recording = loader->filter->recording;
    const RecordedFrame *frame =
        recording_frame(recording, recording_stack(recording, sample->stack_id)->frame_id);
    if (duration_ns || !frame || start_ns < 0 || recording->end_ns == recording->start_ns)
        return;
    TrackItem item = {start_ns - MIN(sample->value, start_ns), start_ns,
                      functions_of_frame(loader->tracks->labels, frame, 0)};
    view_track_add_to_lane(thread_track(loader, TRACK_SAMPLES, sample->thread), 0, item);
}

static bool add_state(void *data, const Batch *batch, size_t row)
{
    Loader *loader = data;
    int64_t *const *columns = batch->columns;
    const Thread *thread =
        recording_thread(loader->filter->recording, columns[STRETCHES_THREAD][row]);
    int64_t start_ns = columns[STRETCHES_TIME][row], end_ns;
    if (!thread || start_ns < 0 ||
        __builtin_add_overflow(start_ns, columns[STRETCHES_DURATION][row], &end_ns) ||
        end_ns < start_ns)
        return false;
    if (loader->filter->threads[recording_thread_position(loader->filter->recording, thread)]) {
        const char *state = thread_state_name((ThreadState)columns[STRETCHES_STATE][row]);
        view_track_add_to_lane(
            thread_track(loader, TRACK_STATES, thread), 0,
            (TrackItem){start_ns, end_ns, functions_marker(loader->tracks->labels, state)});
    }
    return true;
}

/* An element's track has each call into it, up to the end of its own time. */
static void add_push(void *data, const PipelineEvent *event)
{
    Loader *loader = data;
    const Push *push = &event->row.push;
    const Element *element = event_callee(event);
    if (!event->is_chosen || !push->count || !element ||
        !filter_has_element(loader->filter, element))
        return;
    uint32_t *position;
    Track *track = known_track(loader, TRACK_BUFFERS, element->id, &position);
    if (!track)
        track = add_track(loader, position,
                          view_track_new(TRACK_BUFFERS, "Pipeline", element->name, element->id));
    const char *label = event->stream ? event->stream->name : "buffer";
    view_track_add_loose(
        track, (TrackItem){push->start_ns,
                           push->start_ns + MIN(push->duration_ns, push->own_ns + push->wait_ns),
                           functions_marker(loader->tracks->labels, label)});
}

static void add_level(void *data, const PipelineEvent *event)
{
    Loader *loader = data;
    if (event->element && filter_has_element(loader->filter, event->element)) {
        view_track_add_point(counter_track(loader, SECTION_PIPELINE, event->element->id,
                                           "Queue levels", event->element->name),
                             event->row.level.start_ns, (double)event->row.level.buffers);
    }
}

static bool is_shown(const MetricSeries *series)
{
    static const MetricId shown[] = {
        CPU_BUSY,    CPU_IOWAIT,      SCHED_RUNNABLE,     MEMORY_USED,
        MEMORY_FREE, SWAP_IN,         DISK_UTILISATION,   MEMORY_CONTROLLER_LOAD,
        GPU_LOAD,    GPU_MEMORY_USED, SENSOR_TEMPERATURE, SENSOR_POWER,
        TASK_CPU,    TASK_RSS};
    for (size_t i = 0; i < G_N_ELEMENTS(shown); i++) {
        if (g_str_equal(series->metric.name, known_metrics[shown[i]].name))
            return series->subject.kind != SUBJECT_THREAD &&
                   (series->subject.kind != SUBJECT_CPU || shown[i] == CPU_BUSY);
    }
    return false;
}

static void add_reading(void *data, const Reading *reading)
{
    Loader *loader = data;
    if (!is_shown(reading->series) || loader->tracks->all->len >= MAX_LOADED_TRACKS)
        return;
    g_autofree char *described = series_describe(reading->series);
    g_autofree char *name =
        reading->task.pid ? g_strdup_printf("%s %.64s %d", described,
                                            reading_task_name(&reading->task), reading->task.pid)
                          : NULL;
    uint64_t owner = (uintptr_t)reading->series ^ (uint64_t)reading->task.thread_id << 47;
    Track *track = counter_track(loader, SECTION_SYSTEM, owner, "System", name ? name : described);
    track->unit = reading->series->metric.unit;
    if (loader->span_steps)
        view_track_add_level(track, reading->start_ns, reading->start_ns + reading->duration_ns,
                             reading_value(reading));
    else
        view_track_add_point(track, reading->start_ns, reading_value(reading));
}

static guint size_of(const Track *track)
{
    guint size = track->points->len;
    for (guint i = 0; i < track->lanes->len; i++)
        size += ((const GArray *)track->lanes->pdata[i])->len;
    return size;
}

static int compare_sizes(const void *a, const void *b)
{
    return rows_descending(size_of(*(Track *const *)a), size_of(*(Track *const *)b));
}

static int compare_ranks(const void *a, const void *b)
{
    return rows_descending((*(Track *const *)b)->rank, (*(Track *const *)a)->rank);
}

static bool load(Loader *loader, GError **error)
{
    const Filter *filter = loader->filter;
    g_autoptr(Profile) profile = profile_query_any(filter, PROFILE_CPU, error);
    return profile && pipeline_scan(filter, ROWS_PUSHES, add_push, loader, error) &&
           pipeline_scan(filter, ROWS_QUEUE_LEVELS, add_level, loader, error) &&
           recording_replay(filter, &loader->sink, error) &&
           (loader->span_steps || profile_visit_samples(profile, add_sample, loader, error)) &&
           filter_each_row(filter, TIMELINE_STRETCHES, add_state, loader, error) &&
           readings_visit(filter, add_reading, loader, error);
}

Tracks *tracks_load(const Filter *filter, GError **error)
{
    const Recording *recording = filter->recording;
    g_autoptr(Tracks) tracks = g_new(Tracks, 1);
    *tracks = (Tracks){recording->start_ns,
                       MAX(filter->from_ns, recording->start_ns),
                       MIN(filter->to_ns, recording->end_ns),
                       g_ptr_array_new_with_free_func((GDestroyNotify)view_track_free),
                       functions_new(recording, FUNCTIONS_BY_NAME),
                       0};
    g_autofree uint32_t *probe_labels = g_new(uint32_t, recording->probes->len);
    for (guint i = 0; i < recording->probes->len; i++)
        probe_labels[i] =
            functions_marker(tracks->labels, g_array_index(recording->probes, Probe, i).name);
    g_autoptr(SpanSteps) steps = recording_is_summed(recording) ? span_steps_new(recording) : NULL;
    Loader loader = {
        {.spans = add_spans, .counter = add_counter}, filter, tracks, {0}, probe_labels, steps};
    bool is_loaded = load(&loader, error);
    pair_table_clear(&loader.positions);
    if (!is_loaded)
        return NULL;
    if (steps)
        span_steps_make_tracks(steps, (int64_t)SECTION_PIPELINE << SECTION_BITS, tracks->all);
    for (guint i = 0; i < tracks->all->len; i++)
        view_track_finish(tracks->all->pdata[i]);
    g_ptr_array_sort(tracks->all, compare_sizes);
    tracks->left_out = tracks->all->len - MIN(tracks->all->len, MAX_TRACKS);
    g_ptr_array_set_size(tracks->all, (int)(tracks->all->len - tracks->left_out));
    g_ptr_array_sort(tracks->all, compare_ranks);
    return g_steal_pointer(&tracks);
}

void tracks_free(Tracks *tracks)
{
    g_ptr_array_unref(tracks->all);
    functions_free(tracks->labels);
    g_free(tracks);
}
