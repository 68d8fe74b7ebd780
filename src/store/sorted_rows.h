/* Orders and searches arrays whose rows hold a time, as an int64_t. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* For rows that begin with their time. */
static inline int rows_compare_times(const void *a, const void *b)
{
    int64_t left = *(const int64_t *)a, right = *(const int64_t *)b;
    return (left > right) - (left < right);
}

/* Quick for an array that is in order already, as most are. */
static inline void rows_sort(GArray *rows, GCompareFunc compare)
{
    size_t size = g_array_get_element_size(rows);
    for (size_t i = 1; i < rows->len; i++) {
        if (compare(rows->data + (i - 1) * size, rows->data + i * size) > 0) {
            g_array_sort(rows, compare);
            return;
        }
    }
}

/* The position of the first row whose time at `offset` is past `time_ns`. */
static inline guint rows_first_after(GArray *rows, size_t offset, int64_t time_ns)
{
    size_t size = g_array_get_element_size(rows);
    guint low = 0, high = rows->len;
    while (low < high) {
        guint middle = low + (high - low) / 2;
        if (*(const int64_t *)(rows->data + middle * size + offset) > time_ns)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

/* Sorts an array of int64_t, and gives its median; 0 if it is empty. */
static inline int64_t rows_median(GArray *times)
{
    rows_sort(times, rows_compare_times);
    return times->len ? g_array_index(times, int64_t, (times->len - 1) / 2) : 0;
}
