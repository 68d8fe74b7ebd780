/* The results of a wake-up test, from its recording, which it borrows. */
#pragma once

#include "model/jitter.h"
#include "store/recording.h"

/* Buckets end at 1, 2, 5, 10, 20, 50 us and so on; the last has no end. */
#define JITTER_BUCKETS 20
int64_t jitter_bucket_start_ns(guint bucket);

typedef struct {
    int32_t cpu;
    int64_t count;
    int64_t overruns;
    int64_t min_ns;
    int64_t mean_ns;
    int64_t p50_ns; /* percentiles are by nearest rank */
    int64_t p99_ns;
    int64_t p999_ns;
    int64_t max_ns;
    int64_t histogram[JITTER_BUCKETS];
} CpuJitter;

/* What an IRQ or an interface counted during the test. Strings are in any bytes. */
typedef struct {
    const char *id; /* "36", "LOC" or "eth0" */
    int64_t count;
    char *cpus; /* an IRQ's affinity; NULL if it has none */
    char *name; /* an IRQ's; otherwise NULL */
} MachineCount;

typedef struct {
    const Recording *recording;
    int64_t period_ns;
    int64_t deadline_ns;
    int priority;
    GArray *cpus;            /* CpuJitter, in order */
    GArray *irqs;            /* MachineCount, busiest first */
    GArray *drops;           /* likewise, for every interface */
    int64_t tcp_retransmits; /* -1 where unknown */
} Jitter;

static inline bool recording_is_jitter(const Recording *recording)
{
    return recording_property(recording, JITTER_PERIOD) != NULL;
}

/* A `deadline_ns` of 0 takes the test's own. */
Jitter *jitter_new(const Recording *recording, int64_t deadline_ns, GError **error);
void jitter_free(Jitter *jitter);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Jitter, jitter_free)
