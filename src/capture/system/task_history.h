/* What is remembered of one process or thread between rounds. Private to this folder.
 *
 * A task that has not run since the last round has nothing new, so its files are not read: its
 * last readings are given again, with counts of zero. */
#pragma once

#include "capture/procfs.h"
#include "capture/system/round.h"

#define TASK_COUNTER_COUNT (TASK_WRITE_BYTES - TASK_CPU + 1)
#define UNREAD (-1)

/* By metric from TASK_CPU, in that metric's amounts; UNREAD where that could not be read. */
typedef struct {
    int64_t of[TASK_COUNTER_COUNT];
} TaskTotals;

#define TASK_TOTAL(totals, metric) (totals).of[(metric)-TASK_CPU]

typedef struct {
    int64_t start_ticks;
    int64_t cpu_ns;
    int64_t seen_ns;  /* the last round that found it; 0 before the first */
    int64_t given_ns; /* how far its readings reach */
    TaskTotals totals;
    GArray *last; /* the Readings of the last round in which it ran */
} TaskHistory;

TaskTotals task_totals_unread(void);

void task_history_clear(TaskHistory *history);

/* True if it has not run, so that task_history_rest() will do for this round. */
bool task_history_is_resting(const TaskHistory *history, const Round *round, int64_t cpu_ns);

/* With `postpones`, its readings wait until it runs, ends or is flushed. */
void task_history_rest(TaskHistory *history, Round *round, bool postpones);
void task_history_flush(TaskHistory *history, Round *round);

/* Gives a round for the task's own readings, which starts at its birth if it is new, and is empty
 * if it is older and was not read before. Then the readings are added, and it is closed. */
Round task_history_open(TaskHistory *history, Round *round, int32_t pid, int32_t tid,
                        const TaskStatus *status);

/* The growth since the last round, which is then added. */
TaskTotals task_history_advance(TaskHistory *history, const TaskTotals *totals);
void task_history_close(TaskHistory *history, Round *round, Round *own, SubjectKind kind,
                        const TaskTotals *growth);
