/* Splits a frame's trip through a pipeline, leg by leg, and puts the element into each culprit. */
#pragma once

#include "analysis/why/split.h"

/* A new array of the turn's Legs; NULL if it is no frame's trip. */
GArray *turn_legs(const Inquiry *inquiry, const Turn *turn);

/* A leg on a thread, as a turn of its own. */
static inline Turn leg_turn(const Leg *leg)
{
    return (Turn){.start_ns = leg->start_ns, .end_ns = leg->end_ns, .thread_id = leg->thread_id};
}

/* As split_turn() and split_timeline(). In Split.spans, the names are elements'. */
void split_trip(Inquiry *inquiry, const GArray *legs, Split *split);
void split_trip_timeline(Inquiry *inquiry, const GArray *legs, GArray *steps);
