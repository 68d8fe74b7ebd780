#include "analysis/event_rates.h"
#include "base/clock.h"
#include "unit.h"

static void add(GArray *counts, const char *name, CountScope scope, double value)
{
    EventCount count = {.generic = name, .scope = scope, .value = value, .is_supported = true};
    g_array_append_val(counts, count);
}

static char *describe(const GArray *counts)
{
    g_autoptr(GArray) rates = event_rates_new(counts, 2 * NS_PER_S);
    GString *text = g_string_new(NULL);
    for (guint i = 0; i < rates->len; i++) {
        const EventRate *rate = &g_array_index(rates, EventRate, i);
        g_string_append_printf(text, " %s=%g", rate->key, rate->value);
    }
    return g_string_free(text, FALSE);
}

TEST(event_rates, ipc_and_miss_rates_come_from_their_own_pairs)
{
    g_autoptr(GArray) counts = g_array_new(FALSE, FALSE, sizeof(EventCount));
    add(counts, "task-clock", SCOPE_ALL, 3000);
    add(counts, "cycles", SCOPE_ALL, 6e9);
    add(counts, "inst_retired", SCOPE_ALL, 9e9);
    add(counts, "branches", SCOPE_ALL, 1000);
    add(counts, "branch-misses", SCOPE_ALL, 25);
    add(counts, "cache-references", SCOPE_ALL, 0);
    add(counts, "cache-misses", SCOPE_ALL, 0);
    add(counts, "l2d_cache_refill", SCOPE_ALL, 10);
    add(counts, "l2d_cache", SCOPE_ALL, 40);
    add(counts, "LLC-load-misses", SCOPE_ALL, 7);
    g_autofree char *text = describe(counts);
    g_assert_cmpstr(text, ==,
                    " cpus_utilised=1.5 ghz=2 ipc=1.5 branch_miss_rate=0.025 cache_miss_rate=nan"
                    " l2_miss_rate=0.25");
}

TEST(event_rates, events_of_different_scopes_make_no_ratio)
{
    g_autoptr(GArray) counts = g_array_new(FALSE, FALSE, sizeof(EventCount));
    add(counts, "cpu-clock", SCOPE_ALL, 1);
    add(counts, "instructions", SCOPE_ALL, 500);
    add(counts, "cycles", SCOPE_USER, 100);
    add(counts, "instructions", SCOPE_USER, 300);
    add(counts, "cycles", SCOPE_KERNEL, 400);
    add(counts, "instructions", SCOPE_KERNEL, 200);
    g_autofree char *text = describe(counts);
    g_assert_cmpstr(text, ==, " ipc=3 ipc_kernel=0.5");
}

TEST(event_count, is_scaled_by_its_own_intervals_share_and_absent_without_a_turn)
{
    RawCount before = {1000, 100, 100};
    EventCount count = {0};
    event_count_estimate(&count, before, (RawCount){1050, 500, 200}, 2);
    g_assert_true(count.value == 400 && count.counted_share == 0.25 && !count.absence);
    event_count_estimate(&count, before, before, 1);
    g_assert_true(count.value == 0 && !count.absence && !event_count_is_scaled(&count));
    event_count_estimate(&count, before, (RawCount){1000, 500, 100}, 1);
    g_assert_true(isnan(count.value) && count.absence);
}
