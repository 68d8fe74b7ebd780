/* Chooses the sampling rate that keeps the agent within its budget. */
#pragma once

#include "agent/settings.h"

/* What the agent used during one flush interval. */
typedef struct {
    double cpu_share; /* of the whole machine */
    int64_t resident_bytes;
} Spending;

typedef struct {
    int wanted_hz;
    int frequency_hz;
    int over_count; /* intervals in a row */
    int under_count;
    double least_share; /* during those that were over */
} Budget;

static inline Budget budget_at(int frequency_hz)
{
    return (Budget){.wanted_hz = frequency_hz, .frequency_hz = frequency_hz};
}

typedef enum {
    BUDGET_KEPT,
    BUDGET_OVER_CPU, /* these two lower the rate, unless it is 1 Hz already */
    BUDGET_OVER_MEMORY,
    BUDGET_RELAXED, /* the rate has gone up again */
} BudgetChange;

/* Acts only on several intervals in a row, since a new program costs a burst of work. */
BudgetChange budget_judge(Budget *budget, const AgentSettings *settings, Spending spending);
