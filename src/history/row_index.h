/* Finds rows by keys of a few integers, whose hashes alone it keeps. A zeroed one is empty. */
#pragma once

#include "store/pair_table.h"

/* Where the key's number is kept, as pair_table_claim() gives it. Two keys share a place with a
 * chance of one in 2^96. */
static inline uint32_t *row_index_claim(PairTable *table, const int64_t *key, size_t count)
{
    uint64_t first = 0, second = count;
    for (size_t i = 0; i < count; i++) {
        first = (first ^ key[i]) * UINT64_C(0x9e3779b97f4a7c15);
        first ^= first >> 32;
        second = (second + key[i]) * UINT64_C(0xff51afd7ed558ccd);
        second ^= second >> 29;
    }
    return pair_table_claim(table, second >> 32, first);
}

#define ROW_INDEX_CLAIM(table, ...)                                                                \
    row_index_claim(table, (const int64_t[]){__VA_ARGS__},                                         \
                    sizeof((const int64_t[]){__VA_ARGS__}) / sizeof(int64_t))
