/* A history keeps sums of spans rather than each, so its timeline has their figures for each step.
 */
#pragma once

#include "store/recording.h"

typedef struct SpanSteps SpanSteps;

/* Borrows the recording, which was made from a history. */
SpanSteps *span_steps_new(const Recording *recording);
void span_steps_free(SpanSteps *steps);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SpanSteps, span_steps_free)

void span_steps_add(SpanSteps *steps, const Probe *probe, const Span *span);

/* Appends new counter Tracks, with ranks from `first_rank` up. */
void span_steps_make_tracks(SpanSteps *steps, int64_t first_rank, GPtrArray *tracks);
