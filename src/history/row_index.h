/* Finds rows in a PairTable by keys of a few integers, whose hashes alone it keeps. Two keys share
 * a place with a chance of one in 2^96. */
#pragma once

#include "store/pair_table.h"

typedef struct {
    uint32_t owner;
    uint64_t key;
} RowHash;

static inline RowHash row_hash(const int64_t *key, size_t count)
{
    uint64_t first = 0, second = count;
    for (size_t i = 0; i < count; i++) {
        first = (first ^ key[i]) * UINT64_C(0x9e3779b97f4a7c15);
        first ^= first >> 32;
        second = (second + key[i]) * UINT64_C(0xff51afd7ed558ccd);
        second ^= second >> 29;
    }
    return (RowHash){second >> 32, first};
}

/* As pair_table_claim(). */
static inline uint32_t *row_index_claim(PairTable *table, RowHash hash)
{
    return pair_table_claim(table, hash.owner, hash.key);
}

#define ROW_HASH(...)                                                                              \
    row_hash((const int64_t[]){__VA_ARGS__},                                                       \
             sizeof((const int64_t[]){__VA_ARGS__}) / sizeof(int64_t))
#define ROW_INDEX_CLAIM(table, ...) row_index_claim(table, ROW_HASH(__VA_ARGS__))
