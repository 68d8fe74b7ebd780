/* A row of spans becomes its longest span and a few weighted ones, whose count, total and self time
 * add up to the row's to the nanosecond. */
#include "history/unfold/unfolding.h"

#include "history/row_index.h"

#define MAX_PARTS 1000 /* of one row, since a weight has 32 bits */

static uint32_t find_probe(Unfolding *unfolding, const DigestSpans *row)
{
    uint32_t *id =
        ROW_INDEX_CLAIM(&unfolding->ids, (intptr_t)row->name, row->origin, row->deadline_ns, 0);
    if (!*id) {
        *id = probe_new_id();
        unfolding->sink->probe(unfolding->sink, &(Probe){*id, PROBE_SPAN, row->origin, row->name,
                                                         .deadline_ns = MAX(row->deadline_ns, 0),
                                                         .sample_period = 1});
    }
    return *id;
}

static void add_alike(Unfolding *unfolding, uint32_t thread_id, Span span, int64_t count)
{
    span.self_ns = MIN(span.self_ns, span.duration_ns);
    for (int part = 0; count > 0 && part < MAX_PARTS; part++, count -= span.weight) {
        span.weight = MIN(count, UINT32_MAX);
        unfolding->sink->spans(unfolding->sink, &(SpanBatch){thread_id, &span, 1});
    }
}

/* The first spans each take a nanosecond of a remainder. */
static void add_evenly(Unfolding *unfolding, uint32_t thread_id, Span span, const DigestSpans *row)
{
    int64_t longer = row->total_ns % row->count, fuller = row->self_ns % row->count;
    const int64_t cuts[] = {0, MIN(longer, fuller), MAX(longer, fuller), row->count};
    for (size_t i = 0; i + 1 < G_N_ELEMENTS(cuts); i++) {
        span.duration_ns = row->total_ns / row->count + (cuts[i] < longer);
        span.self_ns = row->self_ns / row->count + (cuts[i] < fuller);
        add_alike(unfolding, thread_id, span, cuts[i + 1] - cuts[i]);
    }
}

static void unfold_row(Unfolding *unfolding, const DigestSpans *row)
{
    bool is_single = !row->interval_ns && row->count == 1;
    Span span = {.start_ns = unfolded_time_ns(unfolding, row->time_ns),
                 .duration_ns = row->count == 1 ? row->total_ns : MIN(row->max_ns, row->total_ns),
                 .probe_id = find_probe(unfolding, row),
                 .flags = SPAN_ASYNC | (is_single ? 0 : SPAN_SUMMED)};
    uint32_t thread_id = unfolded_thread_id(unfolding, row->task, span.start_ns);
    DigestSpans rest = {.count = row->count - 1, .total_ns = row->total_ns - span.duration_ns};
    int64_t self_ns = MIN(row->self_ns, row->total_ns);
    rest.self_ns = (int64_t)((__int128)self_ns * rest.total_ns / MAX(row->total_ns, 1));
    span.self_ns = self_ns - rest.self_ns;
    add_alike(unfolding, thread_id, span, 1);
    if (rest.count)
        add_evenly(unfolding, thread_id, span, &rest);
}

void unfold_spans(Unfolding *unfolding)
{
    const GPtrArray *spans = unfolding->digest->spans;
    for (guint i = 0; i < spans->len; i++) {
        const DigestSpans *row = spans->pdata[i];
        if (row->count > 0)
            unfold_row(unfolding, row);
    }
}
