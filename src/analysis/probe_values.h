/* What a recording's counters, branches and cases saw, with probes of one kind and name merged.
 * Names borrow from the recording. */
#pragma once

#include "analysis/moments.h"
#include "store/filter.h"

typedef struct {
    int64_t value;
    int64_t count;
} ValueCount;

typedef struct {
    const char *name; /* in any bytes */
    int64_t count;    /* of readings, or of passes */

    /* A counter's. */
    int64_t lowest;
    int64_t highest;
    int64_t last;
    int64_t last_ns;
    Moments readings;

    GArray *values; /* a branch's or a case's ValueCounts, by falling count */
} ValueSummary;

typedef struct {
    GArray *by_kind[PROBE_KIND_COUNT]; /* ValueSummary, by falling count; that of spans is empty */
} ProbeValues;

ProbeValues *probe_values_new(const Filter *filter, GError **error);
void probe_values_free(ProbeValues *values);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ProbeValues, probe_values_free)

bool probe_values_are_empty(const ProbeValues *values);

/* How often a branch was true. */
int64_t value_summary_taken(const ValueSummary *branch);
