/* Arrays of structs that are ordered by their first member, a uint64_t such as an address. */
#pragma once

#include <glib.h>
#include <stdint.h>

static inline int sorted_compare(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left;
    uint64_t b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

/* Equal elements keep their order. */
static inline void sorted_sort(GArray *array)
{
    g_array_sort(array, sorted_compare);
}

/* How many elements have a key of at most `key`. */
static inline size_t sorted_count_up_to(GArray *array, uint64_t key)
{
    size_t element_bytes = g_array_get_element_size(array);
    size_t low = 0;
    size_t high = array->len;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (sorted_compare(array->data + middle * element_bytes, &key) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* The last element with a key of at most `key`, or NULL. */
static inline void *sorted_floor(GArray *array, uint64_t key)
{
    size_t count = sorted_count_up_to(array, key);
    return count ? array->data + (count - 1) * g_array_get_element_size(array) : NULL;
}
