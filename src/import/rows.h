/* For logs that have a row of counters for each interval: gives the rows their times, and holds a
 * row's readings back until all of it has been read. */
#pragma once

#include "import/importer.h"

/* Finds the date in a line, as seconds of the wall clock; 0 if it has none. */
typedef int64_t (*DateFinder)(const char *line);

typedef struct {
    Import *import;
    int64_t interval_ns;
    int64_t first_date;
    GArray *readings;         /* of the current row */
    bool has_too_many_series; /* so a reading was left out */
} Rows;

/* The interval is the user's, or else what the first dates show, or else a second. */
Rows rows_begin(Import *import, DateFinder find_date);
void rows_clear(Rows *rows);

/* `value` is in the metric's stored unit: for a rate, per second; for a ratio, in percent.
 * `instance` is NULL for the machine. */
void rows_add(Rows *rows, MetricId metric, SubjectKind kind, const char *instance, int64_t value);

/* Gives the row to the sink, timed by the date that its line had. */
void rows_end_row(Rows *rows, int64_t date);

/* From the six groups of a date in local time; 0 if there is no such date. */
int64_t rows_local_date(const char *year, const char *month, const char *day, char *const *time);
