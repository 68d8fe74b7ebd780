/* Probes and what they measure: spans, counter readings, and counts of branches and cases. Every
 * producer speaks this: sonde.h, function hooks, uprobes, waits and pipelines. Strings are
 * borrowed, in any bytes. The values of the enumerations are stored in recordings. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum {
    PROBE_SPAN = 0,
    PROBE_COUNTER = 1,
    PROBE_BRANCH = 2, /* tallies of the values 0 and 1 */
    PROBE_CASE = 3,   /* tallies of any values */
    PROBE_KIND_COUNT,
} ProbeKind;

typedef enum {
    ORIGIN_MANUAL = 0, /* sonde.h */
    ORIGIN_HOOK = 1,   /* -finstrument-functions */
    ORIGIN_UPROBE = 2,
    ORIGIN_KPROBE = 3,
    ORIGIN_WAIT = 4,
    ORIGIN_GSTREAMER = 5,
    ORIGIN_GPU = 6, /* a call of a GPU's driver that blocks, allocates or frees */
    ORIGIN_COUNT,
} ProbeOrigin;

/* Such spans lie inside a program's turns, and are not turns themselves. */
static inline bool origin_is_waiting(ProbeOrigin origin)
{
    return origin == ORIGIN_WAIT || origin == ORIGIN_GPU;
}

/* What the governor did to a probe that cost more than its share. */
typedef enum {
    GOVERNED_NOT = 0,
    GOVERNED_SAMPLED = 1, /* later spans have weights, so sums are estimates */
    GOVERNED_OFF = 2,     /* later calls are missing, so sums cover only the time before */
    GOVERNED_COUNT,
} Governed;

/* One place that measures. Several probes may share a name, and reports merge those. */
typedef struct {
    uint32_t id; /* from probe_new_id() */
    ProbeKind kind;
    ProbeOrigin origin;
    const char *name;
    const char *file; /* the source file, or for a function its binary; NULL where unknown */
    uint32_t line;    /* 0 where unknown */
    uint32_t level;
    int64_t deadline_ns;    /* a longer span is late; 0 for none */
    uint32_t sample_period; /* one call in this many is recorded, as last set; 1 for all */
    int64_t cost_ns;        /* an estimate of what one recorded call costs its thread */
    Governed governed;
    int64_t governed_ns; /* when the governor did that; 0 if it did nothing */
} Probe;

typedef enum {
    SPAN_HAS_ARGUMENT = 1 << 0,
    /* No end was seen: the target crashed or jumped out of it, or the recording ended first. The
     * duration is only how long it is known to have lasted, and belongs in no statistic. */
    SPAN_OPEN = 1 << 1,
    /* It does not nest among its thread's spans, and may overlap them in any way. */
    SPAN_ASYNC = 1 << 2,
    /* It ended on another thread than the one that it is filed under, which began it. */
    SPAN_CROSS_THREAD = 1 << 3,
    /* Records were lost while it ran. Its duration is right, but its self time may be too high. */
    SPAN_INNER_LOST = 1 << 4,
    /* A sampled span lay directly inside it. The calls that were passed over were not timed, so the
     * self time of all of this probe's spans is rough, whether or not they have this flag. */
    SPAN_INNER_SAMPLED = 1 << 5,
    /* From a history: it stands for `weight` spans that were all timed, that began in the step that
     * starts with it, and whose durations were within 1/64 of its own. It is also SPAN_ASYNC. */
    SPAN_SUMMED = 1 << 6,
} SpanFlags;

typedef struct {
    int64_t start_ns;
    int64_t duration_ns;
    /* The duration less that of the spans directly inside it, and less the self time of the calls
     * that sampled ones stand for. It lies between 0 and the duration. */
    int64_t self_ns;
    int64_t argument; /* 0 without SPAN_HAS_ARGUMENT */
    uint32_t probe_id;
    uint32_t weight; /* how many calls this stands for; 1 unless it was sampled */
    uint16_t depth;  /* how many recorded spans of its thread enclose it */
    uint16_t flags;  /* SpanFlags */
} Span;

/* Spans that one thread began, roughly in the order of their ends: inner ones first. */
typedef struct {
    uint32_t thread_id;
    const Span *spans; /* borrowed */
    size_t count;
} SpanBatch;

/* A counter's value from this time on. */
typedef struct {
    int64_t time_ns;
    uint32_t thread_id;
    uint32_t probe_id;
    int64_t value;
} CounterReading;

/* A branch or a case took `value` this many more times on a thread, up to `time_ns`. */
typedef struct {
    int64_t time_ns;
    uint32_t thread_id;
    uint32_t probe_id;
    int64_t value;
    int64_t count;
} Tally;

/* Ids count from 1 and are shared by all producers. Any thread may ask. */
uint32_t probe_new_id(void);

const char *probe_kind_name(ProbeKind kind);       /* "span", "counter", "branch", "case" */
const char *probe_origin_name(ProbeOrigin origin); /* "manual", "hook", "uprobe", ... */
const char *governed_name(Governed governed);      /* "no", "sampled", "off" */
