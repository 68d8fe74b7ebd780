#include "analysis/span_findings.h"

#include "base/units.h"

/* The governor's default budget is 2%, so a governed recording stays clear of this. */
#define OVERHEAD_SHARE 0.05

double span_overhead_share(const SpanStatistics *spans, int64_t window_ns)
{
    return window_ns > 0 ? fmin(1, (double)spans->most_burden_ns / (double)window_ns) : 0;
}

static void check_deadlines(GArray *findings, const GArray *summaries)
{
    const SpanSummary *most = NULL;
    guint names = 0;
    for (guint i = 0; i < summaries->len; i++) {
        const SpanSummary *summary = &g_array_index(summaries, SpanSummary, i);
        names += summary->late > 0;
        if (summary->late > (most ? most->late : 0))
            most = summary;
    }
    if (!most)
        return;
    findings_add(findings, "late-spans",
                 "%.200s missed its deadline %s%s time%s in %s, by up to %s%s. "
                 "%s",
                 most->name, span_summary_is_estimated(most) ? "about " : "",
                 units_count(most->late).text, most->late == 1 ? "" : "s",
                 units_count(most->with_deadline).text, units_duration(most->lateness_ns).text,
                 names > 1 ? ", and other spans were late too" : "",
                 most->is_from_history
                     ? "'sonde why' lists the times."
                     : "'sonde why' names the causes, best from a recording made with --sched.");
}

static void check_governor(GArray *findings, const GArray *summaries)
{
    guint count = 0;
    for (guint i = 0; i < summaries->len; i++)
        count += g_array_index(summaries, SpanSummary, i).governed != NULL;
    if (count) {
        findings_add(findings, "governed-probes",
                     "The governor curbed %s probe%s that cost too much, so not every call was "
                     "timed. For exact figures time a caller instead, or raise --budget.",
                     units_count(count).text, count == 1 ? "" : "s");
    }
}

static void check_overhead(GArray *findings, const SpanStatistics *spans, int64_t window_ns)
{
    double share = span_overhead_share(spans, window_ns);
    if (share < OVERHEAD_SHARE)
        return;
    const SpanSummary *all = (const SpanSummary *)spans->summaries->data, *dearest = all;
    for (guint i = 1; i < spans->summaries->len; i++) {
        if (all[i].overhead_ns > dearest->overhead_ns)
            dearest = &all[i];
    }
    bool is_unbudgeted = dearest->probe->origin == ORIGIN_MANUAL && !dearest->governed;
    findings_add(findings, "probe-overhead",
                 "Probes took about %.0f%% of a thread's time, which lengthens the spans around "
                 "them. The dearest is %.200s. %s",
                 100 * share, dearest->name,
                 is_unbudgeted ? "Sample it, remove it, or record with --budget 2."
                               : "Time its caller instead, or lower --budget.");
}

void findings_add_spans(GArray *findings, const SpanStatistics *spans, int64_t window_ns)
{
    check_deadlines(findings, spans->summaries);
    check_governor(findings, spans->summaries);
    check_overhead(findings, spans, window_ns);
}
