/* The set of sampled blocks, by which free() knows what to tell the recorder. It takes no lock and
 * has a fixed size. Where it overflows it claims more blocks than it was given, never fewer, and
 * the recorder ignores the frees that it does not know. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "wire/channel.h"

#pragma GCC visibility push(hidden)

/* A byte for every kilobyte of a 256 MB window, which counts the sampled blocks that start there.
 * Neighbours share a byte, so the filter takes a thousandth of the cache that the heap does. */
#define SAMPLED_FILTER_SIZE (1 << 18)
extern uint8_t sampled_filter[SAMPLED_FILTER_SIZE];

static inline uint8_t *sampled_counter(const void *block)
{
    return &sampled_filter[(uintptr_t)block / 1024 % SAMPLED_FILTER_SIZE];
}

/* The fast path: false for a block that is certainly not in the set. */
static inline bool sampled_may_include(const void *block)
{
    return __builtin_expect(shared_load(*sampled_counter(block)), 0);
}

void sampled_add(const void *block);
void sampled_include_all(void);

/* True if it was in the set. */
bool sampled_remove(const void *block);

#pragma GCC visibility pop
