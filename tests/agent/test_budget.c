#include "../unit.h"
#include "agent/budget.h"

#define MB (INT64_C(1) << 20)

static const AgentSettings settings = {.budget = {0.01, 100 * MB}};

/* Gives how often the rate changed. */
static int run(Budget *budget, int intervals, double fixed_share, double share_per_hz)
{
    int changes = 0;
    for (int i = 0; i < intervals; i++) {
        int before_hz = budget->frequency_hz;
        budget_judge(budget, &settings, (Spending){fixed_share + share_per_hz * before_hz, MB});
        changes += budget->frequency_hz != before_hz;
    }
    return changes;
}

TEST(budget, settles_under_the_limit_without_swinging_and_recovers)
{
    for (int round = 0; round < 200; round++) {
        Budget budget = budget_at(g_test_rand_int_range(1, 1001));
        double fixed_share = g_test_rand_double_range(0, 0.005);
        double share_per_hz = g_test_rand_double_range(0, 0.001);
        run(&budget, 100, fixed_share, share_per_hz);
        g_assert_cmpint(run(&budget, 100, fixed_share, share_per_hz), ==, 0);
        g_assert_cmpfloat(fixed_share + share_per_hz * budget.frequency_hz, <=, 0.01);
        run(&budget, 200, 0.001, 0);
        g_assert_cmpint(budget.frequency_hz, ==, budget.wanted_hz);
    }
}

TEST(budget, a_burst_changes_nothing)
{
    Budget budget = budget_at(99);
    for (int i = 0; i < 10; i++)
        g_assert_cmpint(run(&budget, 2, 0.5, 0) + run(&budget, 1, 0.001, 0), ==, 0);
}

TEST(budget, too_much_memory_lowers_the_rate_but_never_to_nothing)
{
    Budget budget = budget_at(99);
    for (int i = 0; i < 100; i++)
        g_assert_cmpint(budget_judge(&budget, &settings, (Spending){0, 200 * MB}), ==,
                        i % 3 == 2 ? BUDGET_OVER_MEMORY : BUDGET_KEPT);
    g_assert_cmpint(budget.frequency_hz, ==, 1);
}
