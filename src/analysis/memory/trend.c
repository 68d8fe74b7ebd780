#include "analysis/memory/trend.h"

#include <glib.h>
#include <stdbool.h>

#define LEAST_RISES 5

void trend_add(Trend *trend, int64_t time_ns, int64_t change_bytes)
{
    double share =
        (double)(time_ns - trend->from_ns) / (double)MAX(trend->to_ns - trend->from_ns, 1);
    trend->changes_bytes[(int)CLAMP(share * TREND_PARTS, 0, TREND_PARTS - 1)] += change_bytes;
}

/* A rise is a quarter of the mean or more, so one step with a trickle after it is not steady. */
int64_t trend_steady_growth_bytes(const Trend *trend)
{
    int64_t growth_bytes = 0;
    for (int i = 0; i < TREND_PARTS; i++)
        growth_bytes += trend->changes_bytes[i];
    int rises = 0;
    bool rises_late = false, has_fallen = false;
    for (int i = 0; i < TREND_PARTS; i++) {
        bool is_rise = trend->changes_bytes[i] > growth_bytes / TREND_PARTS / 4;
        rises += is_rise;
        rises_late |= is_rise && i >= TREND_PARTS - 2;
        has_fallen |= trend->changes_bytes[i] < -growth_bytes / 10;
    }
    return growth_bytes > 0 && rises >= LEAST_RISES && rises_late && !has_fallen ? growth_bytes : 0;
}
