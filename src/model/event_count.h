/* How often an event happened in a stretch of time. */
#pragma once

#include <math.h>

#include "model/series.h"

typedef enum {
    SCOPE_ALL,
    SCOPE_USER,
    SCOPE_KERNEL,
    SCOPE_MACHINE, /* whoever caused it, and not only the target */
} CountScope;

/* The strings are borrowed. */
typedef struct {
    const char *name;
    const char *generic; /* as in an EventSpec */
    const char *unit;    /* NULL for a plain count */
    CountScope scope;
    double value;         /* in that unit, scaled up to the whole time; NAN if there is none */
    double counted_share; /* of the time: below 1 where events took turns on the PMU */
    const char *absence;  /* why there is no value, as a phrase; otherwise NULL */
    bool is_supported;    /* false if it could not be opened, and so never has a value */
} EventCount;

const char *count_scope_name(CountScope scope); /* "all", "user", "kernel" or "machine" */

/* The kernel's two times differ a little even for an event that has the PMU throughout. */
static inline bool event_count_is_scaled(const EventCount *count)
{
    return count->counted_share > 0 && count->counted_share < 0.9995;
}

/* What the kernel gives: an event only counts while it is running. */
typedef struct {
    uint64_t value;
    uint64_t enabled_ns;
    uint64_t running_ns;
} RawCount;

/* Sets the value and the share from the difference of two readings. `scale` gives the unit. */
void event_count_estimate(EventCount *count, RawCount before, RawCount after, double scale);

/* What a recording holds of its whole target, where there is a PMU. Their subject is the machine,
 * with the label "user" if the kernel's part was not counted. */
enum {
    TARGET_CYCLES,
    TARGET_INSTRUCTIONS,
    TARGET_IPC,
    TARGET_METRIC_COUNT,
};
extern const Metric target_metrics[TARGET_METRIC_COUNT];
