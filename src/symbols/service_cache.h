/* What the symbols worker keeps between requests, within a budget of memory. A request brings all
 * that is needed to answer it, so anything here may be dropped. */
#pragma once

#include "symbols/perf_map.h"
#include "symbols/resolver.h"

typedef struct {
    uint32_t key;
    Resolver *resolver; /* the cache owns these, which are NULL in a new entry */
    PerfMap *perf_map;
} CacheEntry;

/* The entry for `key`, which is the current one until the next call. */
CacheEntry *service_cache_use(uint32_t key);

/* Gives back the current entry's file pages and, if the worker has grown too large, other entries
 * and then the current one's DWARF. */
void service_cache_shrink(void);
