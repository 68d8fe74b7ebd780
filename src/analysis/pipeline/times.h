/* The statistics that every time of a pipeline comes with. */
#pragma once

#include "analysis/distribution.h"
#include "analysis/moments.h"

/* A zeroed one is empty. All but the count are set by times_finish(). */
typedef struct {
    int64_t count;
    int64_t min_ns;
    int64_t mean_ns;
    int64_t deviation_ns;
    int64_t p50_ns;
    int64_t p95_ns;
    int64_t p99_ns;
    int64_t max_ns;
    Moments moments;
    uint32_t series;
} Times;

/* Holds the distributions of many Times while they are added to. A zeroed one is empty. */
typedef struct {
    Distributions distributions;
    GPtrArray *members;
} TimesSet;

/* Adds `count` values that took `total_ns` together. The Times must not move from here on. */
void times_add(TimesSet *set, Times *times, int64_t total_ns, int64_t count);

/* Completes each Times, and empties the set. */
void times_finish(TimesSet *set);

/* Sums are kept as doubles, which cannot overflow. */
static inline int64_t whole(double sum)
{
    return (int64_t)fmin(fmax(round(sum), 0), 0x1p62);
}
