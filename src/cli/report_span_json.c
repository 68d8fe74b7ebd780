/* The spans in `report --json`. */
#include "analysis/span_findings.h"
#include "cli/report_spans.h"

static void set_integer(json_t *object, const char *key, int64_t value)
{
    json_object_set_new(object, key, json_integer(value));
}

static json_t *example_json(const Report *report, const SpanExample *example)
{
    if (!example->thread)
        return json_null();
    return json_pack("{sI sI si so}", "start_ns",
                     (json_int_t)(example->start_ns - report->profile->recording->start_ns),
                     "duration_ns", (json_int_t)example->duration_ns, "tid", example->thread->tid,
                     "thread", json_text(example->thread->name));
}

static json_t *histogram_json(const Distribution *distribution, bool of_arguments)
{
    g_autoptr(GArray) rows = distribution_histogram(distribution, REPORT_HISTOGRAM_ROWS);
    json_t *list = json_array();
    for (guint i = 0; i < rows->len; i++) {
        const Bin *bin = &g_array_index(rows, Bin, i);
        json_t *row = json_object();
        set_integer(row, of_arguments ? "min" : "min_ns", bin->lowest);
        set_integer(row, of_arguments ? "max" : "max_ns", bin->highest);
        set_integer(row, "count", bin->weight);
        if (of_arguments)
            set_integer(row, "mean_ns", llround(bin->measure_sum / (double)bin->weight));
        json_array_append_new(list, row);
    }
    return list;
}

static json_t *argument_json(const SpanSummary *span)
{
    if (!span->arguments.count)
        return json_null();
    json_t *fit = json_null();
    if (span->by_argument.x.squares > 0) {
        Line line = regression_line(&span->by_argument);
        fit = json_pack("{sf sf sf}", "intercept_ns", line.intercept, "slope_ns", line.slope,
                        "r_squared", line.explained);
    }
    return json_pack("{so so}", "fit", fit, "ranges", histogram_json(&span->arguments, true));
}

static json_t *governor_json(const Report *report, const Probe *probe)
{
    if (!probe)
        return json_null();
    return json_pack("{ss sI sI}", "action", governed_name(probe->governed), "time_ns",
                     (json_int_t)(probe->governed_ns - report->profile->recording->start_ns),
                     "sample_period", (json_int_t)probe->sample_period);
}

/* A name whose spans are all open has no durations. */
static void add_durations(json_t *object, const SpanSummary *span)
{
    const struct {
        const char *key;
        int64_t value_ns;
    } figures[] = {
        {"mean_ns", span_summary_mean_ns(span)},
        {"stddev_ns", span_summary_deviation_ns(span)},
        {"min_ns", span->count ? span->durations.bins->lowest : 0},
        {"p50_ns", distribution_percentile(&span->durations, 50)},
        {"p95_ns", distribution_percentile(&span->durations, 95)},
        {"p99_ns", distribution_percentile(&span->durations, 99)},
        {"max_ns", span->longest.duration_ns},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(figures); i++) {
        json_object_set_new(object, figures[i].key,
                            span->count ? json_integer(figures[i].value_ns) : json_null());
    }
}

static json_t *span_json(const Report *report, const SpanSummary *span)
{
    const Probe *probe = span->probe;
    bool is_estimated = span_summary_is_estimated(span);
    json_t *object = json_pack("{so ss so so}", "name", json_text(span->name), "origin",
                               probe_origin_name(probe->origin), "file", json_text(probe->file),
                               "line", probe->line ? json_integer(probe->line) : json_null());
    set_integer(object, "count", span->count);
    set_integer(object, "recorded", span->recorded);
    set_integer(object, "total_ns", span->total_ns);
    set_integer(object, "total_error_ns", span_summary_total_error_ns(span));
    set_integer(object, "self_ns", span->self_ns);
    add_durations(object, span);
    set_integer(object, "overhead_ns", span->overhead_ns);
    json_object_set_new(object, "estimated", json_boolean(is_estimated));
    json_object_set_new(object, "self_estimated",
                        json_boolean(is_estimated || span->is_self_estimated));
    json_object_set_new(object, "recursive", json_boolean(span->is_recursive));
    set_integer(object, "inner_lost", span->inner_lost);
    json_object_set_new(object, "longest", example_json(report, &span->longest));
    json_object_set_new(object, "deadline_ns",
                        span->deadline_ns ? json_integer(span->deadline_ns) : json_null());
    set_integer(object, "late", span->late);
    json_object_set_new(object, "worst_late", example_json(report, &span->latest));
    set_integer(object, "open", span->open);
    json_object_set_new(object, "longest_open", example_json(report, &span->longest_open));
    json_object_set_new(object, "governor", governor_json(report, span->governed));
    json_object_set_new(object, "histogram", histogram_json(&span->durations, false));
    json_object_set_new(object, "argument", argument_json(span));
    return object;
}

void report_add_spans_json(const Report *report, json_t *root)
{
    const SpanStatistics *spans = report->spans;
    if (!spans->recorded)
        return;
    json_t *list = json_array();
    for (guint i = 0; i < report->chosen_spans->len; i++)
        json_array_append_new(list, span_json(report, report->chosen_spans->pdata[i]));
    json_object_set_new(root, "spans", list);
    json_object_set_new(root, "probes",
                        json_pack("{sI sI sf}", "recorded", (json_int_t)spans->recorded,
                                  "overhead_ns", (json_int_t)spans->overhead_ns, "overhead_share",
                                  span_overhead_share(spans, report_window_ns(report))));
}
