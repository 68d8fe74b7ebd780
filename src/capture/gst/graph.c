#include "capture/gst/graph.h"

#include "capture/gst/queues.h"
#include "wire/pipeline_channel.h"

#define MAX_NODES 65536
#define MAX_PATH_BYTES 2048
#define MAX_BIN_DEPTH 256

/* How many buffers a lane keeps. An aggregator's are looked up again behind a demuxer. */
#define LEAST_KEPT 2
#define LEAST_KEPT_BY_AGGREGATOR 256
#define MOST_KEPT 512
#define MOST_KEPT_BY_QUEUE 65536

static void announce(const Graph *graph, const PipelinePart *part)
{
    graph->rows->sink->pipeline_part(graph->rows->sink, part);
}

static void free_flow(void *data)
{
    Flow *flow = data;
    g_free((char *)flow->stream.name);
    g_free(flow);
}

void graph_init(Graph *graph, Rows *rows, int32_t pid)
{
    *graph = (Graph){.rows = rows,
                     .pid = pid,
                     .nodes = g_hash_table_new(NULL, NULL),
                     .flows = g_hash_table_new_full(NULL, NULL, NULL, free_flow),
                     .changed = g_ptr_array_new(),
                     .edges = g_new0(Edge *, PIPELINE_SLOTS)};
}

static gboolean append_property(void *name, void *value, void *text)
{
    g_string_append_printf(text, "%s=%s\n", (const char *)name, (const char *)value);
    return FALSE;
}

static void announce_node(const Graph *graph, Node *node)
{
    g_autoptr(GString) properties = g_string_new(NULL);
    g_tree_foreach(node->properties, append_property, properties);
    PipelinePart part = {PART_ELEMENT, .element = node->element};
    part.element.properties = properties->str;
    announce(graph, &part);
}

static Node *node_ref(Node *node)
{
    node->references++;
    return node;
}

static void node_free(Graph *graph, Node *node)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, node->stream_ids);
    for (void *id; g_hash_table_iter_next(&iterator, NULL, &id);)
        g_hash_table_remove(graph->flows, id);
    g_hash_table_unref(node->stream_ids);
    g_tree_unref(node->properties);
    g_ptr_array_unref(node->lanes);
    g_free((char *)node->element.name);
    g_free((char *)node->element.path);
    g_free((char *)node->element.factory);
    g_free(node);
}

static void node_unref(Graph *graph, Node *node)
{
    while (node && --node->references == 0) {
        Node *pipeline = node->pipeline;
        node_free(graph, node);
        node = pipeline;
    }
}

void graph_note_change(Graph *graph, Node *node)
{
    if (!node->has_news)
        g_ptr_array_add(graph->changed, node_ref(node));
    node->has_news = true;
}

void graph_flush(Graph *graph)
{
    while (graph->changed->len) {
        Node *node = g_ptr_array_remove_index(graph->changed, graph->changed->len - 1);
        node->has_news = false;
        announce_node(graph, node);
        node_unref(graph, node);
    }
    rows_flush(graph->rows);
}

Node *graph_node(const Graph *graph, uint64_t address)
{
    return g_hash_table_lookup(graph->nodes, GSIZE_TO_POINTER(address));
}

void graph_end_node(Graph *graph, uint64_t address, int64_t end_ns)
{
    Node *node = graph_node(graph, address);
    if (!node)
        return;
    g_hash_table_remove(graph->nodes, GSIZE_TO_POINTER(address));
    queue_stop(graph, node, end_ns);
    node->element.end_ns = end_ns;
    graph_note_change(graph, node);
    node_unref(graph, node);
}

static int compare_names(const void *a, const void *b, G_GNUC_UNUSED void *data)
{
    return strcmp(a, b);
}

/* A bin's pipeline may have gone into another since. The result is in none, so a reference to it
 * closes no circle, whatever the target claims. */
