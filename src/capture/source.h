/* A source observes one kind of data and puts it into the sink.
 *
 * To add one: embed a Source as the first member of its state, write a constructor that acquires
 * all that may be refused, and list that in recorder/recorder.c. */
#pragma once

#include "capture/sequencer.h"
#include "capture/stack_builder.h"
#include "capture/target.h"
#include "capture/tasks.h"
#include "model/sink.h"

typedef struct BpfSession BpfSession;
typedef struct Watcher Watcher;
typedef struct Interpreters Interpreters;

/* What the sources of one run share. It outlives them. */
typedef struct {
    const Target *target;
    Sequencer *sequencer;
    BpfSession *bpf;  /* NULL on the perf back end */
    Watcher *watcher; /* likewise */
    /* These are NULL until the sources start, so that a refusal leaves no recording behind. */
    Sink *sink;
    Tasks *tasks;
    StackBuilder *stacks;
    Interpreters *interpreters;
    /* "NAME=VALUE" strings, which a constructor may add for a launched command. */
    GPtrArray *environment;
    int epoll_fd;
    int64_t drain_ns;       /* the drain thread's: when the present drain began */
    int frequency_hz;       /* atomic: what CPU sampling should run at */
    int64_t kernel_time_ns; /* atomic: what the BPF sampler has taken so far */
} Capture;

/* Has the sources drained early whenever `fd` becomes readable, until it is closed. */
void capture_wake_on(Capture *capture, int fd);

/* What a source has dropped since it last told the sink. */
typedef struct {
    const char *source;
    int64_t since_ns;
    int64_t count;
} LossCounter;

/* Tells the sink of any losses, and starts the next interval. */
void capture_count_losses(Capture *capture, LossCounter *counter, int64_t now_ns);

typedef struct Source Source;
struct Source {
    /* Called before a launched command is let go. */
    bool (*start)(Source *source, GError **error);
    /* Called on the drain thread, at least ten times a second, or four for a roster. It must not
     * block. May be NULL. */
    void (*drain)(Source *source);
    /* Called on the drain thread. One more drain follows, then the sequencer runs dry. */
    void (*stop)(Source *source);
    /* Called last, last source first, with any sink still taking events; also if it never started.
     */
    void (*free)(Source *source);
};
