/* What each series of counters came to, over a recording or over readings taken live. */
#pragma once

#include "base/units.h"
#include "model/metrics.h"
#include "store/filter.h"

/* A stretch is this many readings in a row. */
#define STRETCH_READINGS 5

typedef struct {
    int64_t start_ns;
    int64_t duration_ns;
    double value;
    double weight;
} SeriesPoint;

/* One series; or, for a series of tasks, its readings of one task. Values are in its unit. */
typedef struct {
    const MetricSeries *series;
    ReadingTask task;
    int64_t count;
    int64_t covered_ns;
    double total; /* of the amounts, which for a rate is how many there were */
    double mean;
    double min; /* these two leave out a reading far shorter than the first, which is noisy */
    double max;
    SeriesPoint worst; /* the stretch with the highest mean; its duration is 0 if there is none */

    double weight;
    int64_t first_duration_ns;
    SeriesPoint recent[STRETCH_READINGS];
} SeriesSummary;

typedef struct {
    int64_t origin_ns;       /* what findings count times from */
    const Recording *summed; /* if set, they give its wall clock instead; borrowed */
    int64_t start_ns;        /* what the readings span; both 0 if there are none */
    int64_t end_ns;
    GPtrArray *all; /* SeriesSummary, in order of first reading */
    GHashTable *by_key;
    GHashTable *by_name;
} SystemSummary;

SystemSummary *system_summary_new(int64_t origin_ns);
void system_summary_free(SystemSummary *summary);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SystemSummary, system_summary_free)

/* Each series' readings come in time order. */
void system_summary_add(SystemSummary *summary, const Reading *readings, size_t count);

/* Of what the filter chooses in its recording. */
SystemSummary *system_summary_read(const Filter *filter, GError **error);

/* All SeriesSummaries of a metric for that kind of subject. The array is new. */
GPtrArray *system_summary_list(const SystemSummary *summary, MetricId metric, SubjectKind kind);

/* These give NULL where nothing was read. The first is of the machine as a whole; the second is of
 * the same instance and task as `peer`; the third is the state of that which held longest. */
const SeriesSummary *system_summary_machine(const SystemSummary *summary, MetricId metric);
const SeriesSummary *system_summary_beside(const SystemSummary *summary, const SeriesSummary *peer,
                                           MetricId metric);
const char *system_summary_state(const SystemSummary *summary, const SeriesSummary *peer,
                                 MetricId metric);

/* As system_summary_beside(), for a metric that has no id. */
const SeriesSummary *system_summary_named(const SystemSummary *summary, const SeriesSummary *peer,
                                          const char *name);

static inline const SeriesPoint *series_summary_last(const SeriesSummary *summary)
{
    return &summary->recent[(summary->count - 1) % STRETCH_READINGS];
}

/* The mean, but of a CPU's number the last reading. NAN for NULL. */
double series_summary_value(const SeriesSummary *summary);

/* NAN for NULL, which every comparison then fails. */
static inline double series_summary_mean(const SeriesSummary *summary)
{
    return summary ? summary->mean : __builtin_nan("");
}

/* "12.5%", "1.20 MB/s", "2.40 GHz"; "-" for NAN. */
UnitsText series_format(const char *unit, double value);
