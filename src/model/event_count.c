#include "model/event_count.h"

const Metric target_metrics[TARGET_METRIC_COUNT] = {
    [TARGET_CYCLES] = {"target.cycles", "/s", METRIC_RATE, 0},
    [TARGET_INSTRUCTIONS] = {"target.instructions", "/s", METRIC_RATE, 0},
    [TARGET_IPC] = {"target.ipc", "", METRIC_RATIO, 0},
};

const char *count_scope_name(CountScope scope)
{
    return (const char *[]){"all", "user", "kernel", "machine"}[scope];
}

void event_count_estimate(EventCount *count, RawCount before, RawCount after, double scale)
{
    uint64_t enabled_ns = after.enabled_ns - before.enabled_ns;
    uint64_t running_ns = after.running_ns - before.running_ns;
    /* A thread's events are enabled only while it is on a CPU, so one that slept has a true 0. */
    count->counted_share = running_ns < enabled_ns ? (double)running_ns / (double)enabled_ns : 1;
    if (count->counted_share == 0) {
        count->value = NAN;
        count->absence = "not counted: it never had a turn on the PMU";
    } else {
        count->value = (double)(after.value - before.value) / count->counted_share * scale;
    }
}
