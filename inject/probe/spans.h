/* Writes the beginnings and ends of spans, for macros and hooks alike, to an entered writer.
 *
 * A sonde_span is the start's ticks and a token: the probe's number above the TID. The writer's
 * memo is the last span begun, until one ends; ending that one takes a single word. */
#pragma once

#include "probe/thread_state.h"

#pragma GCC visibility push(hidden)

#define NO_SPAN ((sonde_span){0, 0})

typedef struct {
    uint32_t probe;
    uint32_t period; /* the program's own; the governor may have set a longer one */
    BeginFlags flags;
    int64_t argument;
} Beginning;

/* The general ways, which work in any state. */
sonde_span spans_begin(RingWriter *writer, const Beginning *beginning);
void spans_end(RingWriter *writer, unsigned type, sonde_span span);

static inline sonde_span spans_remember(RingWriter *writer, uint32_t probe, uint64_t ticks)
{
    sonde_span span = {ticks, (uint64_t)probe << 32 | writer->tid};
    writer->memo[0] = span.private_start;
    writer->memo[1] = span.private_token;
    return span;
}

static inline uint32_t spans_probe_of(sonde_span span)
{
    return (span.private_token >> 32) % PROBE_LIMIT;
}

/* The quick ways, which do nothing and give false unless all is prepared. */
static inline bool spans_try_begin(RingWriter *writer, uint32_t probe, const uint64_t *details,
                                   sonde_span *span)
{
    uint64_t ticks = ticks_counter();
    if (!ring_is_ready(writer, ticks, 3) || unlikely(!ring_is_open(writer)))
        return false;
    ring_append(writer, details ? RECORD_BEGIN_WITH : RECORD_BEGIN, probe, ticks, details,
                details ? 2 : 0);
    *span = spans_remember(writer, probe, ticks);
    return true;
}

static inline bool spans_try_end(RingWriter *writer, sonde_span span)
{
    uint64_t ticks = ticks_counter();
    if (!ring_is_ready(writer, ticks, 3))
        return false;
    if (likely(writer->memo[0] == span.private_start && writer->memo[1] == span.private_token)) {
        ring_append(writer, RECORD_END_LEAF, spans_probe_of(span), ticks, NULL, 0);
    } else {
        uint64_t beginning[] = {span.private_start, (uint32_t)span.private_token};
        ring_append(writer, RECORD_END, spans_probe_of(span), ticks, beginning, 2);
    }
    writer->memo[1] = 0;
    return true;
}

#pragma GCC visibility pop
