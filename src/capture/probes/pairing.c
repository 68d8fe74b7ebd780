#include "capture/probes/pairing.h"

/* Only spans that are never ended pile up this far. */
#define MAX_DEPTH 32768
#define MAX_STRAYS (1 << 18)

typedef struct Stray Stray;
struct Stray {
    OpenSpan span; /* first, so that its key is the table's */
    uint32_t thread_id;
    uint16_t depth;
    bool is_expected; /* it began as asynchronous, so it lasts for as long as no end comes */
    int64_t seen_ns;  /* it is known to have been open until then */
    Stray *twin;      /* another with the same key, which a coarse clock allows */
};

static guint hash_key(const void *pointer)
{
    const SpanKey *key = pointer;
    return (key->start_ticks + ((uint64_t)key->tid << 32) + key->probe_id) *
               UINT64_C(0x9e3779b97f4a7c15) >>
           32;
}

static gboolean keys_equal(const void *left, const void *right)
{
    return span_key_equal(left, right);
}

void pairing_init(Pairing *pairing, Sink *sink)
{
    *pairing = (Pairing){.sink = sink, .strays = g_hash_table_new(hash_key, keys_equal)};
}

void pairing_flush(Pairing *pairing)
{
    SpanBatch batch = {pairing->batch_thread_id, pairing->batch, pairing->batch_count};
    if (batch.count)
        pairing->sink->spans(pairing->sink, &batch);
    pairing->batch_count = 0;
}

static void give_up_on_strays(Pairing *pairing, int64_t now_ns)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, pairing->strays);
    for (Stray *stray; g_hash_table_iter_next(&iterator, (void **)&stray, NULL);) {
        g_hash_table_iter_remove(&iterator);
        while (stray) {
            bool is_surely_open = stray->is_expected && pairing->last_loss_ns < stray->seen_ns;
            pairing_emit(pairing, stray->thread_id, &stray->span, stray->depth,
                         is_surely_open ? now_ns : stray->seen_ns, SPAN_OPEN);
            Stray *twin = stray->twin;
            g_free(stray);
            stray = twin;
        }
    }
    pairing->stray_count = 0;
}

void pairing_finish(Pairing *pairing, int64_t end_ns)
{
    give_up_on_strays(pairing, end_ns);
    pairing_flush(pairing);
    g_hash_table_unref(pairing->strays);
}

static void add_stray(Pairing *pairing, Stray stray)
{
    if (pairing->stray_count == MAX_STRAYS)
        give_up_on_strays(pairing, stray.seen_ns);
    pairing->stray_count++;
    stray.twin = g_hash_table_lookup(pairing->strays, &stray.span.key);
    Stray *copy = g_new(Stray, 1);
    *copy = stray;
    g_hash_table_add(pairing->strays, copy);
}

static bool end_stray(Pairing *pairing, SpanKey key, int64_t end_ns, SpanFlags flags)
{
    Stray *stray = NULL;
    if (!g_hash_table_steal_extended(pairing->strays, &key, (void **)&stray, NULL))
        return false;
    if (stray->twin)
        g_hash_table_add(pairing->strays, stray->twin);
    pairing->stray_count--;
    pairing_emit(pairing, stray->thread_id, &stray->span, stray->depth,
                 flags & SPAN_OPEN ? stray->seen_ns : end_ns, flags);
    g_free(stray);
    return true;
}

void pairing_begin_async(Pairing *pairing, const SpanStack *stack, const OpenSpan *span)
{
    add_stray(pairing, (Stray){.span = *span,
                               .thread_id = stack->thread_id,
                               .is_expected = true,
                               .seen_ns = span->start_ns});
}

static void scatter_above(Pairing *pairing, SpanStack *stack, size_t depth, int64_t time_ns,
                          SpanFlags flags)
{
    for (; stack->depth > depth; stack->depth--) {
        OpenSpan *span = &stack->spans[stack->depth - 1];
        if (stack->depth > 1)
            span[-1].inner_ns += span->inner_ns;
        span->flags |= flags;
        add_stray(pairing, (Stray){.span = *span,
                                   .thread_id = stack->thread_id,
                                   .depth = flags & SPAN_ASYNC ? 0 : stack->depth - 1,
                                   .seen_ns = MAX(time_ns, span->start_ns)});
    }
}

void pairing_scatter(Pairing *pairing, SpanStack *stack, int64_t time_ns, SpanFlags flags)
{
    scatter_above(pairing, stack, 0, time_ns, flags);
}

void pairing_lose(Pairing *pairing, SpanStack *stack, int64_t start_ns, int64_t end_ns)
{
    pairing->last_loss_ns = MAX(pairing->last_loss_ns, end_ns);
    scatter_above(pairing, stack, 0, start_ns, SPAN_INNER_LOST);
}

/* Starts rise towards the top, so the search is a binary one. Gives the span's depth from 1. */
static size_t find_on_stack(const SpanStack *stack, SpanKey key)
{
    size_t low = 0, high = stack->depth;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (stack->spans[middle].key.start_ticks <= key.start_ticks)
            low = middle + 1;
        else
            high = middle;
    }
    for (; low && stack->spans[low - 1].key.start_ticks == key.start_ticks; low--) {
        if (span_key_equal(&stack->spans[low - 1].key, &key))
            return low;
    }
    return 0;
}

bool pairing_end_any(Pairing *pairing, SpanStack *stack, SpanKey key, int64_t end_ns,
                     SpanFlags flags)
{
    size_t depth = stack && stack->tid == key.tid ? find_on_stack(stack, key) : 0;
    if (!depth)
        return end_stray(pairing, key, end_ns, flags);
    if (flags & SPAN_CROSS_THREAD) {
        scatter_above(pairing, stack, depth - 1, end_ns, SPAN_ASYNC);
        return end_stray(pairing, key, end_ns, flags);
    }
    scatter_above(pairing, stack, depth, end_ns, SPAN_ASYNC);
    pairing_pop(pairing, stack, end_ns, flags);
    return true;
}

void pairing_close_stack(Pairing *pairing, SpanStack *stack, int64_t end_ns)
{
    while (stack->depth)
        pairing_pop(pairing, stack, end_ns, SPAN_OPEN);
    g_clear_pointer(&stack->spans, g_free);
    stack->capacity = 0;
}

void pairing_make_room(Pairing *pairing, SpanStack *stack)
{
    if (stack->capacity == MAX_DEPTH) {
        pairing_scatter(pairing, stack, stack->spans[stack->depth - 1].start_ns, SPAN_ASYNC);
        return;
    }
    stack->capacity = MAX(2 * stack->capacity, 16);
    stack->spans = g_renew(OpenSpan, stack->spans, stack->capacity);
}
