#include "analysis/span_statistics.h"

#include "store/replay.h"

typedef struct {
    int64_t overhead_ns;
    int64_t sampled_start_ns; /* of its last span with a weight; -1 before that */
} ThreadTrail;

/* A name's last nested span. Inner spans come first, so this shows what the next one encloses. */
typedef struct {
    const Thread *thread;
    int64_t start_ns;
    uint16_t depth;
} NameTrail;

typedef struct {
    Sink sink;
    const Recording *recording;
    SpanStatistics *statistics;
    GHashTable *names;    /* to a summary's position plus one */
    PairTable probes;     /* an id to the probe's position plus one */
    uint32_t *series;     /* by a probe's position: that of its summary */
    ThreadTrail *threads; /* by position */
    NameTrail *trails;    /* by a summary's position */
    bool has_overflowed;
} Gatherer;

static void add_product(Gatherer *gatherer, int64_t *sum, int64_t value, int64_t weight)
{
    int64_t product;
    gatherer->has_overflowed |= __builtin_mul_overflow(value, weight, &product);
    gatherer->has_overflowed |= __builtin_add_overflow(*sum, product, sum);
}

static uint32_t enrol(Gatherer *gatherer, const Probe *probe)
{
    GArray *summaries = gatherer->statistics->summaries;
    guint number = GPOINTER_TO_UINT(g_hash_table_lookup(gatherer->names, probe->name));
    if (!number) {
        SpanSummary first = {.name = probe->name,
                             .probe = probe,
                             .is_from_history = recording_is_summed(gatherer->recording)};
        number = g_array_append_val(summaries, first)->len;
        g_hash_table_insert(gatherer->names, (char *)probe->name, GUINT_TO_POINTER(number));
    }
    SpanSummary *summary = &g_array_index(summaries, SpanSummary, number - 1);
    summary->probe_count++;
    if (probe->governed > (summary->governed ? summary->governed->governed : GOVERNED_NOT))
        summary->governed = probe;
    if (probe->deadline_ns && summary->deadline_ns && probe->deadline_ns != summary->deadline_ns)
        summary->has_several_deadlines = true;
    if (probe->deadline_ns && (!summary->deadline_ns || probe->deadline_ns < summary->deadline_ns))
        summary->deadline_ns = probe->deadline_ns;
    return number - 1;
}

static const Probe *find_probe(Gatherer *gatherer, uint32_t id, uint32_t *series)
{
    const Probe *probes = (const Probe *)gatherer->recording->probes->data;
    uint32_t *number = pair_table_claim(&gatherer->probes, 0, id);
    if (!*number) {
        const Probe *probe = recording_probe(gatherer->recording, id);
        *number = probe - probes + 1;
        gatherer->series[*number - 1] = enrol(gatherer, probe);
    }
    *series = gatherer->series[*number - 1];
    return &probes[*number - 1];
}

static void keep_longer(SpanExample *kept, const Span *span, const Thread *thread)
{
    if (!kept->thread || span->duration_ns > kept->duration_ns)
        *kept = (SpanExample){span->start_ns, span->duration_ns, thread, span->flags & SPAN_SUMMED};
}

static void check_deadline(SpanSummary *summary, const Span *span, const Probe *probe,
                           const Thread *thread)
{
    int64_t lateness_ns = span->duration_ns - probe->deadline_ns;
    summary->with_deadline += span->weight;
    summary->late += lateness_ns > 0 ? span->weight : 0;
    if (lateness_ns > summary->lateness_ns) {
        summary->lateness_ns = lateness_ns;
        summary->latest =
            (SpanExample){span->start_ns, span->duration_ns, thread, span->flags & SPAN_SUMMED};
    }
}

static void check_nesting(SpanSummary *summary, const Span *span, const Thread *thread,
                          ThreadTrail *thread_trail, NameTrail *trail)
{
    summary->is_recursive |=
        trail->thread == thread && trail->depth > span->depth && trail->start_ns >= span->start_ns;
    summary->is_self_estimated |= thread_trail->sampled_start_ns >= span->start_ns;
    *trail = (NameTrail){thread, span->start_ns, span->depth};
    if (span->weight > 1)
        thread_trail->sampled_start_ns = span->start_ns;
}

static int64_t timed_calls(const Span *span)
{
    return span->flags & SPAN_SUMMED ? span->weight : 1;
}

static void measure(Gatherer *gatherer, SpanSummary *summary, uint32_t series, const Span *span)
{
    SpanStatistics *statistics = gatherer->statistics;
    double duration_ns = (double)span->duration_ns;
    summary->recorded += timed_calls(span);
    summary->inner_lost += (span->flags & SPAN_INNER_LOST) != 0;
    moments_add(&summary->moments, duration_ns, span->weight);
    if (span->weight > timed_calls(span))
        moments_add(&summary->sampling, duration_ns, span->weight * (span->weight - 1.0));
    distributions_add(&statistics->durations, series, span->duration_ns, span->weight, 0);
    /* A wait's argument is an address, which says nothing of its length. */
    if (span->flags & SPAN_HAS_ARGUMENT && summary->probe->origin != ORIGIN_WAIT) {
        regression_add(&summary->by_argument, (double)span->argument, duration_ns, span->weight);
        distributions_add(&statistics->arguments, series, span->argument, span->weight,
                          duration_ns);
    }
}

