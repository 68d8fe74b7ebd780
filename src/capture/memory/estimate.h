/* What a sampled block stands for. */
#pragma once

#include <math.h>

#include "model/memory.h"

/* A block that is chosen with this probability stands for its inverse. Counts are rounded at
 * random, so that their sum is unbiased too. */
static inline MemoryAmount memory_estimate(uint64_t size_bytes, double probability)
{
    int64_t size = (int64_t)MIN(size_bytes, UINT64_C(1) << 50);
    if (probability >= 1 || size == 0)
        return (MemoryAmount){1, size};
    return (MemoryAmount){(int64_t)(1 / probability + g_random_double()),
                          llround((double)size / probability)};
}
