#include "analysis/compare/figures.h"

#include "analysis/jitter.h"
#include "base/text.h"
#include "model/event_count.h"

const Figure *figures_find(const Figures *figures, const char *key)
{
    guint number = GPOINTER_TO_UINT(g_hash_table_lookup(figures->positions, key));
    return number ? &g_array_index(figures->all, Figure, number - 1) : NULL;
}

/* Of several with one key, the worst stays. The result lasts until the next call. */
static Figure *add(Figures *figures, const char *kind, const char *name, const char *statistic,
                   const char *unit, unsigned traits, double value)
{
    g_autofree char *printable = text_printable(name);
    g_autofree char *key =
        g_strconcat(kind, *name ? ":" : "", printable, *statistic ? "." : "", statistic, NULL);
    Figure *known = (Figure *)figures_find(figures, key);
    if (known) {
        known->value = (traits & FIGURE_HIGHER_IS_BETTER ? fmin : fmax)(known->value, value);
        return known;
    }
    Figure figure = {kind,      g_string_chunk_insert_const(figures->texts, printable),
                     statistic, g_string_chunk_insert_const(figures->texts, unit),
                     traits,    value,
                     NAN,       NAN,
                     NULL,      g_string_chunk_insert(figures->texts, key)};
    guint count = g_array_append_val(figures->all, figure)->len;
    g_hash_table_insert(figures->positions, (char *)figure.key, GUINT_TO_POINTER(count));
    return &g_array_index(figures->all, Figure, count - 1);
}

/* With no sample at all, less than about one period was used. */
static void add_idleness(Figures *figures, const Profile *profile)
{
    const char *frequency = recording_property(profile->recording, "frequency_hz");
    if (frequency && profile->type == PROFILE_CPU) {
        add(figures, "cpu", "", "", "ns", FIGURE_ADDS_UP | FIGURE_GATES, 0)->error =
            NS_PER_S / fmax(g_ascii_strtod(frequency, NULL), 1);
    }
}

static void add_profile(Figures *figures, const Report *report, const CallTree *tree)
{
    const Profile *profile = report->profile;
    if (!report->total) {
        add_idleness(figures, profile);
        return;
    }
    /* Samples become time, since two recordings may have different rates. */
    bool is_cpu = profile->type == PROFILE_CPU;
    const char *unit = is_cpu && !profile->value ? "samples" : profile_value_unit(profile);
    unit = g_str_equal(unit, "nanoseconds") ? "ns" : g_str_equal(unit, "bytes") ? "B" : unit;
    double scale = is_cpu && profile->value ? (double)profile->value / (double)profile->count : 1;
    double sample = scale * (double)report->total / (double)MAX(profile->count, 1);
    const char *lowest_hz = recording_property(profile->recording, LOWEST_FREQUENCY_PROPERTY);
    if (is_cpu && lowest_hz) /* the counts were scaled up */
        sample = fmax(sample, NS_PER_S / fmax(g_ascii_strtod(lowest_hz, NULL), 1));
    bool is_sampled = is_cpu || profile_type_is_event(profile->type);

    Figure *whole = add(figures, is_cpu ? "cpu" : "profile", is_cpu ? "" : profile_name(profile),
                        "", unit, FIGURE_ADDS_UP | FIGURE_GATES, scale * (double)report->total);
    /* A steady timer is off by less than one sample for each thread. */
    whole->error = is_cpu ? sample * sqrt(MIN(report->threads->len, profile->count)) : NAN;

    g_autoptr(GArray) functions = hotspots_functions(profile, tree);
    for (guint i = 0; i < functions->len; i++) {
        const HotFunction *hot = &g_array_index(functions, HotFunction, i);
        const int64_t weights[] = {hot->self, hot->total};
        for (size_t j = 0; j < G_N_ELEMENTS(weights); j++) {
            Figure *figure =
                add(figures, "function", hot->function.name, j ? "total" : "self", unit,
                    FIGURE_ADDS_UP | FIGURE_ZERO_IF_ABSENT, scale * (double)weights[j]);
            figure->share = 100 * report_share(weights[j], report->total);
            figure->error = is_sampled ? sqrt(sample * fmax(figure->value, sample)) : NAN;
        }
    }
}

static const char *span_doubt(const SpanSummary *span, bool needs_every_call)
{
    if (span->governed && span->governed->governed == GOVERNED_OFF)
        return "its probe was switched off for its cost";
    if (!span->count || span->longest_open.duration_ns > span->longest.duration_ns)
        return "its longest call never ended";
    return needs_every_call && span_summary_is_estimated(span)
               ? "only a sample of its calls was timed"
               : NULL;
}

