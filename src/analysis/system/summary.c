#include "analysis/system/summary.h"

#include <math.h>

#include "store/readings.h"

/* Summaries are equal in the first table if they are of one series and task, and in the second if
 * they differ at most in their label and CPU. */
static guint hash_task(const ReadingTask *task)
{
    return task->thread_id * 8191 + (guint)task->tid;
}

static bool tasks_equal(const ReadingTask *left, const ReadingTask *right)
{
    return left->thread_id == right->thread_id && left->tid == right->tid;
}

static guint hash_key(const void *key)
{
    const SeriesSummary *summary = key;
    return g_direct_hash(summary->series) * 31 + hash_task(&summary->task);
}

static gboolean keys_equal(const void *a, const void *b)
{
    const SeriesSummary *left = a, *right = b;
    return left->series == right->series && tasks_equal(&left->task, &right->task);
}

static guint hash_name(const void *key)
{
    const SeriesSummary *summary = key;
    return (g_str_hash(summary->series->metric.name) * 31 +
            g_str_hash(summary->series->subject.instance)) *
               31 +
           hash_task(&summary->task);
}

static gboolean names_equal(const void *a, const void *b)
{
    const SeriesSummary *left = a, *right = b;
    return left->series->subject.kind == right->series->subject.kind &&
           g_str_equal(left->series->metric.name, right->series->metric.name) &&
           g_str_equal(left->series->subject.instance, right->series->subject.instance) &&
           tasks_equal(&left->task, &right->task);
}

SystemSummary *system_summary_new(int64_t origin_ns)
{
    SystemSummary *summary = g_new(SystemSummary, 1);
    *summary = (SystemSummary){
        .origin_ns = origin_ns,
        .all = g_ptr_array_new_with_free_func(g_free),
        .by_key = g_hash_table_new(hash_key, keys_equal),
        .by_name = g_hash_table_new(hash_name, names_equal),
    };
    return summary;
}

void system_summary_free(SystemSummary *summary)
{
    g_hash_table_unref(summary->by_key);
    g_hash_table_unref(summary->by_name);
    g_ptr_array_unref(summary->all);
    g_free(summary);
}

static void note_stretch(SeriesSummary *own)
{
    SeriesPoint stretch = {.start_ns = own->recent[own->count % STRETCH_READINGS].start_ns};
    for (const SeriesPoint *point = own->recent; point < own->recent + STRETCH_READINGS; point++) {
        stretch.duration_ns =
            MAX(stretch.duration_ns, point->start_ns + point->duration_ns - stretch.start_ns);
        stretch.value += point->value * point->weight;
        stretch.weight += point->weight;
    }
    stretch.value /= stretch.weight;
    if (!own->worst.duration_ns || stretch.value > own->worst.value)
        own->worst = stretch;
}

static void add_point(SeriesSummary *own, const Reading *reading)
{
    SeriesPoint point = {reading->start_ns, reading->duration_ns, reading_value(reading),
                         reading_weight(reading)};
    if (!own->count) {
        own->min = own->max = point.value;
        own->first_duration_ns = MIN(point.duration_ns, G_GINT64_CONSTANT(1000000000));
    } else if (reading->series->metric.kind == METRIC_LEVEL ||
               point.duration_ns >= own->first_duration_ns / 2) {
        own->min = MIN(own->min, point.value);
        own->max = MAX(own->max, point.value);
    }
    own->task = reading->task; /* for its latest name */
    if (__builtin_add_overflow(own->covered_ns, point.duration_ns, &own->covered_ns))
        own->covered_ns = INT64_MAX;
    own->total += (double)reading->amount;
    own->weight += point.weight;
    own->mean += (point.value - own->mean) * (point.weight / own->weight);
    own->min = MIN(own->min, own->mean);
    own->max = MAX(own->max, own->mean);
    own->recent[own->count++ % STRETCH_READINGS] = point;
    if (own->count >= STRETCH_READINGS)
        note_stretch(own);
}

