/* The view of the system's counters. */
#include "store/readings.h"
#include "store/sql_tables.h"

#define ROW "s.monotonic_ns, s.duration_ns, s.series_id, s.thread_id, s.amount, s.base"
#define ROW_COLUMNS 6

/* The argument is the recording's start. */
#define VIEW                                                                                       \
    "CREATE TEMP VIEW readings AS SELECT s.monotonic_ns - (%lld) AS time_ns, s.duration_ns,"       \
    "  series_text(s.series_id, 0) AS name, reading_value(" ROW ") AS value,"                      \
    "  series_text(s.series_id, 1) AS unit, series_text(s.series_id, 2) AS subject,"               \
    "  series_text(s.series_id, 3) AS instance, series_text(s.series_id, 4) AS label,"             \
    "  series_cpu(s.series_id) AS cpu, p.pid, p.name AS process,"                                  \
    "  CASE series_text(s.series_id, 2) WHEN 'thread' THEN t.tid END AS tid,"                      \
    "  CASE series_text(s.series_id, 2) WHEN 'thread' THEN t.name END AS thread,"                  \
    "  series_text(s.series_id, 5) AS kind, s.amount, nullif(s.base, 0) AS base, s.series_id,"     \
    "  t.process_id, t.id AS thread_id"                                                            \
    " FROM stored_readings s LEFT JOIN main.threads t ON t.id = s.thread_id"                       \
    "  LEFT JOIN main.processes p ON p.id = t.process_id"                                          \
    " WHERE reading_value(" ROW ") IS NOT NULL"

static const MetricSeries *find_series(sqlite3_context *context, sqlite3_value *id)
{
    const GPtrArray *all = ((const Filter *)sqlite3_user_data(context))->recording->series;
    uint64_t position = (uint64_t)sqlite3_value_int64(id) - 1;
    return position < all->len ? all->pdata[position] : NULL;
}

static void series_text(sqlite3_context *context, int argc G_GNUC_UNUSED, sqlite3_value **argv)
{
    const MetricSeries *series = find_series(context, argv[0]);
    if (!series)
        return;
    const char *texts[] = {
        series->metric.name,      series->metric.unit,   subject_kind_name(series->subject.kind),
        series->subject.instance, series->subject.label, metric_kind_name(series->metric.kind)};
    uint64_t which = sqlite3_value_int64(argv[1]);
    if (which < G_N_ELEMENTS(texts) && *texts[which])
        sqlite3_result_text(context, texts[which], -1, SQLITE_STATIC);
}

static void series_cpu(sqlite3_context *context, int argc G_GNUC_UNUSED, sqlite3_value **argv)
{
    const MetricSeries *series = find_series(context, argv[0]);
    if (series && series->cpu >= 0)
        sqlite3_result_int(context, series->cpu);
}

/* NULL for a row that the filter leaves out. */
static void value_of_row(sqlite3_context *context, int argc G_GNUC_UNUSED, sqlite3_value **argv)
{
    int64_t row[ROW_COLUMNS];
    for (size_t i = 0; i < ROW_COLUMNS; i++)
        row[i] = sqlite3_value_int64(argv[i]);
    Reading reading;
    ReadingChoice choice = readings_choose(sqlite3_user_data(context), row, &reading);
    if (choice == READING_CHOSEN)
        sqlite3_result_double(context, reading_value(&reading));
    else if (choice == READING_INVALID)
        sqlite3_result_error(context, "the recording is damaged: a counter's reading is invalid",
                             -1);
}

bool sql_add_readings_view(sqlite3 *database, const Filter *filter)
{
    int flags = SQLITE_UTF8 | SQLITE_DETERMINISTIC;
    void *data = (void *)filter;
    sqlite3_create_function(database, "series_text", 2, flags, data, series_text, NULL, NULL);
    sqlite3_create_function(database, "series_cpu", 1, flags, data, series_cpu, NULL, NULL);
    sqlite3_create_function(database, "reading_value", ROW_COLUMNS, flags, data, value_of_row, NULL,
                            NULL);
    g_autofree char *view = g_strdup_printf(VIEW, (long long)filter->recording->start_ns);
    g_autofree char *redirected = schema_redirect(database, view);
    return database_execute(database, redirected);
}