static void add_spans(Sink *sink, const SpanBatch *batch)
{
    Gatherer *gatherer = (Gatherer *)sink;
    SpanStatistics *statistics = gatherer->statistics;
    const Thread *thread = recording_thread(gatherer->recording, batch->thread_id);
    ThreadTrail *thread_trail =
        &gatherer->threads[recording_thread_position(gatherer->recording, thread)];
    for (const Span *span = batch->spans; span < batch->spans + batch->count; span++) {
        statistics->recorded += timed_calls(span);
        uint32_t series;
        const Probe *probe = find_probe(gatherer, span->probe_id, &series);
        SpanSummary *summary = &g_array_index(statistics->summaries, SpanSummary, series);
        add_product(gatherer, &statistics->overhead_ns, probe->cost_ns, 1);
        add_product(gatherer, &summary->overhead_ns, probe->cost_ns, 1);
        add_product(gatherer, &thread_trail->overhead_ns, probe->cost_ns, 1);
        if (span->flags & SPAN_OPEN) {
            summary->open++;
            keep_longer(&summary->longest_open, span, thread);
            continue;
        }
        add_product(gatherer, &summary->count, 1, span->weight);
        add_product(gatherer, &summary->total_ns, span->duration_ns, span->weight);
        add_product(gatherer, &summary->self_ns, span->self_ns, span->weight);
        if (gatherer->has_overflowed)
            return;
        measure(gatherer, summary, series, span);
        keep_longer(&summary->longest, span, thread);
        if (probe->deadline_ns)
            check_deadline(summary, span, probe, thread);
        if (!(span->flags & SPAN_ASYNC))
            check_nesting(summary, span, thread, thread_trail, &gatherer->trails[series]);
    }
}

static int compare_totals(const void *left, const void *right)
{
    const SpanSummary *a = left, *b = right;
    int order = (a->total_ns < b->total_ns) - (a->total_ns > b->total_ns);
    return order ? order : strcmp(a->name, b->name);
}

static void finish(const Gatherer *gatherer)
{
    SpanStatistics *statistics = gatherer->statistics;
    guint count = statistics->summaries->len;
    g_autofree Distribution *durations = distributions_finish(&statistics->durations, count);
    g_autofree Distribution *arguments = distributions_finish(&statistics->arguments, count);
    for (guint i = 0; i < count; i++) {
        SpanSummary *summary = &g_array_index(statistics->summaries, SpanSummary, i);
        summary->durations = durations[i];
        summary->arguments = arguments[i];
        summary->self_ns = MAX(summary->self_ns, 0); /* an estimate can fall below */
    }
    g_array_sort(statistics->summaries, compare_totals);

    const GArray *threads = gatherer->recording->threads;
    for (guint i = 0; i < threads->len; i++) {
        if (gatherer->threads[i].overhead_ns > statistics->most_burden_ns) {
            statistics->most_burden_ns = gatherer->threads[i].overhead_ns;
            statistics->most_burdened = &g_array_index(threads, Thread, i);
        }
    }
}

static void gatherer_clear(Gatherer *gatherer)
{
    g_hash_table_unref(gatherer->names);
    pair_table_clear(&gatherer->probes);
    g_free(gatherer->series);
    g_free(gatherer->threads);
    g_free(gatherer->trails);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Gatherer, gatherer_clear)

SpanStatistics *span_statistics_new(const Filter *filter, GError **error)
{
    const Recording *recording = filter->recording;
    g_autoptr(SpanStatistics) statistics = g_new0(SpanStatistics, 1);
    statistics->summaries = g_array_new(FALSE, FALSE, sizeof(SpanSummary));
    g_auto(Gatherer) gatherer = {
        .sink.spans = add_spans,
        .recording = recording,
        .statistics = statistics,
        .names = g_hash_table_new(g_str_hash, g_str_equal),
        .series = g_new(uint32_t, recording->probes->len),
        .threads = g_new(ThreadTrail, recording->threads->len),
        .trails = g_new0(NameTrail, recording->probes->len),
    };
    for (guint i = 0; i < recording->threads->len; i++)
        gatherer.threads[i] = (ThreadTrail){.sampled_start_ns = -1};
    if (!recording_replay(filter, &gatherer.sink, error))
        return NULL;
    if (gatherer.has_overflowed) {
        recording_fail_damaged(recording, "its spans add up to centuries", error);
        return NULL;
    }
    finish(&gatherer);
    return g_steal_pointer(&statistics);
}

int64_t span_summary_total_error_ns(const SpanSummary *summary)
{
    /* Sampling leaves the count all but exact, so only the spread around the mean matters. */
    double offset_ns = summary->sampling.mean - summary->moments.mean;
    double variance = summary->sampling.squares + summary->sampling.weight * offset_ns * offset_ns;
    return llround(fmin(sqrt(fmax(variance, 0)), 0x1p62));
}

void span_statistics_free(SpanStatistics *statistics)
{
    g_array_unref(statistics->summaries);
    distributions_clear(&statistics->durations);
    distributions_clear(&statistics->arguments);
    g_free(statistics);
}
