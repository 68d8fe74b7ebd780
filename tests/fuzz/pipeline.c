/* The input is records of the GStreamer tracer, as the ring reader gives them. Each is a byte with
 * the type (4 bits), the count of words (3) and the thread (1), and then in LEB128 the subject, the
 * nanoseconds since the last record, and the words. A message's two strings follow it. */
#include "capture/gst/calls.h"
#include "capture/gst/messages.h"
#include "fuzz/fuzz.h"

static void apply_message(Graph *graph, const RingRecord *record, Cursor *input, int64_t now_ns)
{
    g_autoptr(GByteArray) text = g_byte_array_new();
    for (int i = 0; i < 2; i++) {
        const char *string = cursor_string(input);
        g_byte_array_append(text, (const uint8_t *)string, strlen(string) + 1);
    }
    messages_apply(graph, text, record, now_ns);
}

static void apply_call(Graph *graph, CallStack *stack, const RingRecord *record, int64_t now_ns)
{
    uint32_t slot = record->subject % PIPELINE_SLOTS;
    Cargo cargo = {ring_record_extra(record, 0), target_time_ns(ring_record_extra(record, 1)),
                   .size_bytes = (uint32_t)ring_record_extra(record, 2),
                   .count = MAX((uint16_t)ring_record_extra(record, 3), 1)};
    if (record->type == RECORD_PUSH)
        calls_push(graph, stack, slot, &cargo, now_ns);
    else if (record->type == RECORD_PULL)
        calls_pull(graph, stack, slot, now_ns);
    else if (record->type == RECORD_EVENT)
        calls_send_event(graph, stack, slot, ring_record_extra(record, 0), now_ns);
    else if (record->type == RECORD_RETURN)
        calls_return(graph, stack, slot, record->extra_count ? &cargo : NULL, now_ns);
    else if (record->type == RECORD_HOLD || record->type == RECORD_RELEASE)
        (record->type == RECORD_HOLD ? calls_hold : calls_release)(stack, slot, now_ns);
    else if (record->type == RECORD_GAP)
        calls_abandon(graph, stack, now_ns);
    else
        graph_flush(graph);
}

FUZZ_TARGET(pipeline, input)
{
    g_autofree Rows *rows = g_new0(Rows, 1);
    rows->sink = fuzz_sink();
    Graph graph;
    graph_init(&graph, rows, 100);
    graph.wants = WANTS_QUEUE_LEVELS;
    CallStack stacks[] = {{.thread_id = 1}, {.thread_id = 2}};
    int64_t now_ns = 1000000000;
    while (cursor_remaining(&input) && !input.failed) {
        uint8_t first = cursor_u8(&input);
        uint64_t words[RECORD_MAX_EXTRA];
        RingRecord record = {first & 15, first >> 4 & RECORD_MAX_EXTRA,
                             cursor_uleb128(&input) % RECORD_SUBJECTS, .extra = words};
        now_ns += (uint32_t)cursor_uleb128(&input);
        for (unsigned i = 0; i < record.extra_count; i++)
            words[i] = cursor_uleb128(&input);
        if (record.type == RECORD_MESSAGE)
            apply_message(&graph, &record, &input, now_ns);
        else
            apply_call(&graph, &stacks[first >> 7], &record, now_ns);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(stacks); i++)
        calls_abandon(&graph, &stacks[i], now_ns);
    graph_clear(&graph, now_ns);
    rows_flush(rows);
    return rows->has_seen_buffer;
}
