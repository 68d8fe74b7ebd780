#include "analysis/late_spans.h"

#include "store/pair_table.h"
#include "store/replay.h"
#include "store/sorted_rows.h"

typedef struct {
    Sink sink;
    const Recording *recording;
    const char *name;
    int64_t total;
    GArray *late;
    PairTable steps; /* numbers, by their starts */
    PairTable sums;  /* positions plus one */
} Finder;

static void add_late(Finder *finder, const Span *span, const Probe *probe, const Thread *thread)
{
    LateSpans late = {
        span->start_ns, span->duration_ns, span->weight, span->flags & SPAN_SUMMED, probe, thread};
    if (!late.is_summed) {
        g_array_append_val(finder->late, late);
        return;
    }
    uint32_t *step = pair_table_claim(&finder->steps, 0, span->start_ns);
    *step = *step ?: finder->steps.count;
    uint32_t *number =
        pair_table_claim(&finder->sums, *step, (uint64_t)probe->id << 32 | thread->id);
    if (!*number) {
        *number = g_array_append_val(finder->late, late)->len;
        return;
    }
    LateSpans *sum = &g_array_index(finder->late, LateSpans, *number - 1);
    sum->count += late.count;
    sum->duration_ns = MAX(sum->duration_ns, late.duration_ns);
}

static void add_spans(Sink *sink, const SpanBatch *batch)
{
    Finder *finder = (Finder *)sink;
    for (const Span *span = batch->spans; span < batch->spans + batch->count; span++) {
        const Probe *probe = recording_probe(finder->recording, span->probe_id);
        if (!probe->deadline_ns || (finder->name && !g_str_equal(probe->name, finder->name)))
            continue;
        finder->total += span->weight;
        if (span->duration_ns > probe->deadline_ns)
            add_late(finder, span, probe, recording_thread(finder->recording, batch->thread_id));
    }
}

GArray *late_spans_find(const Filter *filter, const char *name, int64_t *total, GError **error)
{
    g_autoptr(GArray) late = g_array_new(FALSE, FALSE, sizeof(LateSpans));
    Finder finder = {{.spans = add_spans}, filter->recording, name, .late = late};
    bool is_read = recording_replay(filter, &finder.sink, error);
    pair_table_clear(&finder.steps);
    pair_table_clear(&finder.sums);
    rows_sort(late, rows_compare_times);
    *total = finder.total;
    return is_read ? g_steal_pointer(&late) : NULL;
}
