#include "store/span_columns.h"

/* Inlined with a constant column, so that each loop below is made for one. */
static inline __attribute__((always_inline)) int64_t value_of(const Span *span, uint32_t thread_id,
                                                              int column)
{
    switch (column) {
    case SPANS_START:
        return span->start_ns;
    case SPANS_DURATION:
        return span->duration_ns;
    case SPANS_INNER:
        return (int64_t)((uint64_t)span->duration_ns - span->self_ns);
    case SPANS_THREAD:
        return thread_id;
    case SPANS_PROBE:
        return span->probe_id;
    case SPANS_DEPTH:
        return span->depth;
    case SPANS_FLAGS:
        return span->flags;
    case SPANS_WEIGHT:
        return span->weight;
    default:
        return span->argument;
    }
}

static inline __attribute__((always_inline)) void
append_column(Batch *batch, uint32_t thread_id, const Span *spans, size_t count, int column)
{
    int64_t *restrict values = batch->columns[column];
    size_t row_count = batch->row_count;
    if (batch->constant_columns >> column & 1) {
        int64_t first = row_count ? values[0] : value_of(spans, thread_id, column), differences = 0;
        values[0] = first;
#pragma GCC unroll 8
        for (size_t i = 0; i < count; i++)
            differences |= value_of(&spans[i], thread_id, column) ^ first;
        if (!differences)
            return;
        batch->constant_columns &= ~(1U << column);
        for (size_t row = 1; row < row_count; row++)
            values[row] = first;
    }
#pragma GCC unroll 8
    for (size_t i = 0; i < count; i++)
        values[row_count + i] = value_of(&spans[i], thread_id, column);
}

void span_columns_append(Batch *batch, uint32_t thread_id, const Span *spans, size_t count)
{
    /* A chunk's range is read from every row of the first two. */
    if (!batch->row_count)
        batch->constant_columns = ~(1U << SPANS_START | 1U << SPANS_DURATION);
#pragma GCC unroll 16
    for (int column = 0; column <= SPANS_ARGUMENT; column++)
        append_column(batch, thread_id, spans, count, column);
    batch->row_count += count;
}
