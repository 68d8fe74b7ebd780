#include "capture/gst/messages.h"

#include "base/cursor.h"
#include "base/secrets.h"
#include "capture/gst/queues.h"
#include "wire/pipeline_channel.h"

#define MAX_TIME_NS (INT64_C(1) << 60)
#define MAX_PROPERTIES 512

/* As in GstStateChangeReturn. */
#define CHANGE_FAILED 0
#define CHANGE_WITHOUT_PREROLL 3

_Static_assert((int)TRACED_BIN == (int)ELEMENT_BIN && (int)TRACED_QUEUE == (int)ELEMENT_QUEUE,
               "the tracer's kinds are the model's");

typedef struct {
    Graph *graph;
    int64_t time_ns;
    uint64_t words[4];
    const char *texts[2];
    Node *node; /* what the first word names, as an address or as a slot; or NULL */
    Edge *edge;
} Message;

int64_t target_time_ns(uint64_t word)
{
    return word < MAX_TIME_NS ? (int64_t)word : NO_TIME;
}

static int64_t bounded(int64_t value)
{
    return CLAMP(value, -MAX_TIME_NS, MAX_TIME_NS);
}

static void add_element(const Message *message)
{
    Element element = {.kind = message->words[2] < ELEMENT_KIND_COUNT ? message->words[2]
                                                                      : ELEMENT_FILTER,
                       .flags = message->words[3] ? ELEMENT_HIDDEN : 0,
                       .name = message->texts[0],
                       .factory = message->texts[1]};
    graph_add_node(message->graph, message->words[0], &element,
                   graph_node(message->graph, message->words[1]));
}

static void end_element(const Message *message)
{
    graph_end_node(message->graph, message->words[0], message->time_ns);
}

static void heed_property(Node *node, const char *name, const char *value)
{
    int64_t number = bounded(g_ascii_strtoll(value, NULL, 10));
    if (g_str_equal(name, "sync"))
        node->timing.is_synchronised = g_str_equal(value, "true");
    else if (g_str_equal(name, "ts-offset"))
        node->timing.offset_ns = number;
    else if (node->element.kind != ELEMENT_QUEUE)
        return;
    else if (g_str_equal(name, "max-size-buffers"))
        node->limits.buffers = MAX(number, 0);
    else if (g_str_equal(name, "max-size-bytes"))
        node->limits.size_bytes = MAX(number, 0);
    else if (g_str_equal(name, "max-size-time"))
        node->limits.span_ns = MAX(number, 0);
    else if (g_str_equal(name, "leaky"))
        node->limits.is_leaky = !g_str_equal(value, "no");
}

static void set_property(const Message *message)
{
    Node *node = message->node;
    const char *name = message->texts[0], *value = message->texts[1];
    heed_property(node, name, value);
    bool was_set = g_tree_remove(node->properties, name);
    if (!message->words[1] && g_tree_nnodes(node->properties) < MAX_PROPERTIES) {
        bool is_stream_key =
            g_str_equal(name, "stream") && g_str_has_prefix(node->element.factory, "rtmp");
        char *shown =
            is_stream_key || secret_is_name(name) ? g_strdup(SECRET_MARK) : secrets_hide(value);
        g_tree_insert(node->properties, g_strdelimit(g_strdup(name), "=\n", ' '),
                      g_strdelimit(shown, "\n", ' '));
    }
    if (was_set || !message->words[1])
        graph_note_change(message->graph, node);
}

static void start_playing(Node *node, int64_t now_ns)
{
    node->timing.playing_ns = node->timing.is_playing ? node->timing.playing_ns : now_ns;
    node->timing.is_playing = true;
}

static void change_state(const Message *message)
{
    Node *node = message->node;
    StateChange change = {message->time_ns, node->element.id, (uint8_t)message->words[1],
                          (uint8_t)message->words[2], (uint8_t)message->words[3]};
    Sink *sink = message->graph->rows->sink;
    sink->pipeline_rows(sink, ROWS_STATE_CHANGES, &change, 1);
    if (change.result == CHANGE_FAILED)
        return;
    node->interruptions++;
    if (change.to_state == STATE_PLAYING)
        start_playing(node, message->time_ns);
    else
        node->timing.is_playing = false;
    if (change.to_state < STATE_PAUSED) {
        node->interrupted_ns = message->time_ns;
        queue_stop(message->graph, node, message->time_ns);
    }
    if (change.result == CHANGE_WITHOUT_PREROLL && node->element.kind == ELEMENT_SOURCE) {
        node->element.flags |= ELEMENT_LIVE;
        graph_note_change(message->graph, node);
    }
}

