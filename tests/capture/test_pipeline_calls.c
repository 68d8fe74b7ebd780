#include "analysis/pipeline/pipeline.h"
#include "analysis/why/why.h"
#include "capture/gst/calls.h"
#include "capture/gst/messages.h"
#include "store/planted.h"
#include "unit.h"

TEST(pad_lane, counts_what_is_pending_whatever_the_order_of_leaving)
{
    PadLane *lane = pad_lane_new("sink_12", 2, 64);
    g_assert_cmpint(lane->number, ==, 12);
    g_autoptr(GArray) sizes = g_array_new(FALSE, FALSE, sizeof(int64_t)); /* 0 once taken */
    for (int step = 0; step < 5000; step++) {
        int64_t size_bytes = g_test_rand_int_range(1, 1000), pending_bytes = 0;
        if (!sizes->len || g_test_rand_bit()) {
            pad_lane_add(lane, &(Arrival){.cargo = {.size_bytes = size_bytes, .count = 1}});
            g_array_append_val(sizes, size_bytes);
        } else {
            guint position = sizes->len - 1 - g_test_rand_int_range(0, (int)MIN(sizes->len, 80));
            pad_lane_take(lane, position);
            g_array_index(sizes, int64_t, position) = 0;
        }
        for (guint i = sizes->len - MIN(sizes->len, 64); i < sizes->len; i++)
            pending_bytes += g_array_index(sizes, int64_t, i);
        g_assert_cmpint(lane->size_bytes, ==, pending_bytes);
    }
    pad_lane_free(lane);
}

TEST(pad_lane, keeps_a_list_until_its_last_buffer_has_left)
{
    PadLane *lane = pad_lane_new("sink_0", 2, 64);
    for (int i = 0; i < 2; i++)
        pad_lane_add(lane, &(Arrival){.cargo = {.size_bytes = 300, .count = 3}});
    for (int left = 1; left <= 6; left++) {
        pad_lane_take_part(lane, lane->first, &(Cargo){.size_bytes = 100, .count = 1});
        g_assert_cmpint(lane->buffers, ==, 6 - left);
        g_assert_cmpint(lane->size_bytes, ==, 600 - 100 * left);
        g_assert_cmpuint(lane->first, ==, left / 3);
    }
    pad_lane_free(lane);
}

/* Mostly small, so that it names something, and at times anything at all. */
static uint64_t random_word(void)
{
    return g_test_rand_int_range(0, 20)
               ? (uint64_t)g_test_rand_int_range(0, 7)
               : (uint64_t)g_test_rand_int() << g_test_rand_int_range(0, 33);
}

static void send_random_message(Graph *graph, int64_t now_ns)
{
    static const char *const texts[] = {"sink_0",
                                        "sink_1",
                                        "src_0",
                                        "src_1",
                                        "src",
                                        "leaky",
                                        "sync",
                                        "true",
                                        "max-size-buffers",
                                        "max-size-bytes",
                                        "max-size-time",
                                        "2",
                                        "-9223372036854775808",
                                        "video/x-raw, framerate=(fraction)30/1"};
    g_autoptr(GByteArray) text = g_byte_array_new();
    for (int i = 0; i < 2; i++) {
        const char *chosen = texts[g_test_rand_int_range(0, G_N_ELEMENTS(texts))];
        g_byte_array_append(text, (const uint8_t *)chosen, strlen(chosen) + 1);
    }
    const uint64_t words[] = {random_word(), random_word(), random_word(), random_word() > 5};
    messages_apply(graph, text,
                   &(RingRecord){RECORD_MESSAGE, 4,
                                 g_test_rand_int_range(0, MESSAGE_KIND_COUNT + 1), .extra = words},
                   now_ns);
}

static void make_random_call(Graph *graph, CallStack *stack, int64_t now_ns)
{
    uint32_t slot = g_test_rand_int_range(0, 7);
    Cargo cargo = {random_word(), target_time_ns(random_word()),
                   .size_bytes = g_test_rand_int_range(0, 9), .count = g_test_rand_int_range(1, 3)};
    int choice = g_test_rand_int_range(0, 12);
    if (choice < 3)
        calls_push(graph, stack, slot, &cargo, now_ns);
    else if (choice == 3)
        calls_pull(graph, stack, slot, now_ns);
    else if (choice == 4)
        calls_send_event(graph, stack, slot, g_test_rand_int_range(0, 3), now_ns);
    else if (choice == 5)
        (g_test_rand_bit() ? calls_hold : calls_release)(stack, slot, now_ns);
    else
        calls_return(graph, stack, slot, g_test_rand_bit() ? &cargo : NULL, now_ns);
}

TEST(pipeline_calls, any_records_give_a_recording_that_can_be_analysed)
{
    g_autoptr(Planted) planted = planted_new();
    g_autofree Rows *rows = g_new0(Rows, 1);
    rows->sink = planted->sink;
    Graph graph;
    graph_init(&graph, rows, 100);
    graph.wants = WANTS_QUEUE_LEVELS;
    CallStack stacks[2] = {{.thread_id = 1}, {.thread_id = 1}};
    for (int step = 0; step < 40000; step++) {
        planted->now_ns += g_test_rand_int_range(0, 200000);
        if (g_test_rand_int_range(0, 5) == 0)
            send_random_message(&graph, planted->now_ns);
        else
            make_random_call(&graph, &stacks[g_test_rand_bit()], planted->now_ns);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(stacks); i++)
        calls_abandon(&graph, &stacks[i], planted->now_ns);
    graph_clear(&graph, planted->now_ns);

    g_autoptr(GError) error = NULL;
    g_autoptr(Recording) recording = planted_finish(planted);
    g_autoptr(Filter) filter = filter_new(recording, &(FilterText){0}, NULL);
    g_autoptr(Pipelines) pipelines = pipelines_new(filter, &error);
    g_assert_no_error(error);
    g_assert_cmpuint(pipelines->links->len, >, 20);
    g_autoptr(GArray) findings = findings_new();
    findings_add_pipelines(findings, pipelines);
    g_autoptr(Why) why = why_new(filter, &(WhyOptions){.deadline_ns = 1}, &error);
    g_assert_no_error(error);
    const GArray *misses = g_array_index(why->series, Series, 0).misses;
    for (guint i = 0; i < misses->len; i++) {
        const Miss *miss = &g_array_index(misses, Miss, i);
        int64_t sum_ns = 0;
        for (guint j = 0; j < miss->part_count; j++)
            sum_ns += miss->parts[j].ns;
        g_assert_cmpint(sum_ns, ==, miss->duration_ns);
    }
}
