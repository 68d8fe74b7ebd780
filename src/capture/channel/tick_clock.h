/* Turns targets' ticks into the recording's time. NTP keeps changing CLOCK_MONOTONIC's rate, so the
 * two are read together again and again, and ticks are interpolated between those anchors. The
 * conversion never goes backwards, and so keeps spans inside their parents. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "wire/ticks.h"

typedef struct {
    uint64_t ticks;
    int64_t time_ns;
} TickAnchor;

typedef struct {
    TickSource source;
    GArray *anchors;
    TickAnchor latest;
    /* The stretch between two anchors that was used last. */
    TickAnchor from;
    uint64_t length_ticks;
    uint64_t ns_per_tick; /* times 2^32 */
} TickClock;

/* The CPU's counter if the kernel keeps its own time by it, and so has found it steady and equal
 * on all CPUs. */
TickSource tick_source_choose(void);

/* Takes the first anchor. */
void tick_clock_init(TickClock *clock, TickSource source);
void tick_clock_clear(TickClock *clock);

/* Takes an anchor now, or adds a given one. */
void tick_clock_advance(TickClock *clock);
void tick_clock_add(TickClock *clock, TickAnchor anchor);

/* What reading the ticks once costs. */
double tick_clock_cost_ns(const TickClock *clock);

int64_t tick_clock_convert_slowly(TickClock *clock, uint64_t ticks);

/* The nanoseconds in fewer than `length_ticks` ticks of the present stretch. */
static inline int64_t tick_clock_scale(const TickClock *clock, uint64_t elapsed)
{
    return (int64_t)((unsigned __int128)elapsed * clock->ns_per_tick >> 32);
}

/* Ticks outside the anchors give the nearest one's time. */
static inline int64_t tick_clock_convert(TickClock *clock, uint64_t ticks)
{
    uint64_t elapsed = ticks - clock->from.ticks;
    if (G_UNLIKELY(elapsed >= clock->length_ticks))
        return tick_clock_convert_slowly(clock, ticks);
    return clock->from.time_ns + tick_clock_scale(clock, elapsed);
}
