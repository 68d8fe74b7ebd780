/* What `sonde stat` has to say of a stretch of time, and the ways in which it is written. */
#pragma once

#include "analysis/event_rates.h"
#include "analysis/system/findings.h"
#include "cli/page.h"

/* What the kernel charged to a launched command and the children that it waited for. */
typedef struct {
    int exit_status;
    int64_t user_ns;
    int64_t system_ns;
    int64_t voluntary_switches;
    int64_t involuntary_switches;
} CommandUsage;

/* All of it is borrowed. */
typedef struct {
    const char *subject; /* "xz -k big.file", "process 4211" */
    int64_t start_ns;    /* from the start of the run */
    int64_t duration_ns;
    int64_t realtime_ns;  /* the wall clock at its end */
    const GArray *counts; /* EventCount */
    const GArray *rates;  /* EventRate */
    const SystemSummary *system;
    /* These two are only for the whole run, and otherwise NULL. */
    const GArray *findings;
    const CommandUsage *usage; /* NULL unless a command was counted, and has exited */
} StatResult;

/* Beside the SubjectKinds: the machine's series of memory and swap. */
#define STAT_MEMORY SUBJECT_KIND_COUNT

typedef struct {
    Page page;
    unsigned subjects;   /* a bit for each SubjectKind that is to be shown */
    int64_t interval_ns; /* 0 for only the whole run */
    guint lines_written; /* or, of text, since the last heading */
} StatOutput;

static inline bool stat_shows(const StatOutput *output, SubjectKind kind)
{
    return output->subjects >> kind & 1;
}

/* Each is called for every interval, if there are any, and then for the whole run. */
typedef void (*StatWriter)(StatOutput *output, const StatResult *result);
void stat_write_text(StatOutput *output, const StatResult *result);
void stat_write_json(StatOutput *output, const StatResult *result);
void stat_write_csv(StatOutput *output, const StatResult *result);
void stat_write_influx(StatOutput *output, const StatResult *result);

/* A new array of those SeriesSummaries that are to be shown. */
GPtrArray *stat_list_series(const StatOutput *output, const SystemSummary *system);

/* The wall clock in RFC 3339, to the millisecond: a new string. */
char *stat_wall_time(const StatResult *result);
