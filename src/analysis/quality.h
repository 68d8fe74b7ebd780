/* How far a profile can be trusted. Every figure counts samples. */
#pragma once

#include "store/profile.h"

typedef struct {
    int64_t samples;
    int64_t by_end[STACK_END_COUNT + 1]; /* the last is for reasons that this version lacks */
    int64_t truncated;
    int64_t in_kernel; /* by the innermost frame, as are the next two */
    int64_t unnamed;
    const RecordedBinary *most_unnamed; /* NULL if none */
} Quality;

Quality quality_measure(const Profile *profile);
