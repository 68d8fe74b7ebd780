#include "import/rows.h"

#include <math.h>

#include "base/clock.h"

#define MAX_INTERVAL_S 86400

static int64_t dated_interval_ns(const Import *import, DateFinder find_date)
{
    int64_t first = 0, last = 0, count = 0;
    for (const char *const *line = input_head(import->input); *line; line++) {
        int64_t date = find_date(*line);
        if (count && date && (date < last || date > last + MAX_INTERVAL_S))
            break; /* the clock was set */
        first = first ? first : date;
        last = date ? date : last;
        count += date != 0;
    }
    if (last == first)
        return 0;
    double seconds = (double)(last - first) / (double)(count - 1);
    return seconds > 0.75 ? llround(seconds) * NS_PER_S
                          : MAX(llround(seconds * 100), 1) * 10 * NS_PER_MS;
}

Rows rows_begin(Import *import, DateFinder find_date)
{
    int64_t interval_ns = import->options->interval_ns;
    if (!interval_ns)
        interval_ns = dated_interval_ns(import, find_date);
    if (!interval_ns) {
        interval_ns = NS_PER_S;
        sink_warn(import->sink, "the log has no dates, so its rows are taken to be a second apart; "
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
