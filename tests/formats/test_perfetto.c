/* Reads traces back as Perfetto does: a stable sort by time, then a stack for each track. */
#include "../store/planted.h"
#include "formats/format.h"
#include "formats/perfetto.pb-c.h"
#include "unit.h"

/* A span's argument is its position in `spans`. Times are so coarse that most of them tie. */
static void plant_children(GArray *spans, int64_t start_ns, int64_t end_ns, uint16_t depth)
{
    while (depth < 5 && start_ns < end_ns && (!depth || g_test_rand_int_range(0, 5))) {
        start_ns += g_test_rand_int_range(0, 3) == 0;
        int64_t duration_ns = g_test_rand_int_range(0, (int)MIN(12, end_ns - start_ns) + 1);
        plant_children(spans, start_ns, start_ns + duration_ns, depth + 1);
        Span span = {start_ns, duration_ns, 0, spans->len, 1, 1, depth, SPAN_HAS_ARGUMENT};
        g_array_append_val(spans, span);
        start_ns += duration_ns;
    }
}

static Perfetto__Trace *export_spans(const GArray *spans)
{
    g_autoptr(Planted) planted = planted_new();
    planted->sink->probe(planted->sink, &(Probe){.id = 1, .name = "span"});
    planted->sink->spans(planted->sink, &(SpanBatch){1, (const Span *)spans->data, spans->len});
    g_autoptr(Recording) recording = planted_finish(planted);
    g_autoptr(Filter) filter = filter_new(recording, &(FilterText){0}, NULL);
    g_autofree char *bytes = NULL;
    size_t size;
    FILE *stream = open_memstream(&bytes, &size);
    g_assert_true(format_perfetto.write_events(&(Export){filter, NULL, NULL, stream}, NULL));
    fclose(stream);
    return perfetto__trace__unpack(NULL, size, (const uint8_t *)bytes);
}

static int compare_packets(const void *left, const void *right, void *data G_GNUC_UNUSED)
{
    const Perfetto__Packet *a = *(Perfetto__Packet *const *)left;
    const Perfetto__Packet *b = *(Perfetto__Packet *const *)right;
    return (a->time_ns > b->time_ns) - (a->time_ns < b->time_ns);
}

/* Returns the highest track's id. */
static uint64_t check_slices(const GArray *spans)
{
    Perfetto__Trace *trace = export_spans(spans);
    g_qsort_with_data(trace->packets, (int)trace->n_packets, sizeof(void *), compare_packets, NULL);
    g_autofree GQueue *stacks = g_new0(GQueue, trace->n_packets);
    guint finished = 0;
    uint64_t highest = 0;
    for (size_t i = 0; i < trace->n_packets; i++) {
        const Perfetto__Event *event = trace->packets[i]->event;
        if (!event)
            continue;
        int64_t time_ns = PLANTED_START_NS + (int64_t)trace->packets[i]->time_ns;
        GQueue *stack = &stacks[event->track_id];
        highest = MAX(highest, event->track_id);
        if (event->type != PERFETTO__EVENT__TYPE__END) {
            Span *span = &g_array_index(spans, Span, event->annotations[0]->number);
            g_assert_cmpint(span->start_ns, ==, time_ns);
            g_assert_true(!span->duration_ns || span->depth == stack->length);
            g_queue_push_tail(stack, span);
        }
        if (event->type != PERFETTO__EVENT__TYPE__BEGIN) {
            const Span *span = g_queue_pop_tail(stack);
            g_assert_cmpint(span->start_ns + span->duration_ns, ==, time_ns);
            finished++;
        }
    }
    g_assert_cmpuint(finished, ==, spans->len);
    perfetto__trace__free_unpacked(trace, NULL);
    return highest;
}

TEST(perfetto, nested_spans_keep_their_depth_and_duration_when_their_times_tie)
{
    g_autoptr(GArray) spans = g_array_new(FALSE, FALSE, sizeof(Span));
    plant_children(spans, PLANTED_START_NS, PLANTED_START_NS + 10000, 0);
    g_assert_cmpuint(spans->len, >, 2000);
    check_slices(spans);
}

TEST(perfetto, overlapping_spans_keep_their_durations_on_a_few_tracks)
{
    g_autoptr(GArray) spans = g_array_new(FALSE, FALSE, sizeof(Span));
    for (int64_t end_ns = PLANTED_START_NS + 20; spans->len < 2000; end_ns++) {
        int64_t duration_ns = g_test_rand_int_range(0, 20);
        Span span = {end_ns - duration_ns,          duration_ns, 0, spans->len, 1, 1, 0,
                     SPAN_HAS_ARGUMENT | SPAN_ASYNC};
        g_array_append_val(spans, span);
    }
    g_assert_cmpuint(check_slices(spans), <, 30);
}
