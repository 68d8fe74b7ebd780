#include "recorder/flight/window.h"
#include "unit.h"

#define HOUR_NS INT64_C(3600000000000)
#define BATCH_SPANS 1000

static void count_miss(void *misses, G_GNUC_UNUSED const Probe *probe,
                       G_GNUC_UNUSED const Span *span)
{
    (*(int *)misses)++;
}

TEST(window, keeps_the_newest_events_within_its_memory)
{
    int misses = 0;
    Window *window = window_new(HOUR_NS, 0, count_miss, &misses);
    Sink *sink = window_sink(window);
    sink->probe(sink, &(Probe){.id = 1, .name = "turn", .deadline_ns = BATCH_SPANS - 2});
    int64_t written = 0;
    for (int batch = 0; batch < 2000; batch++) {
        Span spans[BATCH_SPANS];
        for (int i = 0; i < BATCH_SPANS; i++)
            spans[i] = (Span){.start_ns = written++, .duration_ns = i, .probe_id = 1};
        sink->spans(sink, &(SpanBatch){1, spans, BATCH_SPANS});
    }
    g_auto(WindowContents) contents = window_copy(window);
    window_free(window);

    size_t bytes = 0;
    int64_t previous = -1;
    for (guint i = 0; i < contents.slices->len; i++) {
        bytes += slice_size_bytes(contents.slices->pdata[i]);
        Entry entry;
        for (size_t position = 0; slice_next(contents.slices->pdata[i], &position, &entry);) {
            g_assert_true(previous < 0 || entry.span.span.start_ns == previous + 1);
            previous = entry.span.span.start_ns;
        }
    }
    g_assert_cmpint(previous, ==, written - 1);
    g_assert_cmpuint(bytes, <=, WINDOW_MAX_BYTES);
    g_assert_cmpuint(bytes, >, WINDOW_MAX_BYTES / 2);
    g_assert_cmpint(misses, ==, 2000);
}
