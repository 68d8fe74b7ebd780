/* One kind of perf event, opened on all of a target, with a ring per CPU. It uses only what kernel
 * 4.9 has. */
#pragma once

#include "capture/perf/ring.h"
#include "capture/source.h"

typedef struct PerfEvents PerfEvents;

typedef struct {
    struct perf_event_attr attributes; /* the clock and inheritance are filled in */
    /* On each CPU whoever runs there, instead of on each thread: for a BPF program, which checks
     * for itself. Otherwise only an event for the whole machine is opened so. */
    bool is_on_every_cpu;
    /* If set, and there is a roster: only on the threads of members with this feature. */
    Feature feature;
    /* Powers of two; 0 for no rings. They shrink to what we may lock in memory. */
    size_t ring_bytes;
    size_t least_ring_bytes;
    /* These may be NULL, and are borrowed for as long as the events last. */
    const PerfEvents *ring_owner; /* whose rings to write to, in place of their own */
    const char *cpus;             /* the only ones that have the event, as "0-3" */
    const char *filter;           /* a tracepoint's */
} PerfOptions;

/* The events start disabled. An error says how to get permission, where that is what is missing.
 * If the kernel refused the event itself, errno is its answer. */
PerfEvents *perf_events_open(Capture *capture, const PerfOptions *options, GError **error);
void perf_events_free(PerfEvents *events);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PerfEvents, perf_events_free)

/* PERF_EVENT_IOC_ENABLE, _DISABLE or _SET_BPF on all of them. */
bool perf_events_control(PerfEvents *events, unsigned long request, int argument, GError **error);

/* Of events that are not inherited: those on every CPU, and those on members. */
void perf_events_set_period(PerfEvents *events, int64_t period);

/* Call it as the source starts, if the events have a feature. */
void perf_events_follow_members(PerfEvents *events);

void perf_events_drain(PerfEvents *events, PerfRecordHandler handle, void *data);

/* Now and then, attaches to processes that have entered a target namespace from outside, and so
 * inherited no events. Returns a new array of their PIDs, or NULL. */
GArray *perf_events_follow_newcomers(PerfEvents *events);

/* A thread that starts while we attach may inherit events and get its own too. Given a sample's id,
 * this numbers the attachments from 1; the later of two is the one with all CPUs. */
uint32_t perf_events_attachment(const PerfEvents *events, uint64_t sample_id);

/* The sum of all counts, those of exited threads included. */
uint64_t perf_events_total(const PerfEvents *events);

/* Likewise the time for which they were counting, which is less where they take turns on a PMU. */
uint64_t perf_events_running_ns(const PerfEvents *events);
