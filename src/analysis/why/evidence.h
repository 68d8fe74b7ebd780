/* What a recording knows of each thread, in memory and in time order: its spans, its CPU samples
 * and its schedule. All of it belongs to the Evidence. */
#pragma once

#include "analysis/why/trips.h"
#include "store/filter.h"
#include "store/schedule.h"

typedef struct {
    int64_t start_ns;
    int64_t end_ns;
    const Probe *probe;
    int32_t parent; /* the position of the innermost span around it, or -1 */
    uint16_t flags; /* SpanFlags */
    bool is_sampled;
    uint32_t stack_id; /* of a sample inside a call of a GPU's driver, or 0 */
} ThreadSpan;

typedef struct {
    int64_t time_ns;
    int64_t cpu_ns;
    uint32_t stack_id;
} ThreadSample;

typedef struct {
    const Thread *thread;
    GArray *spans;   /* ThreadSpan; an outer one comes before those inside it */
    GArray *samples; /* ThreadSample */
} ThreadEvidence;

typedef struct {
    const Recording *recording; /* borrowed */
    Schedule *schedule;         /* without `has_schedule`, only what --off-cpu saw */
    bool has_schedule;
    bool has_gpu_calls;
    GArray *threads;       /* ThreadEvidence, by position in recording->threads */
    GArray *kernel_losses; /* Loss, in order and merged where they overlap */
    GArray *probe_losses;  /* likewise */
    Trips *trips;          /* NULL without a pipeline */
} Evidence;

/* Loads every thread, whatever the filter's choice, since any may hold up another. */
Evidence *evidence_load(const Filter *filter, GError **error);
void evidence_free(Evidence *evidence);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Evidence, evidence_free)

const ThreadEvidence *evidence_thread(const Evidence *evidence, uint32_t thread_id);

/* The innermost span at a time, or NULL. Lowers *until_ns to where that may change. */
const ThreadSpan *evidence_span_at(const ThreadEvidence *thread, int64_t time_ns,
                                   int64_t *until_ns);

/* The same for the call of a GPU's driver at a time, even if another span lies inside that. */
const ThreadSpan *evidence_gpu_call_at(const ThreadEvidence *thread, int64_t time_ns,
                                       int64_t *until_ns);

typedef struct {
    const ThreadSample *first;
    guint count;
} SampleRun;
SampleRun evidence_samples(const ThreadEvidence *thread, int64_t from_ns, int64_t to_ns);

bool losses_touch(GArray *losses, int64_t from_ns, int64_t to_ns);
