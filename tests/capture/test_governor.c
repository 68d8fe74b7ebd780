#include "capture/governor.h"

#include "base/clock.h"
#include "unit.h"

static const ProbeLoad *find(const ProbeLoad *loads, uint32_t probe)
{
    while (loads->probe != probe)
        loads++;
    return loads;
}

TEST(governor, samples_only_the_probe_that_is_over_its_share)
{
    /* Of a budget of 2 ms, the cheap one takes 0.3 ms, and the other would take 30 ms. */
    ProbeLoad loads[] = {{.probe = 1, .period = 1, .calls = 1e6, .cost_ns = 30},
                         {.probe = 2, .period = 1, .calls = 1e4, .cost_ns = 30}};
    governor_judge(0.02, 100 * NS_PER_MS, loads, 2);
    g_assert_cmpuint(find(loads, 1)->period, ==, 32);
    g_assert_cmpuint(find(loads, 2)->period, ==, 1);
}

TEST(governor, switches_off_a_probe_that_sampling_cannot_make_cheap)
{
    ProbeLoad load = {.period = 1, .calls = 1e4, .cost_ns = 2000, .passing_ns = 1000};
    governor_judge(0.02, 100 * NS_PER_MS, &load, 1);
    g_assert_cmpuint(load.period, ==, GOVERNOR_OFF);
}

TEST(governor, lets_a_short_burst_pass)
{
    g_assert_false(governor_is_due(0.02, NS_PER_MS, NS_PER_MS));
    g_assert_true(governor_is_due(0.02, 3 * NS_PER_MS, 3 * NS_PER_MS));
    g_assert_true(governor_is_due(0.02, NS_PER_S, 0));
}

TEST(governor, keeps_any_mix_within_the_budget_and_then_leaves_it_alone)
{
    for (int round = 0; round < 200; round++) {
        ProbeLoad loads[20];
        uint32_t periods[20];
        size_t count = g_test_rand_int_range(1, 21);
        for (size_t i = 0; i < count; i++)
            loads[i] = (ProbeLoad){i, 1, 1 << g_test_rand_int_range(0, 22), 30, 0};
        governor_judge(0.02, 100 * NS_PER_MS, loads, count);
        double spent_ns = 0;
        for (size_t i = 0; i < count; i++) {
            spent_ns += loads[i].calls / loads[i].period * loads[i].cost_ns;
            periods[loads[i].probe] = loads[i].period;
        }
        g_assert_cmpfloat(spent_ns, <=, 2 * NS_PER_MS);
        governor_judge(0.02, 100 * NS_PER_MS, loads, count);
        for (size_t i = 0; i < count; i++)
            g_assert_cmpuint(loads[i].period, ==, periods[loads[i].probe]);
    }
}
