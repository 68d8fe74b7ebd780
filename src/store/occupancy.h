/* Which element each thread was inside, moment by moment: the innermost, so never one that was only
 * waiting for its call downstream to return. */
#pragma once

#include "store/pipeline.h"

typedef struct {
    int64_t start_ns;
    int64_t end_ns;
    const Element *element;
    bool is_chosen;  /* the call, as in a PipelineEvent */
    bool is_clocked; /* the call waited for the clock, for `wait_ns` */
    int64_t wait_ns; /* the call's, counted from this stay's start; the rest is the element's own */
} Stay;

/* A new array with, by position in recording->threads, an array of Stay in time order. */
GPtrArray *occupancy_load(const Filter *filter, GError **error);

/* The position of the first stay that ends after a time. */
guint occupancy_seek(GArray *stays, int64_t time_ns);
