/* The figures of a recording's pipelines, and what limits each. All of it belongs to the Pipelines,
 * which borrow the filter. Shares are from 0 to 1, and are UNKNOWN where the recording cannot say.
 */
#pragma once

#include "analysis/findings.h"
#include "analysis/pipeline/times.h"
#include "base/clock.h"
#include "store/pipeline.h"

#define UNKNOWN (-1.0)

/* A queue's time, by what it held. */
typedef struct {
    double all_ns;
    double full_ns;
    double empty_ns;
    double buffer_ns; /* the integral of its level */
    int64_t most_buffers;
    int64_t dropped;
} Levels;

typedef struct {
    const Element *element;
    const Element *pipeline; /* its outermost bin, or NULL */
    bool has_namesake;
    Manner manner;
    Times own;       /* per buffer: one of the next two, by its manner */
    Times calls;     /* inside calls, without waiting and without what is downstream */
    Times work;      /* before each push from its own thread */
    Times transit;   /* from a frame's coming in to its going out */
    double calls_ns; /* the sum of all calls, events too */
    double work_ns;
    double drain_ns;      /* the part of `calls_ns` in which it gave up buffers at a stream's end */
    double clock_wait_ns; /* for the pipeline's clock */
    double blocked_ns;    /* what its callers waited for room or for their turn */
    int64_t clocked_buffers;
    int64_t unfinished_ns;  /* the longest call that never returned, for its own part */
    double calls_cpu_share; /* of `calls_ns` */
    double work_cpu_share;
    Levels levels;
    WorkCounts habits;
} ElementFigures;

/* Buffers and bytes in the time that they took, without pauses. */
typedef struct {
    double buffers;
    double buffers_ns;
    double size_bytes;
    double bytes_ns;
    int64_t first_ns; /* when the earliest came, unless that was after a pause or a seek */
    int64_t last_ns;  /* when the latest came */
} Rate;

typedef struct {
    const PadLink *link;
    ElementFigures *from;
    ElementFigures *to; /* or NULL */
    int64_t buffers;
    double size_bytes;
    double callee_ns; /* how long the element that was called kept its callers */
    bool is_pulled;
    int64_t ended_ns; /* when its stream last ended; or 0 */
    Rate rate;
    Times interval; /* from one buffer to the next */
    Times latency;  /* since the frame began its trip */
} LinkFigures;

/* One stream on one link. */
typedef struct {
    LinkFigures *link;
    const MediaStream *stream; /* or NULL */
    const Thread *thread;      /* of its latest buffer; or NULL */
    int64_t buffers;
    Rate rate;
    double nominal_fps; /* 0 where unknown */
    bool is_behind;     /* of that */
    bool is_first;      /* no link before it has a nominal rate */
} Crossing;

typedef struct {
    const MediaStream *stream;
    const Crossing *slowest;        /* against its nominal rate; NULL if it has no rate */
    Times latency;                  /* from its start to a sink */
    const ElementFigures *heaviest; /* where a frame of it takes longest; or NULL */
    int64_t heaviest_ns;
} StreamFigures;

/* A thread of a pipeline's process. It is a stage if elements run on it. */
typedef struct {
    const Thread *thread;
    const ElementFigures *driver;  /* the element whose thread it is; NULL unless it is a stage */
    const ElementFigures *busiest; /* of those that run on it */
    double busy_share;             /* inside elements, apart from waiting on others or the clock */
    double busy_ns;
    bool is_behind;        /* a stream on it is */
    bool has_nominal_rate; /* likewise */
    double cpu_ns;
    double cpu_share;
    int32_t home_cpu; /* the core that it hardly left; or -1 */
    int64_t first_ns; /* when it used a CPU */
    int64_t last_ns;
} ThreadFigures;

typedef struct {
    int32_t cpu;
    double busy_share;
} CoreFigures;

