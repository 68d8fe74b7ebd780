#include "capture/system/task_history.h"

#include "base/clock.h"

TaskTotals task_totals_unread(void)
{
    TaskTotals totals;
    for (size_t i = 0; i < TASK_COUNTER_COUNT; i++)
        totals.of[i] = UNREAD;
    return totals;
}

void task_history_clear(TaskHistory *history)
{
    g_clear_pointer(&history->last, g_array_unref);
}

bool task_history_is_resting(const TaskHistory *history, const Round *round, int64_t cpu_ns)
{
    return history->last && history->last->len && history->cpu_ns == cpu_ns && !round->rediscovers;
}

void task_history_flush(TaskHistory *history, Round *round)
{
    for (guint i = 0; history->given_ns < history->seen_ns && i < history->last->len; i++) {
        Reading reading = g_array_index(history->last, Reading, i);
        reading.start_ns = history->given_ns;
        reading.duration_ns = history->seen_ns - history->given_ns;
        reading.amount = reading.series->metric.kind == METRIC_RATE ? 0 : reading.amount;
        g_array_append_val(round->readings, reading);
    }
    history->given_ns = history->seen_ns;
}

void task_history_rest(TaskHistory *history, Round *round, bool postpones)
{
    history->seen_ns = round->end_ns;
    if (!postpones)
        task_history_flush(history, round);
}

/* One that was born in this round, or so shortly before that it was missed, counts from zero. */
static void begin(TaskHistory *history, const Round *round, const TaskStatus *status)
{
    int64_t suspended_ns = clock_read_ns(CLOCK_BOOTTIME) - clock_now_ns();
    int64_t birth_ns = status->start_ticks * PROC_TICK_NS - suspended_ns;
    bool is_young = birth_ns > MAX(round->first_ns, round->start_ns - NS_PER_S) - PROC_TICK_NS &&
                    round->start_ns < round->end_ns;
    history->start_ticks = status->start_ticks;
    history->totals = is_young ? (TaskTotals){0} : task_totals_unread();
    history->given_ns =
        is_young ? CLAMP(birth_ns, round->first_ns, round->end_ns - 1) : round->end_ns;
}

Round task_history_open(TaskHistory *history, Round *round, int32_t pid, int32_t tid,
                        const TaskStatus *status)
{
    if (history->last)
        task_history_flush(history, round);
    if (!history->last || history->start_ticks != status->start_ticks)
        begin(history, round, status);
    if (!history->last)
        history->last = g_array_new(FALSE, FALSE, sizeof(Reading));
    g_array_set_size(history->last, 0);
    Round own = *round;
    own.readings = history->last;
    own.start_ns = history->given_ns;
    own.task = (ReadingTask){.pid = pid, .tid = tid};
    memcpy(own.task.name, status->name, sizeof own.task.name);
    return own;
}

TaskTotals task_history_advance(TaskHistory *history, const TaskTotals *totals)
{
    TaskTotals growth;
    for (size_t i = 0; i < TASK_COUNTER_COUNT; i++) {
        int64_t before = history->totals.of[i];
        growth.of[i] = before == UNREAD || totals->of[i] < before ? UNREAD : totals->of[i] - before;
    }
    history->totals = *totals;
    return growth;
}

void task_history_close(TaskHistory *history, Round *round, Round *own, SubjectKind kind,
                        const TaskTotals *growth)
{
    for (int i = 0; i < TASK_COUNTER_COUNT; i++) {
        if (growth->of[i] != UNREAD)
            round_add(own, &(SeriesSubject){.kind = kind}, TASK_CPU + i, growth->of[i]);
    }
    g_array_append_vals(round->readings, history->last->data, history->last->len);
    history->seen_ns = history->given_ns = round->end_ns;
}
