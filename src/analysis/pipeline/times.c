#include "analysis/pipeline/times.h"

void times_add(TimesSet *set, Times *times, int64_t total_ns, int64_t count)
{
    if (!times->count) {
        set->members = set->members ? set->members : g_ptr_array_new();
        times->series = set->members->len;
        g_ptr_array_add(set->members, times);
    }
    times->count += count;
    moments_add(&times->moments, (double)total_ns / (double)count, (double)count);
    distributions_add(&set->distributions, times->series, total_ns / count, count, 0);
}

void times_finish(TimesSet *set)
{
    if (!set->members)
        return;
    g_autofree Distribution *all = distributions_finish(&set->distributions, set->members->len);
    for (guint i = 0; i < set->members->len; i++) {
        Times *times = set->members->pdata[i];
        times->min_ns = all[i].bins[0].lowest;
        times->mean_ns = whole(times->moments.mean);
        times->deviation_ns = whole(moments_deviation(&times->moments));
        times->p50_ns = distribution_percentile(&all[i], 50);
        times->p95_ns = distribution_percentile(&all[i], 95);
        times->p99_ns = distribution_percentile(&all[i], 99);
        times->max_ns = all[i].bins[all[i].count - 1].highest;
    }
    distributions_clear(&set->distributions);
    g_clear_pointer(&set->members, g_ptr_array_unref);
}
