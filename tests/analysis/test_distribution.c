#include <stdbool.h>

#include "analysis/distribution.h"
#include "store/sorted_rows.h"
#include "unit.h"

#define SERIES 3

static int64_t random_value(int most_bits)
{
    uint64_t bits = (uint64_t)(uint32_t)g_test_rand_int() << 32 | (uint32_t)g_test_rand_int();
    return (int64_t)(bits >> (64 - g_test_rand_int_range(1, most_bits + 1)));
}

/* Fills each series, and its plain copy in which a value is repeated as often as its weight. */
static Distribution *plant(Distributions *all, GArray **plain, int most_bits, bool is_signed)
{
    for (int series = 0; series < SERIES; series++)
        plain[series] = g_array_new(FALSE, FALSE, sizeof(int64_t));
    for (int count = g_test_rand_int_range(SERIES, 600); count--;) {
        int64_t value = random_value(most_bits) * (is_signed && g_test_rand_bit() ? -1 : 1);
        int weight = g_test_rand_bit() ? 1 : g_test_rand_int_range(1, 30);
        distributions_add(all, count % SERIES, value, weight, 2);
        while (weight--)
            g_array_append_val(plain[count % SERIES], value);
    }
    for (int series = 0; series < SERIES; series++)
        g_array_sort(plain[series], rows_compare_times);
    return distributions_finish(all, SERIES);
}

TEST(distribution, weighted_percentiles_are_within_the_stated_error_of_a_sorted_list)
{
    for (int round = 0; round < 120; round++) {
        g_auto(Distributions) all = {0};
        GArray *plain[SERIES];
        g_autofree Distribution *each = plant(&all, plain, round % 63 + 1, false);
        for (int series = 0; series < SERIES; series++) {
            g_autoptr(GArray) sorted = plain[series];
            guint rank = 0;
            for (int percent = 1; percent <= 100; percent++) {
                while (100 * (rank + 1) < percent * sorted->len)
                    rank++;
                int64_t truth = g_array_index(sorted, int64_t, rank);
                int64_t found = distribution_percentile(&each[series], percent);
                g_assert_cmpint(found, >=, truth);
                g_assert_cmpint(found - truth, <=, truth / DISTRIBUTION_PRECISION);
                g_assert_nonnull(
                    bsearch(&found, sorted->data, sorted->len, sizeof found, rows_compare_times));
            }
        }
    }
}

TEST(distribution, each_histogram_row_counts_exactly_the_values_in_its_range)
{
    for (int round = 0; round < 120; round++) {
        g_auto(Distributions) all = {0};
        GArray *plain[SERIES];
        g_autofree Distribution *each = plant(&all, plain, round % 63 + 1, true);
        for (int series = 0; series < SERIES; series++) {
            g_autoptr(GArray) sorted = plain[series];
            guint limit = g_test_rand_int_range(2, 20), next = 0;
            g_autoptr(GArray) rows = distribution_histogram(&each[series], limit);
            g_assert_cmpuint(rows->len, <=, limit);
            for (guint i = 0; i < rows->len; i++) {
                const Bin *row = &g_array_index(rows, Bin, i);
                g_assert_cmpint(row->lowest, ==, g_array_index(sorted, int64_t, next));
                next += row->weight;
                g_assert_cmpint(row->highest, ==, g_array_index(sorted, int64_t, next - 1));
                g_assert_true(i == 0 || row[-1].highest < row->lowest);
                g_assert_cmpfloat(row->measure_sum, ==, 2.0 * (double)row->weight);
            }
            g_assert_cmpuint(next, ==, sorted->len);
        }
    }
}

TEST(distribution, takes_the_extremes_of_values_and_weights)
{
    g_auto(Distributions) all = {0};
    distributions_add(&all, 0, INT64_MIN, INT64_MAX / 2, 0);
    distributions_add(&all, 0, INT64_MAX, INT64_MAX / 2, 0);
    g_autofree Distribution *each = distributions_finish(&all, 2);
    g_assert_cmpint(distribution_percentile(&each[0], 50), ==, INT64_MIN);
    g_assert_cmpint(distribution_percentile(&each[0], 51), ==, INT64_MAX);
    g_assert_cmpint(distribution_percentile(&each[1], 50), ==, 0);
}
