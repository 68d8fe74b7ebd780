#include "store/replay.h"

#include "planted.h"
#include "unit.h"

typedef struct {
    Sink sink;
    GArray *spans;
    int64_t counter_sum;
    int64_t tally_sum;
} Replayed;

static void on_spans(Sink *sink, const SpanBatch *batch)
{
    g_assert_cmpuint(batch->thread_id, ==, 1);
    g_array_append_vals(((Replayed *)sink)->spans, batch->spans, batch->count);
}

static void on_counter(Sink *sink, const CounterReading *reading)
{
    ((Replayed *)sink)->counter_sum += reading->value;
}

static void on_tally(Sink *sink, const Tally *tally)
{
    ((Replayed *)sink)->tally_sum += tally->value * tally->count;
}

/* Each member changes so rarely that its column starts to vary in the middle of some chunks. */
static void change_now_and_then(Span *span)
{
    int value = g_test_rand_int_range(1, 1000);
    switch (g_test_rand_int_range(0, 60000)) {
    case 0:
        span->argument = -value;
        break;
    case 1:
        span->weight = value;
        break;
    case 2:
        span->depth = value;
        break;
    case 3:
        span->flags = value % 32;
        break;
    case 4:
        span->probe_id = 3 - span->probe_id;
        break;
    case 5:
        span->self_ns -= value;
        break;
    default:
        span->duration_ns += value % 2;
        span->self_ns += value % 2;
    }
    span->start_ns += value;
}

TEST(replay, gives_back_what_the_sink_was_given)
{
    g_autoptr(Planted) planted = planted_new();
    Sink *sink = planted->sink;
    sink->probe(sink, &(Probe){.id = 1, .name = "first"});
    sink->probe(sink, &(Probe){.id = 2, .name = "second", .deadline_ns = 5});
    const size_t count = 150000;
    g_autofree Span *spans = g_new(Span, count);
    Span span = {.start_ns = PLANTED_START_NS, .probe_id = 1, .weight = 1};
    for (size_t i = 0; i < count; i++) {
        change_now_and_then(&span);
        spans[i] = span;
    }
    for (size_t done = 0, size; done < count; done += size) {
        size = g_test_rand_int_range(1, 700);
        size = MIN(size, count - done);
        sink->spans(sink, &(SpanBatch){1, spans + done, size});
    }
    sink->counter(sink, &(CounterReading){PLANTED_START_NS, 1, 1, -9});
    sink->tally(sink, &(Tally){PLANTED_START_NS, 1, 2, 7, 6});

    g_autoptr(Recording) recording = planted_finish(planted);
    g_autoptr(Filter) filter = filter_new(recording, &(FilterText){0}, NULL);
    g_autoptr(GArray) got = g_array_new(FALSE, FALSE, sizeof(Span));
    Replayed replayed = {.sink = {.spans = on_spans, .counter = on_counter, .tally = on_tally},
                         .spans = got};
    g_assert_true(recording_replay(filter, &replayed.sink, NULL));
    g_assert_cmpint(recording_probe(recording, 2)->deadline_ns, ==, 5);
    g_assert_cmpint(replayed.counter_sum, ==, -9);
    g_assert_cmpint(replayed.tally_sum, ==, 42);
    g_assert_cmpuint(got->len, ==, count);
    const size_t size = offsetof(Span, flags) + sizeof span.flags;
    for (size_t i = 0; i < count; i++)
        g_assert_cmpmem(&g_array_index(got, Span, i), size, &spans[i], size);
}

TEST(replay, refuses_a_span_of_an_unknown_probe)
{
    g_autoptr(Planted) planted = planted_new();
    Span span = {.start_ns = PLANTED_START_NS, .probe_id = 9, .weight = 1};
    planted->sink->spans(planted->sink, &(SpanBatch){1, &span, 1});
    g_autoptr(Recording) recording = planted_finish(planted);
    g_autoptr(Filter) filter = filter_new(recording, &(FilterText){0}, NULL);
    g_autoptr(GError) error = NULL;
    g_assert_false(recording_replay(filter, &(Sink){.spans = on_spans}, &error));
    g_assert_nonnull(strstr(error->message, "a probe's record is invalid"));
}
