#include "store/sorted_rows.h"

#define MOVES_PER_ROW 8 /* past this mean, insertion gives way to a merge sort */

void rows_sort(GArray *rows, GCompareFunc compare)
{
    size_t size = g_array_get_element_size(rows), moves = 0;
    g_autofree char *held = g_malloc(size);
    for (size_t i = 1; i < rows->len; i++) {
        char *row = rows->data + i * size, *place = row;
        for (; place > rows->data && compare(place - size, row) > 0; place -= size)
            moves++;
        if (moves > MOVES_PER_ROW * (size_t)rows->len) {
            g_array_sort(rows, compare);
            return;
        }
        if (place != row) {
            memcpy(held, row, size);
            memmove(place + size, place, row - place);
            memcpy(place, held, size);
        }
    }
}

int64_t rows_median(GArray *times)
{
    int64_t *values = (int64_t *)times->data;
    int64_t low = 0, high = (int64_t)times->len - 1, middle = high / 2;
    while (low < high) {
        int64_t pivot = values[low + g_random_int() % (high - low + 1)], left = low, right = high;
        while (left <= right) {
            while (values[left] < pivot)
                left++;
            while (values[right] > pivot)
                right--;
            if (left <= right) {
                int64_t value = values[left];
                values[left++] = values[right];
                values[right--] = value;
            }
        }
        low = right < middle ? left : low;
        high = middle < left ? right : high;
    }
    return times->len ? values[middle] : 0;
}
