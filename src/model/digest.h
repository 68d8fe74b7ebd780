/* A digest is what was observed over some time, summed, with every name spelt out. It needs no
 * binary, no process and no other digest. The agent makes one at each flush and gives it to its
 * outlets, and a history answers a query with one.
 *
 * Its times are the wall clock's, in nanoseconds since 1970. Strings are in any bytes, and never
 * NULL inside a digest: "" is unknown. It owns all that it points to, and equal tasks, frames and
 * stacks are the same pointer. */
#pragma once

#include "model/sample.h"
#include "model/series.h"
#include "model/span.h"

/* A thread; a process with `tid` 0; or a machine with only `host`. */
typedef struct {
    const char *host;
    const char *process; /* its name, after any rewriting: the "service" */
    const char *container;
    const char *pod;
    const char *command_line;
    const char *thread;
    int32_t pid;
    int32_t tid;
} DigestTask;

/* A function, without a line or an address, so that all the samples in it merge. */
typedef struct {
    const char *binary; /* as Binary's path */
    const char *function;
    const char *file;
    BinaryKind kind;
    NamingLevel level;
    bool is_inlined; /* into the frame that calls it */
} DigestFrame;

typedef struct {
    uint64_t hash; /* of the content, so it is the same on every host */
    StackEnd end;
    uint32_t frame_count;
    const DigestFrame *frames[]; /* innermost first */
} DigestStack;

/* Most types are sums over [time, time + interval). mem-inuse and hbm-inuse are levels instead:
 * what was held at the interval's end. A task's process is reported whole each time, with a row of
 * 0 and an empty stack if it holds nothing. So over a longer time, only its last report counts. */
typedef struct {
    int64_t time_ns;
    int64_t interval_ns;
    const DigestTask *task;
    const DigestStack *stack;
    ProfileType type;
    int32_t unit; /* the CPU; for hbm types the GPU; or -1 */
    /* The rate of CPU samples can change, so only their `value`, in nanoseconds, can be compared.
     */
    int64_t count;
    int64_t value;
} DigestSample;

/* Spans of one name that began in [time, time + interval), lasted about as long as each other, and
 * were all late or all on time. With an interval of 0 it is one span, which began at `time_ns`. */
typedef struct {
    int64_t time_ns;
    int64_t interval_ns;
    const DigestTask *task;
    const char *name;
    ProbeOrigin origin;
    int64_t deadline_ns; /* 0 for none */
    int64_t count;
    int64_t total_ns;
    int64_t self_ns;
    int64_t max_ns;
} DigestSpans;

static inline bool digest_spans_are_late(const DigestSpans *spans)
{
    return spans->deadline_ns && spans->max_ns > spans->deadline_ns;
}

/* As a Reading. */
typedef struct {
    int64_t time_ns;
    int64_t duration_ns;
    const DigestTask *task;
    const MetricSeries *series; /* interned */
    int64_t amount;
    int64_t base;
} DigestReading;

/* The values are stored. */
typedef enum {
    NOTE_COVERED = 0,  /* the agent ran for this time, sampling at `number` Hz */
    NOTE_LOSS = 1,     /* `number` records of the source `key` were dropped */
    NOTE_WARNING = 2,  /* `text` */
    NOTE_PROPERTY = 3, /* `key` was `text`; docs/recording.md lists the keys */
} NoteKind;

/* A fact about one host over some time. */
typedef struct {
    int64_t time_ns;
    int64_t interval_ns;
    NoteKind kind;
    const char *host;
    const char *key;
    const char *text;
    int64_t number;
} DigestNote;

typedef struct DigestTables DigestTables;

typedef struct {
    int64_t start_ns;
    int64_t end_ns;
    /* In the order in which they were first added. */
    GPtrArray *stacks;  /* DigestStack */
    GPtrArray *samples; /* DigestSample */
    GPtrArray *spans;   /* DigestSpans */
    GArray *readings;   /* DigestReading */
    GArray *notes;      /* DigestNote */
    DigestTables *tables;
} Digest;

/* One thread fills it. After that any may read it. */
Digest *digest_new(int64_t start_ns, int64_t end_ns);
void digest_free(Digest *digest);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Digest, digest_free)

/* These give the digest's own copy. Strings are borrowed, and may be NULL; a stack's frames must be
 * this digest's. */
const DigestTask *digest_task(Digest *digest, const DigestTask *task);
const DigestFrame *digest_frame(Digest *digest, const DigestFrame *frame);
const DigestStack *digest_stack(Digest *digest, const DigestFrame *const *frames,
                                size_t frame_count, StackEnd end);

/* A row's task and stack must be this digest's, and its strings are borrowed. Samples that differ
 * only in their amounts are summed, and so are spans whose mean durations lie within 1/64. */
void digest_add_sample(Digest *digest, const DigestSample *sample);
void digest_add_spans(Digest *digest, const DigestSpans *spans);
void digest_add_reading(Digest *digest, const DigestReading *reading);
void digest_add_note(Digest *digest, const DigestNote *note);

/* Spans of durations with one class may share a row. */
int32_t digest_duration_class(int64_t duration_ns);
