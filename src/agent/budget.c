#include "agent/budget.h"

#define INTERVALS_TO_LOWER 3
#define INTERVALS_TO_RAISE 6
#define AIM 0.8 /* of the budget */

static void lower(Budget *budget, double factor)
{
    budget->frequency_hz = MAX((int)(budget->frequency_hz * CLAMP(factor, 0.1, 0.75)), 1);
    budget->over_count = 0;
}

BudgetChange budget_judge(Budget *budget, const AgentSettings *settings, Spending spending)
{
    double limit = settings->budget.cpu_share;
    int64_t limit_bytes = settings->budget.memory_bytes;
    bool lacks_cpu = limit > 0 && spending.cpu_share > limit;
    bool lacks_memory = limit_bytes && spending.resident_bytes > limit_bytes;
    if (lacks_cpu || lacks_memory) {
        budget->under_count = 0;
        budget->least_share = budget->over_count++ ? MIN(budget->least_share, spending.cpu_share)
                                                   : spending.cpu_share;
        if (budget->over_count < INTERVALS_TO_LOWER)
            return BUDGET_KEPT;
        lower(budget, lacks_memory ? 0.5 : AIM * limit / budget->least_share);
        return lacks_memory ? BUDGET_OVER_MEMORY : BUDGET_OVER_CPU;
    }

    /* Cost grows at most as the rate does, so this cannot swing back over the limit. */
    int higher_hz = MIN(budget->frequency_hz * 3 / 2 + 1, budget->wanted_hz);
    bool has_room = higher_hz > budget->frequency_hz &&
                    (limit <= 0 || spending.cpu_share * higher_hz / budget->frequency_hz < limit) &&
                    (!limit_bytes || (double)spending.resident_bytes < AIM * (double)limit_bytes);
    budget->over_count = 0;
    budget->under_count = has_room ? budget->under_count + 1 : 0;
    if (budget->under_count < INTERVALS_TO_RAISE)
        return BUDGET_KEPT;
    budget->under_count = 0;
    budget->frequency_hz = higher_hz;
    return BUDGET_RELAXED;
}
