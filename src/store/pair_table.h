/* Maps a pair of integers to an id, without an allocation per entry. It serves the paths that run
 * for every frame of every stack. A zeroed PairTable is empty. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct {
    uint64_t key;
    uint32_t owner;
    uint32_t id; /* 0 in a free slot */
} PairSlot;

typedef struct {
    PairSlot *slots;
    size_t capacity; /* a power of two */
    size_t count;
} PairTable;

/* Where the pair's id is kept, until the next call. For a new pair it holds 0, and the caller
 * stores an id there. */
uint32_t *pair_table_claim(PairTable *table, uint32_t owner, uint64_t key);

/* Starts to load what a claim of the pair will read. */
void pair_table_prefetch(const PairTable *table, uint32_t owner, uint64_t key);

void pair_table_clear(PairTable *table);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PairTable, pair_table_clear)
