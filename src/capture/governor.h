/* The policy against probe storms: given what a thread's probes cost it over a window of time, it
 * says which must be sampled or switched off. The caller counts, and carries out the verdicts. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define GOVERNOR_DEFAULT_BUDGET 0.02
#define GOVERNOR_OFF UINT32_MAX

/* One probe on one thread, over the window. */
typedef struct {
    uint32_t probe;    /* the caller's own number for it */
    uint32_t period;   /* one call in this many is recorded; the verdict raises it, or is OFF */
    double calls;      /* recorded or not */
    double cost_ns;    /* of a recorded call */
    double passing_ns; /* of a call that is not recorded, as far as switching off would save it */
} ProbeLoad;

/* True when a window is to be judged: it has lasted its time, or has used up that time's budget.
 * So a short burst is recorded in full. `budget` is a share of the thread's time, such as 0.02. */
bool governor_is_due(double budget, int64_t window_ns, double spent_ns);

/* Shares the budget out evenly, with what cheap probes do not need going to the others, and sets
 * the period of each probe that is over its share. Reorders the loads. */
void governor_judge(double budget, int64_t window_ns, ProbeLoad *loads, size_t count);
