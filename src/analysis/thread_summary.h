/* Sums up each thread's timeline. */
#pragma once

#include "analysis/slow_requests.h"

typedef struct {
    int64_t count;
    int64_t total_ns;
    int64_t max_ns;
} Amount;

typedef struct {
    char *actor; /* printable */
    Amount amount;
} ActorShare;

typedef enum {
    ROLE_HOLDER, /* had the CPU while the thread waited for it */
    ROLE_WAKER,  /* the time is that of the waits it ended */
    ROLE_IRQ,
    ROLE_DEVICE, /* the time is the latency of its requests */
    ROLE_COUNT,
} ActorRole;

typedef struct {
    const Thread *thread;
    int64_t state_ns[STATE_COUNT];
    int64_t switches;    /* how often it left a CPU */
    int64_t preemptions; /* those for which it was still runnable */
    int64_t migrations;  /* how often it ran on another CPU than before */
    Amount cpu_waits;    /* each from being runnable to running */
    Amount minor_faults; /* `max_ns` is that of a burst */
    Amount major_faults;
    GArray *actors[ROLE_COUNT]; /* ActorShare, longest first */
} ThreadSummary;

typedef struct {
    GArray *threads;     /* ThreadSummary, those that most wanted a CPU first */
    uint32_t lowest_khz; /* of any CPU; 0 where unknown */
    uint32_t highest_khz;
    SlowRequests requests;
} ScheduleSummary;

/* Sets *summary to NULL for a recording without --sched. */
bool schedule_summarise(const Filter *filter, ScheduleSummary **summary, GError **error);
void schedule_summary_free(ScheduleSummary *summary);
