/* The system's counters in a Perfetto trace: the machine's in groups by subject, and a task's
 * under its process. */
#include "formats/perfetto.h"

#include "store/readings.h"

typedef struct {
    Trace *trace;
    uint32_t groups[SUBJECT_KIND_COUNT];
    PairTable tracks; /* by thread and series */
} Writer;

static uint32_t new_track(Writer *writer, const Reading *reading)
{
    Trace *trace = writer->trace;
    const MetricSeries *series = reading->series;
    SubjectKind kind = series->subject.kind;
    g_autofree char *description = series_describe(series);
    g_autoptr(GString) name = g_string_new(description);
    if (*series->metric.unit)
        g_string_append_printf(name, " (%s)", series->metric.unit);
    if (kind == SUBJECT_THREAD)
        g_string_append_printf(name, " of %s %d", reading_task_name(&reading->task),
                               reading->task.tid);
    if (series_is_of_task(series)) {
        const Thread *thread = recording_thread(trace->recording, reading->task.thread_id);
        return trace_new_track(trace, trace_process_track(trace, thread), name->str, true);
    }
    if (!writer->groups[kind]) {
        g_autofree char *title = g_strconcat("System: ", subject_kind_name(kind), NULL);
        writer->groups[kind] = trace_new_track(trace, 0, title, false);
    }
    return trace_new_track(trace, writer->groups[kind], name->str, true);
}

/* Perfetto draws a value from its time onward, so each goes at the start of what it covers. */
static void add_reading(void *data, const Reading *reading)
{
    Writer *writer = data;
    if (reading->series->metric.kind == METRIC_STATE)
        return;
    uint32_t *track =
        pair_table_claim(&writer->tracks, reading->task.thread_id, (uintptr_t)reading->series);
    if (!*track)
        *track = new_track(writer, reading);
    trace_put_event(writer->trace, &(TraceEvent){.type = PERFETTO__EVENT__TYPE__COUNTER,
                                                 .time_ns = reading->start_ns,
                                                 .track = *track,
                                                 .real_value = &(double){reading_value(reading)}});
}

bool trace_add_readings(Trace *trace, GError **error)
{
    Writer writer = {.trace = trace};
    bool is_read = readings_visit(trace->filter, add_reading, &writer, error);
    pair_table_clear(&writer.tracks);
    return is_read;
}
