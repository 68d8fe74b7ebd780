#include "import/rows.h"

#include <math.h>

#include "base/clock.h"
#include "store/sorted_rows.h"

#define MAX_INTERVAL_S 86400

/* Dates have whole seconds, so it is the mean of the steps between them. A step that is over a
 * second from the median is a gap in the log, or the clock being set. */
static int64_t dated_interval_ns(const Import *import, DateFinder find_date)
{
    g_autoptr(GArray) steps = g_array_new(FALSE, FALSE, sizeof(int64_t));
    int64_t last = 0, sum = 0, count = 0;
    for (const char *const *line = input_head(import->input); *line; line++) {
        int64_t date = find_date(*line), step = date - last;
        if (last && step >= 0 && step <= MAX_INTERVAL_S)
            g_array_append_val(steps, step);
        last = date ? date : last;
    }
    g_array_sort(steps, rows_compare_times);
    for (guint i = 0; i < steps->len; i++) {
        int64_t step = g_array_index(steps, int64_t, i);
        if (ABS(step - g_array_index(steps, int64_t, (steps->len - 1) / 2)) <= 1) {
            sum += step;
            count++;
        }
    }
    if (!sum)
        return 0;
    double seconds = (double)sum / (double)count;
    return seconds > 0.75 && fabs(seconds - round(seconds)) <= 0.05 + 1.0 / (double)count
               ? llround(seconds) * NS_PER_S
               : MAX(llround(seconds * 100), 1) * 10 * NS_PER_MS;
}

Rows rows_begin(Import *import, DateFinder find_date)
{
    int64_t interval_ns = import->options->interval_ns;
    if (!interval_ns)
        interval_ns = dated_interval_ns(import, find_date);
    if (!interval_ns) {
        interval_ns = NS_PER_S;
        sink_warn(import->sink,
                  "no dates give the time between rows, so it is taken to be a second; "
                  "'sonde import --interval' sets that");
    }
    return (Rows){import, interval_ns, 0, g_array_new(FALSE, FALSE, sizeof(Reading)), false};
}

void rows_clear(Rows *rows)
{
    g_array_unref(rows->readings);
}

void rows_add(Rows *rows, MetricId metric, SubjectKind kind, const char *instance, int64_t value)
{
    int32_t cpu = kind == SUBJECT_CPU ? (int32_t)g_ascii_strtoll(instance, NULL, 10) : -1;
    const Metric *known = &known_metrics[metric];
    Reading reading = {.series =
                           series_intern(&(MetricSeries){*known, {kind, instance, NULL}, cpu}),
                       .duration_ns = rows->interval_ns,
                       .amount = value,
                       .base = known->kind == METRIC_RATIO ? 100 : 0};
    if (known->kind == METRIC_RATE)
        reading.amount =
            llround(fmin((double)value * (double)rows->interval_ns / NS_PER_S, 0x1p60));
    if (reading.series)
        g_array_append_val(rows->readings, reading);
    else
        rows->has_too_many_series = true;
}

void rows_end_row(Rows *rows, int64_t date)
{
    Import *import = rows->import;
    if (date && !rows->first_date) {
        rows->first_date = date - (import->end_ns - IMPORT_START_NS) / NS_PER_S;
        import->wall_ns = rows->first_date * NS_PER_S - rows->interval_ns;
    }
    /* Dates have only whole seconds, so they move a row only across a gap in the log. */
    int64_t start_ns = MIN(import->end_ns, IMPORT_MAX_NS);
    int64_t dated_ns =
        IMPORT_START_NS + CLAMP(date - rows->first_date, 0, IMPORT_MAX_NS / NS_PER_S) * NS_PER_S;
    if (date && dated_ns > start_ns + NS_PER_S)
        start_ns = dated_ns;
    for (guint i = 0; i < rows->readings->len; i++)
        g_array_index(rows->readings, Reading, i).start_ns = start_ns;
    import->sink->readings(import->sink, (const Reading *)rows->readings->data,
                           rows->readings->len);
    g_array_set_size(rows->readings, 0);
    import_reach(import, start_ns + rows->interval_ns);
    import->count++;
}

static int number_of(const char *digits)
{
    return (int)g_ascii_strtoll(digits, NULL, 10);
}

int64_t rows_local_date(const char *year, const char *month, const char *day, char *const *time)
{
    g_autoptr(GDateTime) date =
        g_date_time_new_local(CLAMP(number_of(year), 1970, 2100), number_of(month), number_of(day),
                              number_of(time[0]), number_of(time[1]), number_of(time[2]));
    return date ? MAX(g_date_time_to_unix(date), 1) : 0;
}
