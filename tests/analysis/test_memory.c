#include "../store/planted.h"
#include "analysis/memory/summary.h"
#include "analysis/memory/trend.h"
#include "store/profile.h"
#include "unit.h"

#define OWNERS 4
#define STEPS 400

/* The owner is a device, so that each has a pool of its own. */
static void plant(Planted *planted, int step, MemoryAction action, int owner, int64_t bytes)
{
    planted->sink->memory(
        planted->sink,
        &(MemoryChange){
            PLANTED_START_NS + step * NS_PER_MS, action, MEMORY_DEVICE, owner, 1, {0, bytes}, {0}});
}

/* The first quarter of the history is missing, as from a flight recorder. */
TEST(memory, levels_of_a_recording_that_starts_in_the_middle_are_the_true_ones)
{
    g_autoptr(Planted) planted = planted_new();
    int64_t levels[OWNERS] = {0}, peaks[OWNERS] = {0};
    for (int step = -STEPS / 4; step < STEPS; step++) {
        int owner = g_test_rand_int_range(0, OWNERS);
        int64_t change = g_test_rand_int_range((int)-levels[owner], 1000);
        peaks[owner] = step < 0 ? 0 : MAX(peaks[owner], levels[owner] + MAX(change, 0));
        levels[owner] += change;
        if (step >= 0)
            plant(planted, step, change < 0 ? MEMORY_FREED : MEMORY_ALLOCATED, owner, ABS(change));
        for (owner = 0; step == STEPS / 2 && owner < OWNERS; owner++) {
            if (levels[owner])
                plant(planted, step, MEMORY_HELD, owner, levels[owner]);
        }
    }
    planted->now_ns = PLANTED_START_NS + STEPS * NS_PER_MS;
    g_autoptr(Recording) recording = planted_finish(planted);
    g_autoptr(Filter) filter = filter_new(recording, &(FilterText){0}, NULL);
    g_autoptr(MemorySummary) summary = NULL;
    g_assert_true(memory_summarise(filter, 10, &summary, NULL));
    g_assert_cmpint(summary->pools->len, ==, OWNERS);
    for (int owner = 0; owner < OWNERS; owner++) {
        const MemoryPool *pool = summary->pools->pdata[owner];
        g_assert_cmpint(pool->totals.in_use.bytes, ==, levels[owner]);
        g_assert_cmpint(pool->totals.at_peak_bytes, ==, peaks[owner]);
        g_assert_cmpint(((MemoryPlace *)pool->places->pdata[0])->totals.at_peak_bytes, ==,
                        peaks[owner]);
    }
}

/* One source may be ahead of another, so a later commit can end at an earlier time. */
TEST(memory, a_free_follows_its_allocation_whatever_times_their_chunks_reach)
{
    g_autoptr(Planted) planted = planted_new();
    plant(planted, 1, MEMORY_ALLOCATED, 0, 100);
    plant(planted, 9, MEMORY_ALLOCATED, 1, 7);
    planted_commit(planted);
    plant(planted, 2, MEMORY_FREED, 0, 100);
    g_autoptr(Recording) recording = planted_finish(planted);
    g_autoptr(Filter) filter = filter_new(recording, &(FilterText){0}, NULL);
    g_autoptr(Profile) profile = profile_query(filter, PROFILE_HBM_INUSE, NULL);
    g_assert_cmpint(profile->value, ==, 7);
}

TEST(memory, amounts_that_would_overflow_are_damage)
{
    g_autoptr(Planted) planted = planted_new();
    for (int step = 0; step < 10; step++)
        plant(planted, step, MEMORY_ALLOCATED, 0, INT64_C(1) << 60);
    g_autoptr(Recording) recording = planted_finish(planted);
    g_autoptr(Filter) filter = filter_new(recording, &(FilterText){0}, NULL);
    g_autoptr(GError) error = NULL;
    g_assert_null(holdings_load(filter, &error));
    g_assert_nonnull(strstr(error->message, "an allocation is invalid"));
}

TEST(memory, only_steady_growth_is_a_trend)
{
    static const struct {
        Trend trend;
        int64_t growth_bytes;
    } cases[] = {
        {{0, 8, {10, 10, 10, 10, 10, 10, 10, 10}}, 80}, {{0, 8, {0, 0, 12, 9, 0, 14, 8, 11}}, 54},
        {{0, 8, {1000, 1, 1, 1, 1, 1, 1, 1}}, 0},       {{0, 8, {10, 10, 10, 10, 10, 10, 0, 0}}, 0},
        {{0, 8, {10, 10, 10, -25, 10, 10, 10, 10}}, 0}, {{0, 8, {0}}, 0},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        g_assert_cmpint(trend_steady_growth_bytes(&cases[i].trend), ==, cases[i].growth_bytes);
}
