#include "store/pipeline.h"

#include "store/recording_private.h"

#define MAX_TIME_NS (INT64_C(1) << 61)
#define MAX_AMOUNT (INT64_C(1) << 52)

const Element *recording_element(const Recording *recording, int64_t id)
{
    return recording_find_row(recording->elements, id);
}

const PadLink *recording_link(const Recording *recording, int64_t id)
{
    return recording_find_row(recording->links, id);
}

const MediaStream *recording_stream(const Recording *recording, int64_t id)
{
    return recording_find_row(recording->streams, id);
}

const Element *recording_pipeline_of(const Recording *recording, const Element *element)
{
    const Element *outermost = NULL;
    for (int depth = 0;
         depth < MAX_BIN_DEPTH && (element = recording_element(recording, element->parent_id));
         depth++)
        outermost = element;
    return outermost;
}

static bool is_amount(int64_t value)
{
    return (uint64_t)value < MAX_AMOUNT;
}

static bool is_sound(RowsKind kind, const PipelineRow *row)
{
    const Push *push = &row->push;
    size_t duration = rows_layouts[kind].duration;
    if ((uint64_t)row->values[0] >= MAX_TIME_NS || (duration && !is_amount(row->values[duration])))
        return false;
    switch (kind) {
    case ROWS_PUSHES:
        return is_amount(push->own_ns | push->wait_ns | push->work_ns | push->size_bytes) &&
               (push->transit_ns == -1 || is_amount(push->transit_ns)) &&
               (uint64_t)push->origin_ns < MAX_TIME_NS && (uint64_t)push->count <= UINT16_MAX;
    case ROWS_QUEUE_LEVELS:
        return is_amount(row->level.buffers | row->level.size_bytes) &&
               (uint64_t)row->level.dropped <= UINT32_MAX;
    case ROWS_READINGS:
        return is_amount(row->reading.value);
    case ROWS_THREAD_LOADS:
        return is_amount(row->load.cpu_ns);
    default:
        return true;
    }
}

static bool set_link(const Recording *recording, PipelineEvent *event, int64_t id)
{
    event->link = recording_link(recording, id);
    event->sender = event->link ? recording_element(recording, event->link->from_id) : NULL;
    event->receiver = event->link ? recording_element(recording, event->link->to_id) : NULL;
    return event->sender != NULL;
}

/* A measure that a later version added has no subject here. */
static bool find_subject(const Recording *recording, PipelineEvent *event)
{
    const PipelineReading *reading = &event->row.reading;
    event->element = event->sender = event->receiver = NULL;
    event->link = NULL;
    if (reading->measure == MEASURE_OWN_TIME || reading->measure == MEASURE_TRANSIT)
        return (event->element = recording_element(recording, reading->subject)) != NULL;
    bool is_of_link = reading->measure >= MEASURE_LATENCY && reading->measure <= MEASURE_BYTES;
    return !is_of_link || set_link(recording, event, reading->subject);
}

/* The event still holds the last row's, which the next one often shares. */
static bool find_ids(const Recording *recording, RowsKind kind, PipelineEvent *event)
{
    const RowsLayout *layout = &rows_layouts[kind];
    const int64_t *values = event->row.values;
    if (layout->thread && (!event->thread || event->thread->id != values[layout->thread]))
        event->thread = recording_thread(recording, values[layout->thread]);
    if (layout->element)
        event->element = recording_element(recording, values[layout->element]);
    if (kind == ROWS_PUSHES && (!event->stream || event->stream->id != event->row.push.stream_id))
        event->stream = recording_stream(recording, event->row.push.stream_id);
    return (!layout->thread || event->thread) && (!layout->element || event->element) &&
           (!layout->link || set_link(recording, event, values[layout->link])) &&
           (kind != ROWS_PUSHES || event->receiver) &&
           (kind != ROWS_READINGS || find_subject(recording, event));
}

static bool is_chosen(const Filter *filter, RowsKind kind, const PipelineEvent *event)
{
    const Recording *recording = filter->recording;
    const Element *element = event->element ? event->element : event->sender;
    int64_t time_ns = event->row.values[0];
    int64_t end_ns = time_ns + (kind == ROWS_QUEUE_LEVELS ? event->row.level.duration_ns : 0);
    return end_ns >= filter->from_ns && time_ns < filter->to_ns &&
           (!event->thread ||
            filter->threads[recording_thread_position(recording, event->thread)]) &&
           (!element || !filter->pids ||
            g_hash_table_contains(filter->pids, GINT_TO_POINTER(element->pid))) &&
           (kind != ROWS_PUSHES || !filter->streams ||
            (event->stream &&
             filter->streams[recording_stream_position(recording, event->stream)]));
}

bool pipeline_scan(const Filter *filter, RowsKind kind, PipelineVisitor visit, void *data,
                   GError **error)
{
    const Recording *recording = filter->recording;
    g_autoptr(Scan) scan =
        scan_new(recording, timeline_of_rows(kind), filter->from_ns, filter->to_ns);
    PipelineEvent event = {0};
    const Batch *batch;
    while (scan_next(scan, &batch, error)) {
        if (!batch)
            return true;
        for (size_t row = 0; row < batch->row_count; row++) {
            for (size_t i = 0; i < batch->column_count; i++)
                event.row.values[i] = batch->columns[i][row];
            if (!is_sound(kind, &event.row) || !find_ids(recording, kind, &event))
                return recording_fail_damaged(recording, "a pipeline's record is invalid", error);
            event.is_chosen = !filter->narrows || is_chosen(filter, kind, &event);
            visit(data, &event);
        }
    }
    return false;
}