static void add_reading(void *data, const Reading *reading)
{
    SystemSummary *summary = data;
    int64_t end_ns = reading->start_ns + reading->duration_ns;
    summary->start_ns = MIN(summary->all->len ? summary->start_ns : INT64_MAX, reading->start_ns);
    summary->end_ns = MAX(summary->all->len ? summary->end_ns : INT64_MIN, end_ns);
    SeriesSummary key = {.series = reading->series, .task = reading->task};
    SeriesSummary *own = g_hash_table_lookup(summary->by_key, &key);
    bool is_new = !own;
    if (is_new) {
        own = g_new(SeriesSummary, 1);
        *own = key;
        g_ptr_array_add(summary->all, own);
        g_hash_table_add(summary->by_key, own);
    }
    add_point(own, reading);
    if (is_new || reading->series->metric.kind == METRIC_STATE) {
        const SeriesSummary *rival = g_hash_table_lookup(summary->by_name, own);
        if (!rival || rival->covered_ns < own->covered_ns)
            g_hash_table_add(summary->by_name, own);
    }
}

void system_summary_add(SystemSummary *summary, const Reading *readings, size_t count)
{
    for (size_t i = 0; i < count; i++)
        add_reading(summary, &readings[i]);
}

SystemSummary *system_summary_read(const Filter *filter, GError **error)
{
    g_autoptr(SystemSummary) summary = system_summary_new(filter->recording->start_ns);
    summary->summed = recording_is_summed(filter->recording) ? filter->recording : NULL;
    return readings_visit(filter, add_reading, summary, error) ? g_steal_pointer(&summary) : NULL;
}

GPtrArray *system_summary_list(const SystemSummary *summary, MetricId metric, SubjectKind kind)
{
    GPtrArray *list = g_ptr_array_new();
    for (guint i = 0; i < summary->all->len; i++) {
        SeriesSummary *own = summary->all->pdata[i];
        if (own->series->subject.kind == kind &&
            g_str_equal(own->series->metric.name, known_metrics[metric].name))
            g_ptr_array_add(list, own);
    }
    return list;
}

const SeriesSummary *system_summary_named(const SystemSummary *summary, const SeriesSummary *peer,
                                          const char *name)
{
    MetricSeries series = {.metric.name = name, .subject = peer->series->subject};
    return g_hash_table_lookup(summary->by_name,
                               &(SeriesSummary){.series = &series, .task = peer->task});
}

const SeriesSummary *system_summary_beside(const SystemSummary *summary, const SeriesSummary *peer,
                                           MetricId metric)
{
    return system_summary_named(summary, peer, known_metrics[metric].name);
}

const SeriesSummary *system_summary_machine(const SystemSummary *summary, MetricId metric)
{
    static const MetricSeries machine = {.subject = {SUBJECT_MACHINE, "", ""}};
    return system_summary_beside(summary, &(SeriesSummary){.series = &machine}, metric);
}

const char *system_summary_state(const SystemSummary *summary, const SeriesSummary *peer,
                                 MetricId metric)
{
    const SeriesSummary *state = system_summary_beside(summary, peer, metric);
    return state ? state->series->subject.label : NULL;
}

UnitsText series_format(const char *unit, double value)
{
    UnitsText result = {"-"};
    char *text = result.text;
    if (!(fabs(value) < 1e18))
        return result;
    if (*unit == 'B') {
        g_snprintf(text, sizeof result, "%s%s", units_size(llround(value)).text, unit + 1);
    } else if (g_str_equal(unit, "Hz")) {
        g_snprintf(text, sizeof result, value < 1e9 ? "%.0f MHz" : "%.2f GHz",
                   value / (value < 1e9 ? 1e6 : 1e9));
    } else {
        const char *gap = g_ascii_isalpha(*unit) ? " " : "";
        bool is_fine = value != 0 && fabs(value) < 10 && *unit != '%' && *unit != '/';
        if (fabs(value) >= 100 || (value == rint(value) && (*unit == '/' || !*unit)))
            g_snprintf(text, sizeof result, "%s%s%s", units_count(llround(value)).text, gap, unit);
        else
            g_snprintf(text, sizeof result, "%.*f%s%s", is_fine ? 2 : 1, value, gap, unit);
    }
    return result;
}

double series_summary_value(const SeriesSummary *summary)
{
    return summary && g_str_equal(summary->series->metric.name, known_metrics[TASK_LAST_CPU].name)
               ? series_summary_last(summary)->value
               : series_summary_mean(summary);
}
