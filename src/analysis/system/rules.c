#include "analysis/system/rules.h"

#include "base/clock.h"

/* CPU time comes in ticks of 10 ms, and a level is a single look. */
#define LEAST_COVERED_NS (900 * NS_PER_MS)

bool series_is_telling(const SeriesSummary *series)
{
    return series && series->covered_ns >= LEAST_COVERED_NS;
}

Excess excess_of(const SystemSummary *summary, const SeriesSummary *series, double limit)
{
    Excess excess = {0};
    if (!series_is_telling(series))
        return excess;
    const SeriesPoint *worst = &series->worst;
    if (series->mean > limit) {
        excess.number = series->mean;
    } else if (worst->duration_ns >= LEAST_COVERED_NS && worst->value > limit) {
        excess.number = worst->value;
        g_autofree char *start =
            summary->summed
                ? recording_moment(summary->summed, worst->start_ns)
                : g_strdup_printf("%.1f s", MAX((double)(worst->start_ns - summary->origin_ns), 0) /
                                                NS_PER_S);
        g_snprintf(
            excess.when, sizeof excess.when, " for %s from %s",
            (summary->summed ? units_long_duration : units_duration)(worst->duration_ns).text,
            start);
    } else {
        return excess;
    }
    excess.series = series;
    excess.value = series_format(series->series->metric.unit, excess.number);
    return excess;
}

Excess excess_greatest(const SystemSummary *summary, MetricId metric, SubjectKind kind,
                       double limit)
{
    g_autoptr(GPtrArray) list = system_summary_list(summary, metric, kind);
    Excess greatest = {0};
    for (guint i = 0; i < list->len; i++) {
        Excess excess = excess_of(summary, list->pdata[i], limit);
        if (excess.series && excess.number > greatest.number)
            greatest = excess;
    }
    return greatest;
}

const SeriesSummary *series_highest(const SystemSummary *summary, MetricId metric, SubjectKind kind)
{
    g_autoptr(GPtrArray) list = system_summary_list(summary, metric, kind);
    const SeriesSummary *highest = NULL;
    for (guint i = 0; i < list->len; i++) {
        const SeriesSummary *series = list->pdata[i];
        if (series_is_telling(series) && (!highest || series->mean > highest->mean))
            highest = series;
    }
    return highest;
}
