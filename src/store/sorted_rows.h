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

/* The result of a comparison that puts the greater first. */
static inline int rows_descending(int64_t left, int64_t right)
{
    return (left < right) - (left > right);
}

/* Stable, and quick for an array whose rows are near their places, as most are: spans come as they
 * end, so each is only behind those inside it. */
void rows_sort(GArray *rows, GCompareFunc compare);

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

/* Reorders an array of int64_t, and gives its lower median; 0 if it is empty. */
int64_t rows_median(GArray *times);
