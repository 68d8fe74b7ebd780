/* The statistics of a recording's spans, with probes of one name merged. It takes one pass, and
 * keeps no span. Names borrow from the recording. */
#pragma once

#include "analysis/distribution.h"
#include "analysis/moments.h"
#include "store/filter.h"

/* One span, as an example. */
typedef struct {
    int64_t start_ns;
    int64_t duration_ns;
    const Thread *thread;
    bool is_summed; /* only its step is known, which starts at `start_ns` */
} SpanExample;

/* Counts and sums are scaled by the spans' weights. Open spans count only where that is said. */
typedef struct {
    const char *name;   /* in any bytes */
    const Probe *probe; /* the first that was met */
    guint probe_count;
    bool is_from_history;

    int64_t count;
    int64_t recorded; /* how many spans that was made from */
    int64_t total_ns;
    int64_t self_ns;
    Moments moments;
    Moments sampling; /* of the durations, each counted weight * (weight - 1) times */
    Distribution durations;
    SpanExample longest;
    int64_t overhead_ns; /* with that of open spans */

    bool is_self_estimated; /* it encloses sampled spans */
    bool is_recursive;      /* it encloses itself, so the total counts some time more than once */
    int64_t inner_lost;     /* recorded spans with SPAN_INNER_LOST */

    Distribution arguments; /* their measure is the duration */
    Regression by_argument;

    int64_t deadline_ns; /* the shortest; 0 if there is none */
    bool has_several_deadlines;
    int64_t with_deadline;
    int64_t late;
    SpanExample latest; /* the one furthest past its deadline */
    int64_t lateness_ns;

    int64_t open; /* not scaled */
    SpanExample longest_open;

    const Probe *governed; /* the probe that the governor curbed most, or NULL */
} SpanSummary;

typedef struct {
    GArray *summaries; /* SpanSummary, by falling total */
    int64_t recorded;
    int64_t overhead_ns;
    const Thread *most_burdened; /* the thread that bore most of that; NULL without spans */
    int64_t most_burden_ns;
    Distributions durations; /* what the summaries borrow */
    Distributions arguments;
} SpanStatistics;

SpanStatistics *span_statistics_new(const Filter *filter, GError **error);
void span_statistics_free(SpanStatistics *statistics);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SpanStatistics, span_statistics_free)

static inline bool span_summary_is_estimated(const SpanSummary *summary)
{
    return summary->count != summary->recorded;
}

/* The standard error that sampling gives the total. It is itself estimated from the sample, so it
 * knows nothing of rare long calls that were all missed. */
int64_t span_summary_total_error_ns(const SpanSummary *summary);

static inline int64_t span_summary_mean_ns(const SpanSummary *summary)
{
    return summary->count ? llround((double)summary->total_ns / (double)summary->count) : 0;
}

static inline int64_t span_summary_deviation_ns(const SpanSummary *summary)
{
    return llround(moments_deviation(&summary->moments));
}
