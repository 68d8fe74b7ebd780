/* Media pipelines: their elements, the links between those, and the buffers that cross the links.
 * Strings are borrowed, in any bytes. The values of the enumerations are stored in recordings.
 *
 * A tracer gives a Push for every buffer. A log that has only figures gives PipelineReadings and
 * QueueLevels, and may leave any id but the subject's at 0; analysis takes whichever there is.
 * Beside a tracer, the load of each core is the counter "cpu.busy" (model/series.h). */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum {
    ELEMENT_FILTER = 0,
    ELEMENT_SOURCE = 1,
    ELEMENT_SINK = 2,
    ELEMENT_QUEUE = 3,
    ELEMENT_DEMUXER = 4,
    ELEMENT_AGGREGATOR = 5,
    ELEMENT_BIN = 6,
    ELEMENT_KIND_COUNT,
} ElementKind;

typedef enum {
    ELEMENT_LIVE = 1 << 0,   /* a source that gives buffers as they happen */
    ELEMENT_HIDDEN = 1 << 1, /* the tracer's filter left it out, so its figures are partial */
} ElementFlags;

typedef struct {
    uint32_t id;        /* from pipeline_new_id(), as are those of links and streams */
    uint32_t parent_id; /* its bin; 0 for none */
    int32_t pid;
    ElementKind kind;
    uint32_t flags; /* ElementFlags */
    int64_t end_ns; /* 0 while it exists */
    const char *name;
    const char *path; /* "/pipeline0/decodebin0/qtdemux0" */
    const char *factory;
    /* Those that differ from their defaults, as last set: "NAME=VALUE\n" for each, sorted. */
    const char *properties;
} Element;

/* It joins two elements that are not bins, through any ghost pads. */
typedef struct {
    uint32_t id;
    uint32_t from_id;
    uint32_t to_id; /* 0 where unknown */
    const char *from_pad;
    const char *to_pad;
    const char *caps; /* the latest; empty where unknown */
} PadLink;

/* The buffers that descend from one pad of a source or a demuxer, or from an aggregator. */
typedef struct {
    uint32_t id;
    uint32_t element_id; /* where it starts */
    uint32_t joins_id;   /* the stream that an aggregator makes of it and others; or 0 */
    int32_t number;      /* that of its pad on that aggregator, as in sink_3; or -1 */
    const char *name;
} MediaStream;

typedef enum {
    PART_ELEMENT,
    PART_LINK,
    PART_STREAM,
} PartKind;

typedef struct {
    PartKind kind;
    union {
        Element element;
        PadLink link;
        MediaStream stream;
    };
} PipelinePart;

/* Each kind of row is a struct of int64_t alone, which starts with a time. */
typedef enum {
    ROWS_PUSHES,
    ROWS_BUFFER_DETAILS,
    ROWS_QUEUE_LEVELS,
    ROWS_STATE_CHANGES,
    ROWS_READINGS,
    ROWS_THREAD_LOADS,
    ROWS_KIND_COUNT,
} RowsKind;

typedef enum {
    PUSH_PULLED = 1 << 0,     /* the receiver called the sender */
    PUSH_OUTERMOST = 1 << 1,  /* no other call led to it: the caller runs this thread */
    PUSH_RESUMED = 1 << 2,    /* the first since a change of state or a seek */
    PUSH_DRAINED = 1 << 3,    /* an event that made the callee give up the buffers that it held */
    PUSH_UNFINISHED = 1 << 4, /* no return was seen, so the callee's times are only a least */
    PUSH_CLOCKED = 1 << 5,    /* the wait was for the pipeline's clock */
    PUSH_ENDED = 1 << 6,      /* the event that ends the stream */
} PushFlags;

/* One call across a link, which hands over a buffer or a list of them. With a count of 0 it is an
 * event. The calls of a thread nest. */
typedef struct {
    int64_t start_ns;
    int64_t duration_ns;
    int64_t own_ns;  /* the callee's: the duration less its own calls, and less the wait */
    int64_t wait_ns; /* for the clock, for room in a queue, or for another thread's turn */
    /* In an outermost call, how long the caller had been working on it just before; otherwise 0. */
    int64_t work_ns;
    int64_t transit_ns; /* since this frame reached the sender; -1 if it began there */
    int64_t origin_ns;  /* when the frame began its trip, which tells it from others; or 0 */
    int64_t thread_id;
    int64_t link_id;
    int64_t stream_id; /* 0 where unknown */
    int64_t count;
    int64_t size_bytes;
    int64_t flags; /* PushFlags */
} Push;

