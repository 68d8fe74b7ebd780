#include "capture/channel/tick_clock.h"

#include "base/clock.h"
#include "unit.h"

TEST(tick_clock, follows_a_slewing_clock_and_never_goes_back)
{
    TickClock clock;
    tick_clock_init(&clock, TICKS_MONOTONIC);
    int64_t previous_ns = 0;
    for (int i = 0; i < 10000; i++) {
        /* Three ticks to a nanosecond, slewed by up to 500 parts in a million. */
        TickAnchor from = clock.latest;
        int64_t length_ns = 10 * NS_PER_MS + g_test_rand_int_range(-5000, 5000);
        tick_clock_add(&clock, (TickAnchor){from.ticks + 30000000, from.time_ns + length_ns});
        for (uint64_t offset = 0; offset <= 30000000; offset += g_test_rand_int_range(1, 9999999)) {
            int64_t time_ns = tick_clock_convert(&clock, from.ticks + offset);
            g_assert_cmpint(ABS(time_ns - from.time_ns - (int64_t)offset * length_ns / 30000000),
                            <=, 1);
            g_assert_cmpint(time_ns, >=, previous_ns);
            previous_ns = time_ns;
        }
    }
    g_assert_cmpint(tick_clock_convert(&clock, UINT64_MAX), ==, clock.latest.time_ns);
    tick_clock_clear(&clock);
}

TEST(tick_clock, puts_real_ticks_between_the_clock_readings_around_them)
{
    TickClock clock;
    tick_clock_init(&clock, tick_source_choose());
    g_usleep(2000);
    int64_t before_ns = clock_now_ns();
    uint64_t ticks = ticks_now(clock.source);
    int64_t after_ns = clock_now_ns();
    g_usleep(2000);
    tick_clock_advance(&clock);
    g_assert_cmpint(tick_clock_convert(&clock, ticks), >, before_ns - 20 * NS_PER_US);
    g_assert_cmpint(tick_clock_convert(&clock, ticks), <, after_ns + 20 * NS_PER_US);
    tick_clock_clear(&clock);
}
