#include "history/reading_sum.h"

#include "unit.h"

#define STEP_NS 1000

typedef struct {
    int64_t lowest, highest, duration_ns, area, end_ns;
} Figures;

static Figures measure(const GArray *readings)
{
    Figures figures = {INT64_MAX, INT64_MIN, 0, 0, 0};
    FOR_EACH_ROW (ReadingRow, row, readings) {
        g_assert_cmpint(row->window.time_ns, ==, figures.end_ns);
        figures.lowest = MIN(figures.lowest, row->amount);
        figures.highest = MAX(figures.highest, row->amount);
        figures.duration_ns += row->window.interval_ns;
        figures.area += row->amount * row->window.interval_ns;
        figures.end_ns = window_end_ns(row->window);
    }
    return figures;
}

TEST(reading_sum, keeps_the_extremes_and_the_mean_of_a_level)
{
    for (int round = 0; round < 500; round++) {
        int spread = round % 2 ? 2 : 1000;
        g_autoptr(GArray) fine = g_array_new(FALSE, FALSE, sizeof(ReadingRow));
        g_autoptr(GArray) coarse = g_array_new(FALSE, FALSE, sizeof(ReadingRow));
        ReadingSum sum = {.kind = METRIC_LEVEL};
        int64_t time_ns = 0;
        for (int left = g_test_rand_int_range(1, 30); left; left--) {
            ReadingRow row = {.window = {time_ns, g_test_rand_int_range(1, STEP_NS)},
                              .amount = g_test_rand_int_range(0, spread) - round % 3};
            time_ns = window_end_ns(row.window);
            g_array_append_val(fine, row);
            reading_sum_add(&sum, &row);
        }
        reading_sum_finish(&sum, coarse);
        Figures before = measure(fine), after = measure(coarse);
        g_assert_cmpuint(coarse->len, <=, 4);
        g_assert_cmpint(after.lowest, ==, before.lowest);
        g_assert_cmpint(after.highest, ==, before.highest);
        g_assert_cmpint(after.duration_ns, ==, before.duration_ns);
        g_assert_cmpint(ABS(after.area - before.area), <=, spread == 2 ? 0 : 1);
    }
}

TEST(reading_sum, leaves_a_gap_out_of_a_rate)
{
    ReadingSum sum = {.kind = METRIC_RATE};
    reading_sum_add(&sum, &(ReadingRow){.window = {0, 10}, .amount = 7});
    reading_sum_add(&sum, &(ReadingRow){.window = {50, 10}, .amount = 5});
    g_autoptr(GArray) readings = g_array_new(FALSE, FALSE, sizeof(ReadingRow));
    reading_sum_finish(&sum, readings);
    g_assert_cmpuint(readings->len, ==, 1);
    g_assert_cmpint(g_array_index(readings, ReadingRow, 0).amount, ==, 12);
    g_assert_cmpint(g_array_index(readings, ReadingRow, 0).window.interval_ns, ==, 20);
}
