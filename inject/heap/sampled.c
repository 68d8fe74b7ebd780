#include "heap/sampled.h"

#include <string.h>

#define BUCKET_BITS 15
#define BUCKET_SLOTS 8      /* one cache line */
#define SATURATED UINT8_MAX /* a counter stays there, and then every block of its is in the set */

uint8_t sampled_filter[SAMPLED_FILTER_SIZE];

static const void *buckets[1 << BUCKET_BITS][BUCKET_SLOTS] __attribute__((aligned(64)));

static bool replace(const void *block, const void *old, const void *new)
{
    const void **bucket =
        buckets[(uintptr_t)block * UINT64_C(0x9e3779b97f4a7c15) >> (64 - BUCKET_BITS)];
    for (int i = 0; i < BUCKET_SLOTS; i++) {
        const void *expected = old;
        if (shared_load(bucket[i]) == old &&
            __atomic_compare_exchange_n(&bucket[i], &expected, new, false, __ATOMIC_RELAXED,
                                        __ATOMIC_RELAXED))
            return true;
    }
    return false;
}

static void count(uint8_t *counter, int change)
{
    uint8_t seen = shared_load(*counter);
    while (seen != SATURATED && !__atomic_compare_exchange_n(counter, &seen, seen + change, true,
                                                             __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
    }
}

/* It may be there already, if it was last freed by a function that the shim does not wrap. */
void sampled_add(const void *block)
{
    uint8_t *counter = sampled_counter(block);
    if (shared_load(*counter) == SATURATED || replace(block, block, block))
        return;
    if (replace(block, NULL, block))
        count(counter, 1);
    else
        shared_store(*counter, SATURATED);
}

void sampled_include_all(void)
{
    memset(sampled_filter, SATURATED, sizeof sampled_filter);
}

bool sampled_remove(const void *block)
{
    uint8_t *counter = sampled_counter(block);
    if (!block || shared_load(*counter) == SATURATED)
        return block;
    if (!replace(block, block, NULL))
        return false;
    count(counter, -1);
    return true;
}
