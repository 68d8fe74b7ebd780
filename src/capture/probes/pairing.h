/* Pairs one process's beginnings and ends into spans, and works out their self times.
 *
 * An end names its beginning, so a pair is always a true one. Spans that nest wait on their
 * thread's stack. The rest are strays: asynchronous ones, and those overtaken by an outer span's
 * end, a drop or the end of their thread. Any thread may still end a stray. */
#pragma once

#include "model/sink.h"

/* What an end knows of its beginning. */
typedef struct {
    uint64_t start_ticks;
    uint32_t probe_id;
    uint32_t tid; /* as the target sees it */
} SpanKey;

typedef struct {
    SpanKey key;
    int64_t start_ns;
    uint64_t inner_ns; /* what the spans inside it account for, so far */
    int64_t argument;
    uint32_t weight;
    uint16_t flags;
} OpenSpan;

typedef struct {
    uint32_t thread_id;
    uint32_t tid;
    OpenSpan *spans;
    size_t depth;
    size_t capacity;
} SpanStack;

#define PAIRING_BATCH_SPANS 256

typedef struct {
    Sink *sink;
    GHashTable *strays;
    size_t stray_count;
    int64_t last_loss_ns;
    uint32_t batch_thread_id;
    size_t batch_count;
    Span batch[PAIRING_BATCH_SPANS];
} Pairing;

void pairing_init(Pairing *pairing, Sink *sink);

/* Gives the remaining strays to the sink as open spans. The process was last seen at `end_ns`. */
void pairing_finish(Pairing *pairing, int64_t end_ns);

/* Gives the sink the spans that have ended. */
void pairing_flush(Pairing *pairing);

void pairing_begin_async(Pairing *pairing, const SpanStack *stack, const OpenSpan *span);

/* Ends a span of this stack, or else a stray; `stack` may be NULL. False if it is neither. */
bool pairing_end_any(Pairing *pairing, SpanStack *stack, SpanKey key, int64_t end_ns,
                     SpanFlags flags);

/* Makes strays of the whole stack, which is known to have been open until `time_ns`. */
void pairing_scatter(Pairing *pairing, SpanStack *stack, int64_t time_ns, SpanFlags flags);

/* The same, because the thread's records from `start_ns` to `end_ns` are missing. */
void pairing_lose(Pairing *pairing, SpanStack *stack, int64_t start_ns, int64_t end_ns);

/* Gives the whole stack to the sink as spans still open at `end_ns`, and frees it. */
void pairing_close_stack(Pairing *pairing, SpanStack *stack, int64_t end_ns);

void pairing_make_room(Pairing *pairing, SpanStack *stack);

/* The place for a new innermost span, which the caller fills. */
static inline OpenSpan *pairing_push(Pairing *pairing, SpanStack *stack)
{
    if (G_UNLIKELY(stack->depth == stack->capacity))
        pairing_make_room(pairing, stack);
    return &stack->spans[stack->depth++];
}

/* The place for the next span of a thread, with room for at least one. */
static inline Span *pairing_next_in_batch(Pairing *pairing, uint32_t thread_id)
{
    if (G_UNLIKELY(pairing->batch_count == PAIRING_BATCH_SPANS ||
                   pairing->batch_thread_id != thread_id)) {
        pairing_flush(pairing);
        pairing->batch_thread_id = thread_id;
    }
    return &pairing->batch[pairing->batch_count];
}

/* Returns the time that the span accounts for in the one around it. Self time is kept from going
 * negative: that would be unbiased, but in a sampled recursion each level's weight multiplies the
 * error of the next. A hostile weight may make sums wrap, so they are unsigned. */
static inline uint64_t pairing_emit(Pairing *pairing, uint32_t thread_id, const OpenSpan *span,
                                    size_t depth, int64_t end_ns, SpanFlags flags)
{
    Span *out = pairing_next_in_batch(pairing, thread_id);
    int64_t duration_ns = MAX(end_ns - span->start_ns, 0);
    uint64_t self_ns = duration_ns - MIN(span->inner_ns, (uint64_t)duration_ns);
    out->start_ns = span->start_ns;
    out->duration_ns = duration_ns;
    out->self_ns = (int64_t)self_ns;
    out->argument = span->argument;
    out->probe_id = span->key.probe_id;
    out->weight = span->weight;
    out->depth = depth;
    out->flags = span->flags | flags;
    pairing->batch_count++;
    return duration_ns + (span->weight - 1) * self_ns;
}

/* Charges time to the innermost open span, if there is one, as spent in spans inside it. */
static inline void pairing_cover(SpanStack *stack, uint64_t covered_ns, bool is_sampled)
{
    if (!stack->depth)
        return;
    OpenSpan *span = &stack->spans[stack->depth - 1];
    span->inner_ns += covered_ns;
    if (is_sampled)
        span->flags |= SPAN_INNER_SAMPLED;
}

static inline void pairing_pop(Pairing *pairing, SpanStack *stack, int64_t end_ns, SpanFlags flags)
{
    const OpenSpan *span = &stack->spans[--stack->depth];
    pairing_cover(stack, pairing_emit(pairing, stack->thread_id, span, stack->depth, end_ns, flags),
                  span->weight > 1);
}

static inline bool span_key_equal(const SpanKey *a, const SpanKey *b)
{
    return a->start_ticks == b->start_ticks && a->probe_id == b->probe_id && a->tid == b->tid;
}

/* pairing_end_any(), made quick for the innermost span. */
static inline bool pairing_end(Pairing *pairing, SpanStack *stack, SpanKey key, int64_t end_ns,
                               SpanFlags flags)
{
    if (G_UNLIKELY(!stack->depth || !span_key_equal(&stack->spans[stack->depth - 1].key, &key)))
        return pairing_end_any(pairing, stack, key, end_ns, flags);
    pairing_pop(pairing, stack, end_ns, flags);
    return true;
}
