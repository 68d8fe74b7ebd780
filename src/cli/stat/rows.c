/* `sonde stat --csv` and `--influx`: a line for each value. */
#include <inttypes.h>

#include "base/text.h"
#include "cli/command.h"
#include "cli/stat/output.h"
#include "formats/csv.h"

/* Texts are "" where they do not apply, and numbers -1. */
typedef struct {
    const char *metric; /* "disk.reads", "event.count", "rate.ipc" */
    const char *subject;
    const char *instance;
    const char *label;
    int32_t cpu;
    const ReadingTask *task; /* or NULL */
    bool is_state;           /* its value is its label */
    double value;            /* NAN for none */
    const char *unit;
    double counted_share;
} Row;

typedef void (*RowWriter)(FILE *stream, const StatResult *result, const Row *row);

static void write_rows(StatOutput *output, const StatResult *result, RowWriter write)
{
    FILE *stream = output->page.stream;
    for (guint i = 0; result->findings && i < result->findings->len; i++)
        command_say("finding: %s", g_array_index(result->findings, Finding, i).message);
    /* Beside its intervals, the whole would be counted twice by whoever sums a column. */
    if (result->findings && output->interval_ns)
        return;
    for (guint i = 0; i < result->counts->len; i++) {
        const EventCount *count = &g_array_index(result->counts, EventCount, i);
        write(stream, result,
              &(Row){"event.count", "event", count->name, count_scope_name(count->scope), -1, NULL,
                     false, count->unit ? count->value : rint(count->value),
                     count->unit ? count->unit : "", count->counted_share});
    }
    for (guint i = 0; i < result->rates->len; i++) {
        const EventRate *rate = &g_array_index(result->rates, EventRate, i);
        g_autofree char *name = g_strconcat("rate.", rate->key, NULL);
        write(stream, result, &(Row){name, "event", "", "", -1, NULL, false, rate->value, "", -1});
    }
    g_autoptr(GPtrArray) list = stat_list_series(output, result->system);
    for (guint i = 0; i < list->len; i++) {
        const SeriesSummary *own = list->pdata[i];
        const MetricSeries *series = own->series;
        bool is_state = series->metric.kind == METRIC_STATE;
        write(stream, result,
              &(Row){series->metric.name, subject_kind_name(series->subject.kind),
                     series->subject.instance, series->subject.label, series->cpu,
                     series_is_of_task(series) ? &own->task : NULL, is_state,
                     is_state ? NAN : series_summary_value(own), series->metric.unit, -1});
    }
}

static void put_cell(FILE *stream, bool is_present, double number)
{
    fputc(',', stream);
    if (is_present)
        fprintf(stream, "%.15g", number);
}

static void write_csv_row(FILE *stream, const StatResult *result, const Row *row)
{
    g_autofree char *time = stat_wall_time(result);
    fprintf(stream, "%s,%" PRId64 ",%" PRId64, time, result->start_ns, result->duration_ns);
    const ReadingTask *task = row->task ? row->task : &(ReadingTask){0};
    const char *const texts[] = {row->metric, row->subject, row->instance, row->label, task->name};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        fputc(',', stream);
        csv_put_text(stream, texts[i]);
    }
    put_cell(stream, task->pid, task->pid);
    put_cell(stream, task->tid, task->tid);
    put_cell(stream, row->cpu >= 0, row->cpu);
    put_cell(stream, isfinite(row->value), row->value);
    fputc(',', stream);
    csv_put_text(stream, row->unit);
    put_cell(stream, row->counted_share >= 0, row->counted_share);
    fputc('\n', stream);
}

void stat_write_csv(StatOutput *output, const StatResult *result)
{
    if (output->lines_written++ == 0) {
        fputs("time,start_ns,duration_ns,metric,subject,instance,label,task,pid,tid,cpu,value,unit,"
              "counted_share\n",
              output->page.stream);
    }
    write_rows(output, result, write_csv_row);
}

/* InfluxDB's versions disagree on a backslash before a special character, so none is left there. */
static void put_escaped(FILE *stream, const char *bytes, const char *special)
{
    g_autofree char *text = text_printable(bytes);
    for (const char *at = text; *at; at++) {
        if (*at == '\\' && at[1] != 'x')
            fputs("\\x5c", stream);
        else
            fprintf(stream, "%s%c", strchr(special, *at) ? "\\" : "", *at);
    }
}

static void put_tag(FILE *stream, const char *key, const char *value)
{
    if (!*value)
        return;
    fprintf(stream, ",%s=", key);
    put_escaped(stream, value, ", =");
}

/* "disk.reads" is the field `reads` of the measurement `sonde_disk`. Tags are in order of key. */
static void write_influx_row(FILE *stream, const StatResult *result, const Row *row)
{
    const char *dot = strchr(row->metric, '.');
    if (!row->is_state && !isfinite(row->value))
        return;
    fprintf(stream, "sonde_%.*s", (int)(dot - row->metric), row->metric);
    if (row->cpu >= 0)
        fprintf(stream, ",cpu=%d", row->cpu);
    put_tag(stream, "host", g_get_host_name());
    put_tag(stream, "instance", row->instance);
    put_tag(stream, "label", row->is_state ? "" : row->label);
    if (row->task)
        fprintf(stream, ",pid=%d", row->task->pid);
    put_tag(stream, "subject", row->subject);
    if (row->task) {
        put_tag(stream, "task", row->task->name);
        fprintf(stream, ",tid=%d", row->task->tid);
    }
    if (row->is_state) {
        fprintf(stream, " %s=\"", dot + 1);
        put_escaped(stream, row->label, "\"");
        fputc('"', stream);
    } else {
        fprintf(stream, " %s=%.15g", dot + 1, row->value);
    }
    if (row->counted_share >= 0)
        fprintf(stream, ",counted_share=%.6g", row->counted_share);
    fprintf(stream, " %" PRId64 "\n", result->realtime_ns);
}

void stat_write_influx(StatOutput *output, const StatResult *result)
{
    write_rows(output, result, write_influx_row);
}
