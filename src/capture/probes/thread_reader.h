/* Turns the records of one ring of libsonde into spans, counter readings, tallies and losses. */
#pragma once

#include "capture/channel/ring_reader.h"
#include "capture/channel/tick_clock.h"
#include "capture/probes/pairing.h"
#include "capture/probes/tallies.h"

/* The end of a span that another thread began, whose beginning may not have been read yet. */
typedef struct {
    SpanKey key;
    int64_t end_ns;
    SpanFlags flags;
} ForeignEnd;

/* What the threads of one process share. */
typedef struct {
    Sink *sink;
    TickClock *clock;
    ProbeTable probes;
    Pairing pairing;
    GArray *foreign_ends; /* ForeignEnd */
} ProcessState;

typedef struct {
    RingReader ring;
    SpanStack stack; /* whose thread id is set before the first read */
    Tallies tallies;
    GovernorWindow window;
    uint64_t last_begin_ticks;
    uint64_t last_ticks;
    uint64_t dropped; /* as reported so far */
    int64_t tallied_ns;
    bool is_damaged;
} ThreadReader;

/* An old ring was in use before this recording, and its counts so far are not ours. */
void thread_reader_init(ThreadReader *reader, Channel *channel, uint32_t index, bool is_old,
                        int64_t start_ns);

/* Reads up to the clock's latest anchor. True if there was anything. */
bool thread_reader_read(ThreadReader *reader, ProcessState *process, RingPass *pass);

/* Reports what is left and frees the reader's memory. If the thread has ended, another may yet end
 * its open spans; if not, they were still open at `end_ns`. */
void thread_reader_finish(ThreadReader *reader, ProcessState *process, bool has_ended,
                          int64_t end_ns);
