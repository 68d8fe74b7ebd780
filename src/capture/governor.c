#include "capture/governor.h"

#include <stdlib.h>

#include "base/clock.h"

#define WINDOW_NS (100 * NS_PER_MS)

/* Rarer samples than this say too little to be worth having. */
#define MAX_PERIOD (1 << 20)

bool governor_is_due(double budget, int64_t window_ns, double spent_ns)
{
    return window_ns >= WINDOW_NS || spent_ns > budget * WINDOW_NS;
}

static double cost_at(const ProbeLoad *load, uint32_t period)
{
    if (period == GOVERNOR_OFF)
        return 0;
    double recorded = load->calls / period;
    return recorded * load->cost_ns + (load->calls - recorded) * load->passing_ns;
}

static int compare_costs(const void *left, const void *right)
{
    const ProbeLoad *a = left, *b = right;
    double difference = cost_at(a, a->period) - cost_at(b, b->period);
    return (difference > 0) - (difference < 0);
}

void governor_judge(double budget, int64_t window_ns, ProbeLoad *loads, size_t count)
{
    if (!count)
        return;
    qsort(loads, count, sizeof *loads, compare_costs);
    double left_ns = budget * window_ns;
    for (size_t i = 0; i < count; i++) {
        ProbeLoad *load = &loads[i];
        /* Doubling leaves slack, so that a steady probe is judged once and not again and again. */
        while (load->period != GOVERNOR_OFF && cost_at(load, load->period) > left_ns / (count - i))
            load->period = load->period < MAX_PERIOD ? load->period * 2 : GOVERNOR_OFF;
        left_ns -= cost_at(load, load->period);
    }
}
