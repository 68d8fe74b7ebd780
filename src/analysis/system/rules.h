/* What the rules share. Private to this folder. */
#pragma once

#include "analysis/system/findings.h"

/* A series that stood above a limit. */
typedef struct {
    const SeriesSummary *series; /* NULL if none did */
    UnitsText value;
    double number;
    char when[80]; /* "" if on the whole; otherwise " for 5.00 s from 12.0 s" */
} Excess;

/* False for NULL, and for too short a time to judge by. */
bool series_is_telling(const SeriesSummary *series);

/* Judges the mean, and then the worst stretch. */
Excess excess_of(const SystemSummary *summary, const SeriesSummary *series, double limit);

/* The greatest excess among a metric's series. */
Excess excess_greatest(const SystemSummary *summary, MetricId metric, SubjectKind kind,
                       double limit);

/* The telling series with the highest mean, or NULL. */
const SeriesSummary *series_highest(const SystemSummary *summary, MetricId metric,
                                    SubjectKind kind);

void findings_add_gpus(GArray *findings, const SystemSummary *summary);