static Node *outermost_bin(Node *bin)
{
    for (int depth = 0; bin && depth < MAX_BIN_DEPTH; depth++, bin = bin->pipeline) {
        if (!bin->pipeline)
            return bin;
    }
    return NULL;
}

static void place_node(Graph *graph, Node *node, const char *name, Node *bin)
{
    Node *before = node->pipeline, *pipeline = outermost_bin(bin);
    node->pipeline = pipeline && pipeline != node ? node_ref(pipeline) : NULL;
    node_unref(graph, before);
    g_free((char *)node->element.name);
    g_autofree char *old_path = (char *)node->element.path;
    node->element.parent_id = bin ? bin->element.id : 0;
    node->element.name = g_strdup(name);
    node->element.path =
        g_strdup_printf("%.*s/%s", MAX_PATH_BYTES, bin ? bin->element.path : "", name);
    if (g_strcmp0(old_path, node->element.path) != 0)
        announce_node(graph, node);
}

void graph_add_node(Graph *graph, uint64_t address, const Element *element, Node *bin)
{
    Node *node = graph_node(graph, address);
    if (!node && g_hash_table_size(graph->nodes) == MAX_NODES) {
        sink_warn(
            graph->rows->sink,
            "process %d has more than 65,536 elements at once, and the rest are not recorded.",
            graph->pid);
        return;
    }
    if (!node) {
        node = g_new(Node, 1);
        *node = (Node){.element = {.id = pipeline_new_id(),
                                   .pid = graph->pid,
                                   .kind = element->kind,
                                   .flags = element->flags,
                                   .factory = g_strdup(element->factory)},
                       .references = 1,
                       .properties = g_tree_new_full(compare_names, NULL, g_free, g_free),
                       .lanes = g_ptr_array_new_with_free_func((GDestroyNotify)pad_lane_free),
                       .stream_ids = g_hash_table_new(g_str_hash, g_str_equal)};
        g_hash_table_insert(graph->nodes, GSIZE_TO_POINTER(address), node);
    }
    place_node(graph, node, element->name, bin);
}

void edge_unref(Graph *graph, Edge *edge)
{
    if (--edge->references)
        return;
    edge->lane->link_count--;
    node_unref(graph, edge->from);
    node_unref(graph, edge->to);
    g_free((char *)edge->link.from_pad);
    g_free((char *)edge->link.to_pad);
    g_free((char *)edge->link.caps);
    g_free(edge);
}

void graph_unlink(Graph *graph, uint32_t slot)
{
    if (graph->edges[slot])
        edge_unref(graph, g_steal_pointer(&graph->edges[slot]));
}

/* Lanes outlast their links, since a queue may still be draining, until another pad is linked. */
static PadLane *claim_lane(Node *node, const char *pad)
{
    PadLane *found = NULL;
    for (guint i = node->lanes->len; i--;) {
        PadLane *lane = node->lanes->pdata[i];
        if (g_str_equal(lane->pad, pad))
            found = lane;
        else if (!lane->link_count)
            g_ptr_array_remove_index(node->lanes, i);
    }
    if (!found) {
        ElementKind kind = node->element.kind;
        bool may_batch =
            kind == ELEMENT_AGGREGATOR || (kind == ELEMENT_FILTER && pad_number(pad, "sink_") >= 0);
        found = pad_lane_new(pad, may_batch ? LEAST_KEPT_BY_AGGREGATOR : LEAST_KEPT,
                             kind == ELEMENT_QUEUE ? MOST_KEPT_BY_QUEUE : MOST_KEPT);
        g_ptr_array_add(node->lanes, found);
    }
    found->link_count++;
    return found;
}

void graph_link(Graph *graph, uint32_t slot, Node *from, const char *from_pad, Node *to,
                const char *to_pad)
{
    Edge *edge = graph->edges[slot];
    if (edge && edge->from == from && edge->to == to && g_str_equal(edge->link.to_pad, to_pad))
        return;
    graph_unlink(graph, slot);
    edge = graph->edges[slot] = g_new(Edge, 1);
    *edge = (Edge){.link = {pipeline_new_id(), from->element.id, to->element.id, g_strdup(from_pad),
                            g_strdup(to_pad), g_strdup("")},
                   .references = 1,
                   .from = node_ref(from),
                   .to = node_ref(to),
                   .lane = claim_lane(to, to_pad),
                   .number = pad_number(from_pad, "src_")};
    announce(graph, &(PipelinePart){PART_LINK, .link = edge->link});
}