typedef enum {
    /* In rising order of concern. */
    VERDICT_KEEPS_UP,
    VERDICT_FLAT_OUT,    /* nothing paces it, and it is not behind */
    VERDICT_UNEVEN,      /* it keeps up, but an element often takes longer than a frame */
    VERDICT_UNEXPLAINED, /* it is behind, and no thread is always busy */
    VERDICT_STARVED,
    VERDICT_SLOW_ELEMENT,
} VerdictKind;

typedef struct {
    const Element *pipeline; /* NULL for elements that are in no bin */
    VerdictKind kind;
    const Crossing *slowest;            /* NULL without any rate */
    const ElementFigures *bottleneck;   /* or NULL */
    const ThreadFigures *stage;         /* the bottleneck's; or NULL */
    const ElementFigures *full_queue;   /* the nearest ahead of the bottleneck; or NULL */
    const ElementFigures *empty_queue;  /* the nearest behind it; or NULL */
    const ElementFigures *waiting_sink; /* one that mostly waits for the clock; or NULL */
    bool is_live;
    bool is_in_side_branch; /* the bottleneck is, as in sound beside pictures that keep up */
} Verdict;

typedef struct {
    const Filter *filter;
    ElementFigures *all_elements; /* these four by position in the recording's arrays */
    LinkFigures *all_links;
    StreamFigures *all_streams;
    ThreadFigures *all_threads;
    GArray *crossings;
    /* Those that the filter chooses and that had buffers or CPU time. */
    GPtrArray *elements; /* from upstream to downstream, as are the next two */
    GPtrArray *queues;
    GPtrArray *links;
    GPtrArray *streams;
    GPtrArray *threads; /* the busiest first */
    GArray *cores;
    GArray *verdicts; /* one for each pipeline, the worst first */
} Pipelines;

Pipelines *pipelines_new(const Filter *filter, GError **error);
void pipelines_free(Pipelines *pipelines);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pipelines, pipelines_free)

/* The worst pipeline's; or NULL. */
const ElementFigures *pipelines_bottleneck(const Pipelines *pipelines);

/* Buffers were traced, and there is a sink, but none of them reached one. */
bool pipelines_deliver_nothing(const Pipelines *pipelines);

/* Of an imported log, which names no sinks: a pad whose rate was always 0, or NULL. */
const LinkFigures *pipelines_find_dry_link(const Pipelines *pipelines);

void findings_add_pipelines(GArray *findings, const Pipelines *pipelines);

static inline double share_of(double part, double all)
{
    return all > 0 ? fmin(part / all, 1) : UNKNOWN;
}

/* Each is 0 where unknown. */
static inline double rate_fps(const Rate *rate)
{
    return rate->buffers_ns > 0 ? rate->buffers * 1e9 / rate->buffers_ns : 0;
}

static inline double rate_bits_per_s(const Rate *rate)
{
    return rate->bytes_ns > 0 ? rate->size_bytes * 8e9 / rate->bytes_ns : 0;
}

/* Its name, or its path if another has that name. */
static inline const char *element_label(const ElementFigures *figures)
{
    return figures->has_namesake ? figures->element->path : figures->element->name;
}

/* Of its own time. */
static inline double element_cpu_share(const ElementFigures *figures)
{
    return figures->manner == WORKS_ON_THREAD ? figures->work_cpu_share : figures->calls_cpu_share;
}

/* It had been inside one call for a second or more at the end. */
static inline bool element_is_stuck(const ElementFigures *figures)
{
    return figures->unfinished_ns >= NS_PER_S && figures->element->kind != ELEMENT_QUEUE;
}

static inline double queue_full_share(const ElementFigures *queue)
{
    return share_of(queue->levels.full_ns, queue->levels.all_ns);
}

static inline double queue_empty_share(const ElementFigures *queue)
{
    return share_of(queue->levels.empty_ns, queue->levels.all_ns);
}

static inline bool element_waits_for_clock(const ElementFigures *figures)
{
    return figures->clocked_buffers > 1 && 2 * figures->clocked_buffers > figures->calls.count;
}
