/* The missed deadlines in a recording that was made from a history, which has no causes for them.
 * It borrows from the recording. */
#pragma once

#include "store/filter.h"

/* One span, or those of one name and thread in a step. */
typedef struct {
    int64_t start_ns;    /* of the span, or of the step */
    int64_t duration_ns; /* of the longest */
    int64_t count;
    bool is_summed;
    const Probe *probe;
    const Thread *thread;
} LateSpans;

/* Gives LateSpans in time order, and in *total how many spans had a deadline. `name` is NULL for
 * all. */
GArray *late_spans_find(const Filter *filter, const char *name, int64_t *total, GError **error);
