/* Weighted distributions of integers, for percentiles and histograms. Values share a bin when they
 * agree in sign, magnitude and their first nine bits, so memory follows the values' spread and not
 * their number. One Distributions holds many series, which keeps a small series small. */
#pragma once

#include "store/pair_table.h"

/* A percentile is a value that occurred. It is never below the true one, and is above it by less
 * than one part in this many. */
#define DISTRIBUTION_PRECISION 256

typedef struct {
    uint32_t series;
    int32_t index; /* rises with the values */
    int64_t lowest;
    int64_t highest;
    int64_t weight;
    double measure_sum; /* of a second quantity that came with each value, times its weight */
} Bin;

/* One series. It borrows from its Distributions. */
typedef struct {
    const Bin *bins; /* in rising order */
    size_t count;
    int64_t weight;
} Distribution;

/* A zeroed one is empty. */
typedef struct {
    PairTable positions;
    GArray *bins;
} Distributions;

/* The caller sees to it that a series' weights are positive, and that their sum fits. */
void distributions_add(Distributions *all, uint32_t series, int64_t value, int64_t weight,
                       double measure);

/* Ends the adding. Returns a new array with the Distribution of each series below the count. */
Distribution *distributions_finish(Distributions *all, uint32_t series_count);

void distributions_clear(Distributions *all);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Distributions, distributions_clear)

/* The least value with `percent` of the weight at or below it; 0 for an empty distribution. */
int64_t distribution_percentile(const Distribution *distribution, int percent);

/* A new array of at most `limit` Bins, which must be 2 or more. They are equally wide on a
 * logarithmic scale, as narrow as the limit allows, and none is empty. */
GArray *distribution_histogram(const Distribution *distribution, size_t limit);