/* Ranges of a history differ in length, so there a count is a rate. */
static void add_span(Figures *figures, const SpanSummary *span, bool is_summed)
{
    const struct {
        const char *statistic;
        const char *unit;
        unsigned traits;
        int64_t value;
        bool needs_every_call;
    } rows[] = {
        {"mean", "ns", FIGURE_GATES, span_summary_mean_ns(span), false},
        {"p50", "ns", FIGURE_MINOR, distribution_percentile(&span->durations, 50), false},
        {"p95", "ns", FIGURE_MINOR, distribution_percentile(&span->durations, 95), false},
        {"p99", "ns", 0, distribution_percentile(&span->durations, 99), false},
        {"max", "ns", FIGURE_MINOR, span->longest.duration_ns, true},
        {"total", "ns", FIGURE_MINOR | FIGURE_ADDS_UP, span->total_ns, false},
        {"count", "", FIGURE_NEUTRAL | (is_summed ? FIGURE_ADDS_UP : 0), span->count, false},
        {"late", "", FIGURE_ADDS_UP, span->late, true},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(rows) - !span->with_deadline; i++) {
        Figure *figure = add(figures, "span", span->name, rows[i].statistic, rows[i].unit,
                             rows[i].traits, (double)rows[i].value);
        figure->doubt = span_doubt(span, rows[i].needs_every_call);
        if (i == 0 && span->recorded > 1)
            figure->error = (double)span_summary_deviation_ns(span) / sqrt((double)span->recorded);
    }
}

static void add_times(Figures *figures, const char *kind, const char *name, const Times *times)
{
    if (!times->count)
        return;
    add(figures, kind, name, "mean", "ns", 0, (double)times->mean_ns)->error =
        times->count > 1 ? (double)times->deviation_ns / sqrt((double)times->count) : NAN;
    add(figures, kind, name, "p50", "ns", FIGURE_MINOR, (double)times->p50_ns);
    add(figures, kind, name, "p95", "ns", FIGURE_MINOR, (double)times->p95_ns);
    add(figures, kind, name, "p99", "ns", FIGURE_MINOR, (double)times->p99_ns);
    add(figures, kind, name, "max", "ns", FIGURE_MINOR, (double)times->max_ns);
}

static void add_pace(Figures *figures, const char *name, const Crossing *slowest, unsigned traits)
{
    if (slowest && rate_fps(&slowest->rate) > 0)
        add(figures, "fps", name, "", "fps", traits | FIGURE_HIGHER_IS_BETTER,
            rate_fps(&slowest->rate));
}

static void add_pipelines(Figures *figures, const Pipelines *pipelines)
{
    guint first = figures->all->len;
    const char *doubt = pipelines_deliver_nothing(pipelines) ? "no buffer reached a sink"
                        : pipelines_find_dry_link(pipelines) ? "a pad had no buffer at all"
                                                             : NULL;
    for (guint i = 0; i < pipelines->verdicts->len; i++)
        add_pace(figures, "", g_array_index(pipelines->verdicts, Verdict, i).slowest, FIGURE_GATES);
    for (guint i = 0; i < pipelines->streams->len; i++) {
        const StreamFigures *stream = pipelines->streams->pdata[i];
        add_pace(figures, stream->stream->name, stream->slowest,
                 pipelines->streams->len > 1 ? 0 : FIGURE_MINOR);
        add_times(figures, "latency", stream->stream->name, &stream->latency);
    }
    for (guint i = 0; i < pipelines->elements->len; i++) {
        const ElementFigures *element = pipelines->elements->pdata[i];
        if (!(element->element->flags & ELEMENT_LIVE)) /* its time is mostly its wait */
            add_times(figures, "element", element_label(element), &element->own);
        doubt = element_is_stuck(element) ? "an element was stuck at the end" : doubt;
    }
    for (guint i = 0; i < pipelines->queues->len; i++) {
        const ElementFigures *queue = pipelines->queues->pdata[i];
        add_times(figures, "queue", element_label(queue), &queue->transit);
        if (queue->levels.all_ns <= 0)
            continue;
        add(figures, "queue", element_label(queue), "full", "%", FIGURE_MINOR,
            100 * queue_full_share(queue));
        add(figures, "queue", element_label(queue), "dropped", "", FIGURE_MINOR,
            (double)queue->levels.dropped);
    }
    for (guint i = first; i < figures->all->len; i++)
        g_array_index(figures->all, Figure, i).doubt = doubt;
}

/* Each figure is that of the worst CPU. */
static bool add_jitter(Figures *figures, const Recording *recording, GError **error)
{
    g_autoptr(Jitter) jitter = jitter_new(recording, 0, error);
    for (guint i = 0; jitter && i < jitter->cpus->len; i++) {
        const CpuJitter *cpu = &g_array_index(jitter->cpus, CpuJitter, i);
        if (!cpu->count)
            continue;
        add(figures, "jitter", "", "p50", "ns", 0, (double)cpu->p50_ns);
        add(figures, "jitter", "", "p99", "ns", FIGURE_GATES, (double)cpu->p99_ns);
        add(figures, "jitter", "", "p999", "ns", 0, (double)cpu->p999_ns);
        add(figures, "jitter", "", "max", "ns", 0, (double)cpu->max_ns);
        add(figures, "jitter", "", "overruns", "", 0, (double)cpu->overruns);
    }
    return jitter != NULL;
}

