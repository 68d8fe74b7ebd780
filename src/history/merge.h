/* Sums consecutive segments into one of a coarser step, a block at a time. */
#pragma once

#include "history/segment.h"
#include "history/upkeep.h"

#define MERGE_DRAFT "merging" /* the result's name until it is whole */

typedef struct {
    int folder_fd;
    Segment *segments;
    size_t segment_count;
    int64_t step_ns;
    /* As upkeep_merge() takes them. */
    MergePause pause;
    void *data;
    GPtrArray *damaged;
} MergeOrder;

/* It leaves the last segments out if the names of the first already take much memory. */
MergeResult merge_segments(const MergeOrder *order);
