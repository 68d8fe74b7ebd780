/* Everything that a report says, whatever it is rendered as. */
#pragma once

#include "analysis/events.h"
#include "analysis/findings.h"
#include "analysis/hotspots.h"
#include "analysis/memory/launches.h"
#include "analysis/memory/summary.h"
#include "analysis/off_cpu.h"
#include "analysis/pipeline/pipeline.h"
#include "analysis/probe_values.h"
#include "analysis/span_statistics.h"
#include "analysis/system/summary.h"
#include "analysis/system_calls.h"
#include "analysis/tasks.h"
#include "analysis/thread_summary.h"
#include "store/coverage.h"

typedef struct {
    const Profile *profile; /* borrowed */
    Quality quality;
    GPtrArray *warnings; /* borrowed strings, in any bytes */
    GArray *findings;    /* Finding */
    CallTree *tree;
    int64_t total;     /* what shares are of */
    GArray *functions; /* HotFunction */
    GArray *paths;     /* HotPath */
    GArray *processes; /* TaskShare */
    GArray *threads;   /* TaskShare */
    SpanStatistics *spans;
    GPtrArray *chosen_spans; /* those SpanSummaries that are to be shown: at first, all */
    ProbeValues *values;
    EventSummary *events;
    bool has_event_keys; /* they are grouped as was asked, and not by place */
    SystemSummary *system;
    Pipelines *pipelines;
    OffCpu *off_cpu;                 /* NULL without --off-cpu */
    ScheduleSummary *schedule;       /* NULL without --sched */
    SystemCallSummary *system_calls; /* NULL without --syscalls */
    MemorySummary *memory;           /* NULL without --heap or --gpu */
    Launches *launches;              /* NULL without --gpu */
} Report;

Report *report_new(const Profile *profile, guint path_limit, GError **error);
void report_free(Report *report);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Report, report_free)

/* Shows only spans that have one of these names, or match one as a glob. */
bool report_choose_spans(Report *report, char *const *globs, GError **error);

/* Groups the events' samples by these keys, which are parted by commas (see events.h). */
bool report_group_events(Report *report, const char *keys, GError **error);

static inline bool report_has_events(const Report *report)
{
    return report->profile->recording->events->len > 0;
}

static inline bool report_has_probes(const Report *report)
{
    return report->spans->recorded || !probe_values_are_empty(report->values);
}

static inline bool report_has_pipelines(const Report *report)
{
    return report->pipelines->verdicts->len || report->pipelines->queues->len;
}

/* As an imported log has, or a recording made with --no-cpu. */
static inline bool report_has_only_counters(const Report *report)
{
    const Recording *recording = report->profile->recording;
    return recording->series->len && !recording->stacks->len && !recording->probes->len &&
           (!recording_property(recording, "frequency_hz") || recording_is_summed(recording));
}

/* Without any gaps. */
static inline int64_t report_window_ns(const Report *report)
{
    const Profile *profile = report->profile;
    return recording_covered_ns(profile->recording, profile->from_ns, profile->to_ns);
}

/* From 0 to 1. */
static inline double report_share(int64_t part, int64_t whole)
{
    return whole ? (double)part / (double)whole : 0;
}