/* A link keeps only its last caps, whose rate would be held against all its frames. So one that has
 * had several gets 0/1, GStreamer's mark of a variable rate. */
void graph_set_caps(Graph *graph, Edge *edge, const char *caps)
{
    static GRegex *rate;
    if (g_once_init_enter(&rate))
        g_once_init_leave(
            &rate, g_regex_new("(?<= framerate=\\(fraction\\))\\d+/\\d+", G_REGEX_RAW, 0, NULL));
    double old_fps = link_frame_rate(&edge->link);
    edge->has_varied |=
        edge->has_carried && old_fps && old_fps != link_frame_rate(&(PadLink){.caps = caps});
    g_autofree char *kept = edge->has_varied
                                ? g_regex_replace_literal(rate, caps, -1, 0, "0/1", 0, NULL)
                                : g_strdup(caps);
    if (g_str_equal(edge->link.caps, kept))
        return;
    g_free((char *)edge->link.caps);
    edge->link.caps = g_steal_pointer(&kept);
    announce(graph, &(PipelinePart){PART_LINK, .link = edge->link});
}

static Flow *add_flow(Graph *graph, Node *node, char *name, bool is_batch)
{
    Flow *flow = g_new(Flow, 1);
    *flow =
        (Flow){{pipeline_new_id(), node->element.id, .number = -1, .name = name}, node, is_batch};
    g_hash_table_insert(graph->flows, GUINT_TO_POINTER(flow->stream.id), flow);
    g_hash_table_insert(node->stream_ids, name, GUINT_TO_POINTER(flow->stream.id));
    announce(graph, &(PipelinePart){PART_STREAM, .stream = flow->stream});
    return flow;
}

uint32_t graph_stream_of(Graph *graph, Edge *edge, bool is_batch)
{
    if (edge->stream_id)
        return edge->stream_id;
    Node *node = edge->from;
    bool is_only_pad = g_str_equal(edge->link.from_pad, "src") ||
                       g_str_equal(edge->link.from_pad, node->element.name);
    g_autofree char *name =
        g_strconcat(node->element.name, is_only_pad ? NULL : ".", edge->link.from_pad, NULL);
    edge->stream_id = GPOINTER_TO_UINT(g_hash_table_lookup(node->stream_ids, name));
    if (!edge->stream_id)
        edge->stream_id = add_flow(graph, node, g_steal_pointer(&name), is_batch)->stream.id;
    return edge->stream_id;
}

void graph_join_stream(Graph *graph, uint32_t stream_id, uint32_t batch_id, int32_t number)
{
    Flow *flow = g_hash_table_lookup(graph->flows, GUINT_TO_POINTER(stream_id));
    if (!flow || flow->stream.joins_id || stream_id == batch_id)
        return;
    flow->stream.joins_id = batch_id;
    flow->stream.number = number;
    announce(graph, &(PipelinePart){PART_STREAM, .stream = flow->stream});
}

void graph_clear(Graph *graph, int64_t end_ns)
{
    for (uint32_t slot = 0; slot < PIPELINE_SLOTS; slot++)
        graph_unlink(graph, slot);
    g_autoptr(GList) addresses = g_hash_table_get_keys(graph->nodes);
    for (const GList *address = addresses; address; address = address->next)
        graph_end_node(graph, GPOINTER_TO_SIZE(address->data), end_ns);
    graph_flush(graph);
    g_hash_table_unref(graph->nodes);
    g_hash_table_unref(graph->flows);
    g_ptr_array_unref(graph->changed);
    g_free(graph->edges);
}
