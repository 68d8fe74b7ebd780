/* Chooses the spans to examine, and tells the late from the on-time. */
#pragma once

#include "analysis/why/evidence.h"
#include "analysis/why/why.h"

/* A span, or the gap before one. */
typedef struct {
    int64_t start_ns;
    int64_t end_ns;
    int64_t late_by_ns;
    uint32_t thread_id;
    uint16_t flags; /* SpanFlags */
    bool is_gap;
} Turn;

/* The spans of one name. */
typedef struct {
    const char *name;
    int64_t total;
    int64_t median_ns;
    int64_t spacing_ns; /* the median from one start to the next; 0 if no thread has two */
    int64_t limit_ns;
    bool has_deadline;
    bool has_longer_limits;
    bool is_partial;                  /* some calls were not timed */
    GArray *on_time[MISS_KIND_COUNT]; /* Turn */
    GArray *late[MISS_KIND_COUNT];
} Turns;

/* A new array that owns its Turns. `others` gets a new list of the names left out, or NULL. */
GArray *turns_select(const Evidence *evidence, const Filter *filter, const WhyOptions *options,
                     char **others, GError **error);
