/* How often an event happened in a stretch of time. */
#pragma once

#include <math.h>
#include <stdbool.h>
#include <stdint.h>

typedef enum {
    SCOPE_ALL,
    SCOPE_USER,
    SCOPE_KERNEL,
    SCOPE_MACHINE, /* whoever caused it, and not only the target */
} CountScope;

/* The strings are borrowed. */
typedef struct {
    const char *name;
    const char *generic; /* perf's first name for it, if it is one of the kernel's own; or NULL */
    const char *unit;    /* NULL for a plain count */
    CountScope scope;
    double value;         /* in that unit, scaled up to the whole time; NAN if there is none */
    double counted_share; /* of the time: below 1 where events took turns on the PMU */
    const char *absence;  /* why there is no value, as a phrase; otherwise NULL */
} EventCount;

/* What the kernel gives: an event only counts while it is running. */
typedef struct {
    uint64_t value;
    uint64_t enabled_ns;
    uint64_t running_ns;
} RawCount;

/* Sets the value and the share from the difference of two readings. `scale` gives the unit. */
void event_count_estimate(EventCount *count, RawCount before, RawCount after, double scale);