/* It comes just before the element plays, which lets a waiting thread go before we hear of that. */
static void set_base_time(const Message *message)
{
    message->node->timing.base_ns = bounded((int64_t)message->words[1]);
    start_playing(message->node, message->time_ns);
    Node *pipeline = message->node->pipeline;
    if (pipeline && !pipeline->timing.is_playing)
        pipeline->interruptions++;
}

static void set_latency(const Message *message)
{
    message->node->timing.latency_ns = MAX(target_time_ns(message->words[1]), 0);
}

static void add_link(const Message *message)
{
    Graph *graph = message->graph;
    Node *from = graph_node(graph, message->words[1]), *to = graph_node(graph, message->words[2]);
    uint32_t slot = message->words[0] % PIPELINE_SLOTS;
    if (from && to)
        graph_link(graph, slot, from, message->texts[0], to, message->texts[1]);
    else
        graph_unlink(graph, slot);
}

static void end_link(const Message *message)
{
    graph_unlink(message->graph, message->words[0]);
}

static void set_caps(const Message *message)
{
    g_autofree char *caps = secrets_hide(message->texts[0]);
    graph_set_caps(message->graph, message->edge, caps);
}

static void set_segment(const Message *message)
{
    Edge *edge = message->edge;
    int64_t pts_ns = target_time_ns(message->words[1]),
            running_ns = target_time_ns(message->words[2]);
    edge->segment_pts_ns = pts_ns;
    edge->segment_running_ns = running_ns;
    edge->segment_rate =
        pts_ns != NO_TIME && running_ns != NO_TIME ? (int64_t)message->words[3] : 0;
}

static void warn(const Message *message)
{
    message->graph->rows->sink->warning(message->graph->rows->sink, message->texts[0]);
}

void messages_add_text(GByteArray *text, const RingRecord *record)
{
    if (record->subject == 0)
        g_byte_array_set_size(text, 0);
    for (unsigned i = 0; i < record->extra_count && text->len < PIPELINE_TEXT_LIMIT; i++)
        g_byte_array_append(text, (const uint8_t *)&(uint64_t){ring_record_extra(record, i)},
                            sizeof(uint64_t));
}

void messages_apply(Graph *graph, GByteArray *text, const RingRecord *record, int64_t now_ns)
{
    static const struct {
        void (*apply)(const Message *message);
        bool needs_node;
        bool needs_edge;
    } kinds[MESSAGE_KIND_COUNT] = {
        [MESSAGE_ELEMENT] = {.apply = add_element},
        [MESSAGE_ELEMENT_END] = {end_element, .needs_node = true},
        [MESSAGE_PROPERTY] = {set_property, .needs_node = true},
        [MESSAGE_STATE] = {change_state, .needs_node = true},
        [MESSAGE_BASE_TIME] = {set_base_time, .needs_node = true},
        [MESSAGE_LATENCY] = {set_latency, .needs_node = true},
        [MESSAGE_LINK] = {.apply = add_link},
        [MESSAGE_LINK_END] = {end_link, .needs_edge = true},
        [MESSAGE_CAPS] = {set_caps, .needs_edge = true},
        [MESSAGE_SEGMENT] = {set_segment, .needs_edge = true},
        [MESSAGE_WARNING] = {.apply = warn},
    };
    Message message = {graph, .time_ns = now_ns};
    for (size_t i = 0; i < G_N_ELEMENTS(message.words); i++)
        message.words[i] = ring_record_extra(record, i);
    Cursor cursor = cursor_over(text->data, text->len);
    for (size_t i = 0; i < G_N_ELEMENTS(message.texts); i++)
        message.texts[i] = cursor_string(&cursor);
    message.node = graph_node(graph, message.words[0]);
    message.edge = message.words[0] < PIPELINE_SLOTS ? graph->edges[message.words[0]] : NULL;
    uint32_t kind = record->subject;
    if (kind < MESSAGE_KIND_COUNT && (message.node || !kinds[kind].needs_node) &&
        (message.edge || !kinds[kind].needs_edge))
        kinds[kind].apply(&message);
    g_byte_array_set_size(text, 0);
}
