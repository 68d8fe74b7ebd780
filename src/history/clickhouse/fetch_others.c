/* Spans, readings and notes. */
#include <math.h>

#include "history/clickhouse/fetch.h"
#include "history/reading_sum.h"

#define SLEW_NS "20000000" /* between flushes that follow each other */

static void read_spans(void *data, Cursor *row)
{
    Fetch *fetch = data;
    Window window;
    Rows *rows = fetch_read_when(fetch, row, &window);
    SpansRow spans = {.window = fetch_add_window(rows, window)};
    spans.task = row_int64(row);
    spans.name = fetch_read_text(fetch, row);
    spans.origin = row_int32(row);
    spans.deadline_ns = row_int64(row);
    spans.count = row_int64(row);
    spans.total_ns = row_int64(row);
    spans.self_ns = row_int64(row);
    spans.max_ns = row_int64(row);
    row->failed |= (spans.count | spans.total_ns | spans.self_ns | spans.max_ns) < 0;
    g_array_append_val(rows->tables[TABLE_SPANS], spans);
}

/* Single spans stay single, unless their step has too many. */
bool fetch_spans(Fetch *fetch, GError **error)
{
    g_autofree char *is_single =
        g_strdup_printf("(interval_ns = 0 AND %s GLOBAL NOT IN (SELECT %s AS step FROM $.spans "
                        "WHERE interval_ns = 0 AND %s GROUP BY step HAVING count() > %d))",
                        fetch->step, fetch->step, fetch->of_tasks, MAX_SINGLE_SPANS);
    return link_select(
        fetch->link, read_spans, fetch, error,
        "min(at_ns), min(time_ns), "
        "max(time_ns + if(%s AS is_single, toInt64(0), greatest(interval_ns, toInt64(1)))), "
        "any(task), any(name), any(origin), any(deadline_ns), sum(count), "
        "sum(total_ns), sum(self_ns), max(max_ns) FROM $.spans WHERE %s "
        "GROUP BY %s, %s, is_single * time_ns ORDER BY min(time_ns)",
        is_single, fetch->of_tasks, fetch->step, fetch->line);
}

static void read_reading(void *fetch, Cursor *row)
{
    ReadingRow reading;
    Rows *rows = fetch_read_when(fetch, row, &reading.window);
    reading.task = row_int64(row);
    reading.series = row_int64(row);
    int32_t kind = row_int32(row);
    int64_t lowest = row_int64(row), highest = row_int64(row), total = row_int64(row);
    double area;
    cursor_copy(row, &area, sizeof area);
    reading.base = row_int64(row);
    double mean = area / (double)MAX(reading.window.interval_ns, 1);
    reading.amount = kind == METRIC_LEVEL || kind == METRIC_STATE ? highest : total;
    if (kind == METRIC_LEVEL && lowest != highest && fabs(mean) < 0x1p62)
        readings_append_mean(rows->tables[TABLE_READINGS], reading, mean);
    else
        g_array_append_val(rows->tables[TABLE_READINGS], reading);
}

/* A level comes as the three parts of history/reading_sum.h: lowest, highest and the rest. */
bool fetch_readings(Fetch *fetch, GError **error)
{
    return link_select(
        fetch->link, read_reading, fetch, error,
        "min(at_ns), max(time_ns + interval_ns) - sum(interval_ns), max(time_ns + interval_ns), "
        "task, series, any(kind), min(amount), max(amount), sum(amount), "
        "sum(toFloat64(amount) * interval_ns), sum(base) FROM $.readings "
        "WHERE interval_ns > 0 AND %s GROUP BY %s, task, series, "
        "if((%s, task, series, amount) GLOBAL IN (SELECT %s AS step, task, series, "
        "arrayJoin([min(amount), max(amount)]) FROM $.readings "
        "WHERE kind = %d AND interval_ns > 0 AND %s GROUP BY step, task, series), "
        "amount, toInt64(-9223372036854775807))",
        fetch->of_tasks, fetch->step, fetch->step, fetch->step, METRIC_LEVEL, fetch->of_tasks);
}

static void read_notes(void *data, Cursor *row)
{
    Fetch *fetch = data;
    NoteRow note;
    GArray *notes = fetch_read_when(fetch, row, &note.window)->tables[TABLE_NOTES];
    note.kind = row_int32(row);
    note.host = fetch_read_text(fetch, row);
    note.key = fetch_read_text(fetch, row);
    note.text = fetch_read_text(fetch, row);
    note.number = row_int64(row);
    Cursor resumptions = row_array(row), pauses = row_array(row);
    int64_t start_ns = note.window.time_ns, end_ns = window_end_ns(note.window);
    /* The first of each array is the window's own edge. */
    row_int64(&resumptions);
    row_int64(&pauses);
    while (cursor_remaining(&pauses)) {
        note.window = fetch_window(row, start_ns, row_int64(&pauses));
        g_array_append_val(notes, note);
        start_ns = row_int64(&resumptions);
    }
    note.window = fetch_window(row, start_ns, end_ns);
    g_array_append_val(notes, note);
}

/* The time that an agent ran comes with its gaps: where it paused, and where it resumed. */
bool fetch_notes(Fetch *fetch, GError **error)
{
    return link_select(
        fetch->link, read_notes, fetch, error,
        "first_at_ns, start_ns, end_ns, kind, host, key, text, amount, "
        "arrayFilter((a, b) -> abs(a - b) > " SLEW_NS ", starts, "
        "arrayPopBack(arrayPushFront(ends, toInt64(-4611686018427387904))) AS earlier_ends), "
        "arrayFilter((b, a) -> abs(a - b) > " SLEW_NS ", earlier_ends, starts) FROM "
        "(SELECT min(at_ns) AS first_at_ns, min(time_ns) AS start_ns, "
        "max(time_ns + interval_ns) AS end_ns, kind, host, key, text, "
        "if(kind = %d, sum(number), any(number)) AS amount, "
        "arraySort(groupArrayIf(time_ns, kind = %d)) AS starts, "
        "arraySort(groupArrayIf(time_ns + interval_ns, kind = %d)) AS ends FROM $.notes WHERE %s "
        "GROUP BY %s, kind, host, key, text, number * (kind != %d)) ORDER BY start_ns, host",
        NOTE_LOSS, NOTE_COVERED, NOTE_COVERED, fetch->on_hosts, fetch->step, NOTE_LOSS);
}
