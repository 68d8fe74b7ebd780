#include "store/readings.h"

#include "base/cpu_list.h"

#define MAX_TIME_NS (INT64_C(1) << 61)

static bool has_cpu(const Filter *filter, int32_t cpu)
{
    for (guint i = 0; cpu >= 0 && i < filter->cpu_ranges->len; i++) {
        const CpuRange *range = &g_array_index(filter->cpu_ranges, CpuRange, i);
        if ((guint64)cpu >= range->first && (guint64)cpu <= range->last)
            return true;
    }
    return cpu < 0 || !filter->cpu_ranges->len;
}

/* A count of zero, which may stand for a long rest, is true of any part of its time. */
static bool fit_window(const Filter *filter, Reading *reading)
{
    int64_t start_ns = MAX(reading->start_ns, filter->from_ns);
    int64_t overlap_ns = MIN(reading->start_ns + reading->duration_ns, filter->to_ns) - start_ns;
    if (overlap_ns > 0 && reading->series->metric.kind == METRIC_RATE && !reading->amount) {
        reading->start_ns = start_ns;
        reading->duration_ns = overlap_ns;
    }
    double window_ns = (double)filter->to_ns - (double)filter->from_ns;
    return 2 * (double)overlap_ns >= MIN((double)reading->duration_ns, window_ns);
}

ReadingChoice readings_choose(const Filter *filter, const int64_t *row, Reading *reading)
{
    const Recording *recording = filter->recording;
    if (row[READINGS_SERIES] < 1 || row[READINGS_SERIES] > recording->series->len)
        return READING_INVALID;
    const MetricSeries *series = recording->series->pdata[row[READINGS_SERIES] - 1];
    if (!series)
        return READING_LEFT_OUT;
    *reading = (Reading){.series = series,
                         .start_ns = row[READINGS_TIME],
                         .duration_ns = row[READINGS_DURATION],
                         .amount = row[READINGS_AMOUNT],
                         .base = row[READINGS_BASE]};
    if (reading->start_ns <= -MAX_TIME_NS || reading->start_ns >= MAX_TIME_NS ||
        reading->duration_ns <= 0 || reading->duration_ns >= MAX_TIME_NS ||
        (series->metric.kind == METRIC_RATIO && reading->base <= 0))
        return READING_INVALID;
    if (series_is_of_task(series)) {
        const Thread *thread = recording_thread(recording, row[READINGS_THREAD]);
        if (!thread)
            return READING_INVALID;
        if (!filter->threads[recording_thread_position(recording, thread)])
            return READING_LEFT_OUT;
        const Process *process = recording_process(recording, thread->process_id);
        const char *name = series->subject.kind == SUBJECT_PROCESS ? process->name : thread->name;
        reading->task = (ReadingTask){thread->id, process->pid, thread->tid, "", name};
        g_strlcpy(reading->task.name, name, sizeof reading->task.name);
    }
    return has_cpu(filter, series->cpu) && fit_window(filter, reading) ? READING_CHOSEN
                                                                       : READING_LEFT_OUT;
}

bool readings_visit(const Filter *filter, ReadingVisitor visit, void *data, GError **error)
{
    const Recording *recording = filter->recording;
    g_autoptr(Scan) scan = scan_new(recording, TIMELINE_READINGS, filter->from_ns, filter->to_ns);
    const Batch *batch;
    while (scan_next(scan, &batch, error)) {
        if (!batch)
            return true;
        for (size_t i = 0; i < batch->row_count; i++) {
            int64_t row[TIMELINE_MAX_COLUMNS] = {0};
            for (size_t column = 0; column < batch->column_count; column++)
                row[column] = batch->columns[column][i];
            Reading reading;
            ReadingChoice choice = readings_choose(filter, row, &reading);
            if (choice == READING_INVALID)
                return recording_fail_damaged(recording, "a counter's reading is invalid", error);
            if (choice == READING_CHOSEN)
                visit(data, &reading);
        }
    }
    return false;
}