/* When the buffer reached the receiver. */
static inline int64_t push_arrival_ns(const Push *push)
{
    return push->start_ns + (push->flags & PUSH_PULLED ? push->duration_ns : 0);
}

/* Whether the call gives out a buffer that its caller made or, for a sink that pulls, used up. */
static inline bool push_is_output(const Push *push, ElementKind caller)
{
    return push->count && (!(push->flags & PUSH_PULLED) || caller == ELEMENT_SINK);
}

typedef enum {
    WORKS_IN_CALLS,       /* on the thread that brings it a buffer, or pulls one */
    WORKS_ON_THREAD,      /* between its pushes: a source, an aggregator, a demuxer that pulls */
    WORKS_ASYNCHRONOUSLY, /* it takes buffers on one thread and gives them on another */
} Manner;

/* Of an element's calls that carried buffers. */
typedef struct {
    int64_t outputs;
    int64_t own_thread_outputs; /* those that were outermost */
    int64_t pushed_inputs;
} WorkCounts;

Manner element_manner(ElementKind kind, const WorkCounts *counts);

/* A GstBuffer's fields. Those that it lacks are -1. */
typedef struct {
    int64_t time_ns;
    int64_t link_id;
    int64_t pts_ns;
    int64_t dts_ns;
    int64_t duration_ns;
    int64_t offset;
    int64_t offset_end;
    int64_t size_bytes;
    int64_t flags;
    int64_t references;
} BufferDetails;

/* What a queue held for a while. For a multiqueue it is all its queues', and full if any is. */
typedef struct {
    int64_t start_ns;
    int64_t duration_ns;
    int64_t element_id;
    int64_t buffers;
    int64_t size_bytes;
    int64_t span_ns; /* of stream time */
    int64_t is_full;
    int64_t dropped; /* buffers that were found missing at its end */
} QueueLevel;

#define STATE_PAUSED 3
#define STATE_PLAYING 4

typedef struct {
    int64_t time_ns;
    int64_t element_id;
    int64_t from_state; /* as GstState */
    int64_t to_state;
    int64_t result; /* as GstStateChangeReturn */
} StateChange;

typedef enum {
    MEASURE_OWN_TIME = 0,  /* an element; one buffer's nanoseconds */
    MEASURE_TRANSIT = 1,   /* likewise */
    MEASURE_LATENCY = 2,   /* a link; nanoseconds since one buffer left its source */
    MEASURE_INTERVAL = 3,  /* a link; nanoseconds from one buffer to the next */
    MEASURE_BUFFERS = 4,   /* a link; how many crossed it */
    MEASURE_BYTES = 5,     /* likewise */
    MEASURE_CORE_BUSY = 6, /* a CPU's number; nanoseconds */
    MEASURE_COUNT,
} PipelineMeasure;

/* A figure for an instant, or for a while. Each PipelineMeasure says what its subject and its value
 * are. */
typedef struct {
    int64_t start_ns;
    int64_t duration_ns;
    int64_t measure;
    int64_t subject;
    int64_t value;
} PipelineReading;

/* The CPU time that a thread of a pipeline's process used in a while. A row without a duration is
 * a check, at a random time, that found the thread running or ready to; its `cpu_ns` is the mean
 * time between checks. */
typedef struct {
    int64_t start_ns;
    int64_t duration_ns;
    int64_t thread_id;
    int64_t cpu; /* where it last ran */
    int64_t cpu_ns;
} ThreadLoad;

typedef union {
    Push push;
    BufferDetails details;
    QueueLevel level;
    StateChange state_change;
    PipelineReading reading;
    ThreadLoad load;
    int64_t values[sizeof(Push) / sizeof(int64_t)];
} PipelineRow;

/* Positions in a row's values. One that a kind lacks is 0. */
typedef struct {
    size_t value_count;
    size_t duration;
    size_t thread;
    size_t link;
    size_t element;
} RowsLayout;

extern const RowsLayout rows_layouts[ROWS_KIND_COUNT];

/* The name of the span that covers a frame's trip. */
#define FRAME_SPAN_NAME "frame"

/* Ids count from 1. Any thread may ask. */
uint32_t pipeline_new_id(void);

uint32_t pipeline_part_id(const PipelinePart *part);

/* Frames a second by a link's caps; 0 if they name no rate. */
double link_frame_rate(const PadLink *link);

const char *element_kind_name(ElementKind kind);   /* "filter", "source", ... */
const char *element_state_name(int state);         /* "null", "ready", "paused", "playing" */
const char *measure_name(PipelineMeasure measure); /* "own-time", "transit", ... */
