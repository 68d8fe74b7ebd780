#include "formats/csv.h"

#include <inttypes.h>

#include "analysis/span_statistics.h"
#include "base/error.h"
#include "base/text.h"
#include "formats/csv_pipeline.h"
#include "formats/format.h"

/* A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first. */
void csv_put_text(FILE *stream, const char *bytes)
{
    g_autofree char *text = text_printable(bytes);
    bool is_formula = strspn(text + strspn(text, " "), "=+-@") > 0;
    bool is_quoted = strpbrk(text, "\",;") != NULL;
    fprintf(stream, "%s%s", is_quoted ? "\"" : "", is_formula ? "'" : "");
    for (const char *at = text; *at; at++) {
        if (*at == '"')
            fputc('"', stream);
        fputc(*at, stream);
    }
    fputs(is_quoted ? "\"" : "", stream);
}

bool csv_write_query(SqlQuery *query, FILE *stream, GError **error)
{
    int count = sql_query_column_count(query);
    for (int i = 0; i < count; i++) {
        csv_put_text(stream, sql_query_column_name(query, i));
        fputc(i + 1 < count ? ',' : '\n', stream);
    }
    const SqlValue *row;
    while (sql_query_next(query, &row, error)) {
        if (!row || ferror(stream))
            return true;
        for (int i = 0; i < count; i++) {
            if (row[i].type == SQL_TEXT)
                csv_put_text(stream, row[i].text);
            else if (row[i].text)
                fputs(row[i].text, stream);
            fputc(i + 1 < count ? ',' : '\n', stream);
        }
    }
    return false;
}

static void put_summary(FILE *stream, const SpanSummary *span)
{
    const int64_t sums[] = {span->count, span->total_ns, span->self_ns};
    const int64_t durations[] = {span_summary_mean_ns(span),
                                 span_summary_deviation_ns(span),
                                 distribution_percentile(&span->durations, 50),
                                 distribution_percentile(&span->durations, 95),
                                 distribution_percentile(&span->durations, 99),
                                 span->longest.duration_ns};
    csv_put_text(stream, span->name);
    for (size_t i = 0; i < G_N_ELEMENTS(sums); i++)
        fprintf(stream, ",%" PRId64, sums[i]);
    for (size_t i = 0; i < G_N_ELEMENTS(durations); i++) {
        fputc(',', stream);
        if (span->count)
            fprintf(stream, "%" PRId64, durations[i]);
    }
    fprintf(stream, ",%" PRId64 ",%" PRId64 ",%" PRId64 ",%" PRId64 ",%d,%s\n", span->late,
            span->open, span->overhead_ns, span->recorded, span_summary_is_estimated(span),
            governed_name(span->governed ? span->governed->governed : GOVERNED_NOT));
}

static bool write_span_summary(const Export *export, GError **error)
{
    g_autoptr(SpanStatistics) spans = span_statistics_new(export->filter, error);
    if (!spans)
        return false;
    fputs("name,count,total_ns,self_ns,mean_ns,stddev_ns,p50_ns,p95_ns,p99_ns,max_ns,late,open,"
          "overhead_ns,recorded,estimated,governed\n",
          export->stream);
    for (guint i = 0; i < spans->summaries->len; i++)
        put_summary(export->stream, &g_array_index(spans->summaries, SpanSummary, i));
    return true;
}

/* A table is a query, or else has a function. */
typedef struct {
    const char *name;
    const char *query;
    bool (*write)(const Export *export, GError **error);
} Table;

static const Table tables[] = {
    {"spans",
     "SELECT name, start_ns, duration_ns, self_ns, argument, weight, depth, is_late, is_open, "
     "is_async, is_cross_thread, is_inner_lost, pid, process, tid, thread FROM spans",
     NULL},
    {"span-summary", NULL, write_span_summary},
    {"counters", "SELECT name, time_ns, value, pid, process, tid, thread FROM counters", NULL},
    {"tallies",
     "SELECT name, kind, value, sum(count) AS count FROM tallies GROUP BY name, kind, value", NULL},
    {"memory",
     "SELECT time_ns, action, kind, device, count, bytes, change_bytes, pid, process, tid, thread, "
     "function, (SELECT folded FROM stacks WHERE id = stack_id) AS stack FROM memory",
     NULL},
    {"readings",
     "SELECT time_ns, duration_ns, name, value, unit, subject, instance, label, cpu, pid, process, "
     "tid, thread FROM readings",
     NULL},
    {"events", "SELECT time_ns, event, pid, process, tid, thread, cpu, fields FROM events", NULL},
    {"proctime", CSV_PROCTIME, NULL},
    {"interlatency", CSV_INTERLATENCY, NULL},
    {"framerate", CSV_FRAMERATE, NULL},
    {"scheduletime", CSV_SCHEDULETIME, NULL},
    {"bitrate", CSV_BITRATE, NULL},
    {"queuelevel", CSV_QUEUELEVEL, NULL},
    {"cpuusage", CSV_CPUUSAGE, NULL},
    {"buffer", CSV_BUFFER, NULL},
    {"samples",
     "SELECT time_ns, type, pid, process, tid, thread, cpu, count, value, function, "
     "(SELECT folded FROM stacks WHERE id = stack_id) AS stack FROM samples",
     NULL},
};

static const Table *find_table(const char *name, GError **error)
{
    g_autoptr(GString) names = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++) {
        if (g_str_equal(name, tables[i].name))
            return &tables[i];
        g_string_append_printf(names, "%s%s", i ? "|" : "", tables[i].name);
    }
    error_set(error, ERROR_USAGE, "'%s' is not a table. Use --table %s.", name, names->str);
    return NULL;
}

bool csv_check_table(const char *name, GError **error)
{
    return find_table(name, error) != NULL;
}

/* It does not depend on the filters, so that a script gets the same columns for any window. */
static const char *default_table(const Export *export)
{
    const GArray *probes = export->filter->recording->probes;
    if (export->filter->recording->elements->len && !export->type)
        return "proctime";
    for (guint i = 0; i < probes->len && !export->type; i++) {
        if (g_array_index(probes, Probe, i).kind == PROBE_SPAN)
            return "spans";
    }
    return export->type && profile_type_is_memory(*export->type) ? "memory" : "samples";
}

static bool write_csv(const Export *export, GError **error)
{
    const Table *table = find_table(export->table ? export->table : default_table(export), error);
    if (!table)
        return false;
    if (table->write)
        return table->write(export, error);
    g_autoptr(SqlQuery) query = sql_query_new(export->filter, export->type, table->query, error);
    return query && csv_write_query(query, export->stream, error);
}

const Format format_csv = {.name = "csv", .extensions = {".csv"}, .write_events = write_csv};