static void add_pool(Figures *figures, const Recording *recording, const MemorySummary *memory,
                     const MemoryPool *pool)
{
    g_autofree char *name =
        pool->kind == POOL_GPU && pool->device != MEMORY_NO_DEVICE
            ? g_strdup_printf("gpu%d", pool->device)
            : g_strdup(pool->kind == POOL_HOST ? "" : memory_pool_kind_name(pool->kind));
    const MemoryTotals *totals = &pool->totals;
    const struct {
        const char *statistic;
        unsigned traits;
        int64_t bytes;
    } rows[] = {{"peak", FIGURE_GATES, totals->at_peak_bytes},
                {"inuse", 0, totals->in_use.bytes},
                {"allocated", FIGURE_ADDS_UP, totals->allocated.bytes}};
    bool lacks_process =
        pool->kind == POOL_HOST && recording_property(recording, HEAP_INCOMPLETE_PROPERTY);
    double interval = pool->kind == POOL_HOST ? (double)MAX(memory->heap_interval_bytes - 1, 0) : 0;
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        Figure *figure = add(figures, "memory", name, rows[i].statistic, "B", rows[i].traits,
                             (double)rows[i].bytes);
        figure->error = sqrt(interval * fmax(figure->value, interval));
        figure->doubt = totals->evicted.count || lacks_process
                            ? "some allocations could not be followed"
                            : NULL;
    }
}

static void add_series(Figures *figures, const SeriesSummary *summary)
{
    static const char *const major[] = {
        "cpu.busy", "gpu.load", "gpu.memory_used", "memory.controller_load", "sensor.power",
        "task.rss", NULL};
    const MetricSeries *series = summary->series;
    SubjectKind subject = series->subject.kind;
    if (g_str_equal(series->metric.name, target_metrics[TARGET_IPC].name)) {
        add(figures, "ipc", "", "", "", FIGURE_HIGHER_IS_BETTER, summary->mean);
        return;
    }
    if (series->metric.kind == METRIC_STATE || subject == SUBJECT_THREAD ||
        subject == SUBJECT_IRQ || subject == SUBJECT_SOFTIRQ || *series->subject.label)
        return;
    const char *instance =
        subject == SUBJECT_PROCESS ? reading_task_name(&summary->task) : series->subject.instance;
    g_autofree char *name = g_strconcat(series->metric.name, *instance ? "/" : "", instance, NULL);
    bool is_major = subject != SUBJECT_CPU && g_strv_contains(major, series->metric.name);
    bool is_size = g_str_equal(series->metric.unit, "B");
    add(figures, "counter", name, "mean", series->metric.unit,
        FIGURE_NEUTRAL | (is_major && !is_size ? 0 : FIGURE_MINOR), summary->mean);
    add(figures, "counter", name, "max", series->metric.unit,
        FIGURE_NEUTRAL | (is_major && is_size ? 0 : FIGURE_MINOR), summary->max);
}

Figures *figures_new(const Report *report, const CallTree *tree, GError **error)
{
    g_autoptr(Figures) figures = g_new(Figures, 1);
    *figures = (Figures){g_array_new(FALSE, FALSE, sizeof(Figure)),
                         g_hash_table_new(g_str_hash, g_str_equal), g_string_chunk_new(1 << 16)};
    const Recording *recording = report->profile->recording;
    if (report_window_ns(report) > 0)
        add(figures, "duration", "", "", "ns", FIGURE_GATES, (double)report_window_ns(report));
    add_profile(figures, report, tree);
    if (report->off_cpu)
        add(figures, "off-cpu", "", "", "ns", FIGURE_ADDS_UP,
            (double)report->off_cpu->times.total_ns);
    if (recording_is_jitter(recording) && !add_jitter(figures, recording, error))
        return NULL;
    for (guint i = 0; !recording_is_jitter(recording) && i < report->spans->summaries->len; i++)
        add_span(figures, &g_array_index(report->spans->summaries, SpanSummary, i),
                 recording_is_summed(recording));
    if (report_has_pipelines(report))
        add_pipelines(figures, report->pipelines);
    for (guint i = 0; report->memory && i < report->memory->pools->len; i++)
        add_pool(figures, report->profile->recording, report->memory,
                 report->memory->pools->pdata[i]);
    for (guint i = 0; i < report->system->all->len; i++)
        add_series(figures, report->system->all->pdata[i]);
    return g_steal_pointer(&figures);
}

void figures_free(Figures *figures)
{
    g_array_unref(figures->all);
    g_hash_table_unref(figures->positions);
    g_string_chunk_free(figures->texts);
    g_free(figures);
}

UnitsText figure_format(const char *unit, double value)
{
    UnitsText text = {"-"};
    if (isnan(value))
        return text;
    if (g_str_equal(unit, "ns") && fabs(value) >= 10)
        return units_duration(llround(fmin(value, 0x1p62)));
    if (*unit && !g_strv_contains((const char *[]){"ns", "fps", "samples", "events", NULL}, unit))
        return series_format(unit, value);
    if (fabs(value) >= 1000 && !g_str_equal(unit, "fps"))
        return units_count(llround(fmin(value, 0x1p62)));
    g_snprintf(text.text, sizeof text.text, "%.4g%s", value, g_str_equal(unit, "ns") ? " ns" : "");
    return text;
}
