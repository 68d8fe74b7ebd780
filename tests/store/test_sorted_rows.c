#include "store/sorted_rows.h"
#include "unit.h"

TEST(sorted_rows, order_and_median_equal_those_of_a_library_sort)
{
    for (int round = 0; round < 500; round++) {
        g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(int64_t));
        int slope = g_test_rand_int_range(-1, 2), spread = 1 << g_test_rand_int_range(0, 12);
        for (int64_t i = 0, count = g_test_rand_int_range(1, 200); i < count; i++)
            g_array_append_vals(rows, &(int64_t){slope * i + g_test_rand_int_range(0, spread)}, 1);
        g_autoptr(GArray) sorted = g_array_copy(rows);
        g_autoptr(GArray) spare = g_array_copy(rows);
        g_array_sort(sorted, rows_compare_times);
        g_assert_cmpint(rows_median(spare), ==,
                        g_array_index(sorted, int64_t, (rows->len - 1) / 2));
        rows_sort(rows, rows_compare_times);
        g_assert_cmpmem(rows->data, rows->len * sizeof(int64_t), sorted->data,
                        sorted->len * sizeof(int64_t));
    }
}
