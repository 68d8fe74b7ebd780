#include "agent/config/document.h"

#include <yaml.h>

#include "base/error.h"

#define NO_BREAK_SPACE "\xc2\xa0"
#define MAX_DEPTH 32
#define MAX_WEIGHT ((size_t)4 * DOCUMENT_MAX_BYTES)

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(yaml_event_t, yaml_event_delete)

typedef struct {
    yaml_parser_t parser;
    const char *text;
    size_t size_bytes;
    Document *document;
    GHashTable *anchors;
} Reader;

static void node_free(void *data)
{
    Node *node = data;
    g_free(node->text);
    g_clear_pointer(&node->items, g_ptr_array_unref);
    g_free(node);
}

static Node *add_node(Document *document, NodeKind kind, int line, const char *text)
{
    Node *node = g_new(Node, 1);
    *node = (Node){kind, line, g_strdup(text), kind >= NODE_LIST ? g_ptr_array_new() : NULL,
                   strlen(text) + 1};
    g_ptr_array_add(document->nodes, node);
    return node;
}

static bool refuse_bytes(const Reader *reader, GError **error)
{
    int line = 1;
    for (size_t i = 0; i < MIN(reader->parser.problem_offset, reader->size_bytes); i++)
        line += reader->text[i] == '\n';
    return fail(error, ERROR_INPUT, "line %d: %s. Save the file as plain text in UTF-8.", line,
                reader->parser.problem);
}

/* The line of a space that is none to YAML, at the fault or just before it; or 0. */
static int find_false_space(const Reader *reader)
{
    size_t line = 0, last = reader->parser.problem_mark.line;
    for (size_t i = 0; i + 1 < reader->size_bytes && line <= last; i++) {
        if (line + 1 >= last && memcmp(reader->text + i, NO_BREAK_SPACE, 2) == 0)
            return (int)line + 1;
        line += reader->text[i] == '\n';
    }
    return 0;
}

static bool next_event(Reader *reader, yaml_event_t *event, GError **error)
{
    const yaml_parser_t *parser = &reader->parser;
    yaml_event_delete(event);
    if (yaml_parser_parse(&reader->parser, event))
        return true;
    if (parser->error == YAML_READER_ERROR)
        return refuse_bytes(reader, error);
    int line = find_false_space(reader);
    if (line)
        return fail(
            error, ERROR_INPUT,
            "line %d: this has a no-break space, as text from a web page may. Type a plain one.",
            line);
    g_autofree char *context =
        parser->context
            ? g_strdup_printf(" %s from line %zu", parser->context, parser->context_mark.line + 1)
            : g_strdup("");
    return fail(error, ERROR_INPUT,
                "line %zu: this is not YAML: %s%s. Indent with spaces, and put a value with "
                "punctuation in 'single quotes'.",
                parser->problem_mark.line + 1, parser->problem ? parser->problem : "no memory",
                context);
}

static bool is_null(const yaml_event_t *event)
{
    const char *text = (const char *)event->data.scalar.value;
    return event->data.scalar.plain_implicit &&
           (!*text || g_str_equal(text, "~") || g_ascii_strcasecmp(text, "null") == 0);
}

static void merge_map(Node *map, const Node *other, GHashTable *keys)
{
    for (guint i = 0; i < other->items->len; i += 2) {
        Node *key = other->items->pdata[i];
        if (g_hash_table_contains(keys, key->text))
            continue;
        g_hash_table_insert(keys, key->text, key);
        g_ptr_array_add(map->items, key);
        g_ptr_array_add(map->items, other->items->pdata[i + 1]);
    }
}

/* `<<` names a map, or a list of them, whose keys count where this map lacks them. */
static bool merge(Node *map, const Node *merged, GHashTable *keys, GError **error)
{
    guint count = merged->kind == NODE_LIST ? merged->items->len : 1;
    for (guint i = 0; i < count; i++) {
        const Node *other = merged->kind == NODE_LIST ? merged->items->pdata[i] : merged;
        if (other->kind != NODE_MAP)
            return fail(error, ERROR_INPUT, "line %d: '<<' takes the alias of a section.",
                        ((const Node *)g_hash_table_lookup(keys, "<<"))->line);
        merge_map(map, other, keys);
    }
    return true;
}

static bool finish_map(Node *map, GError **error)
{
    g_autoptr(GHashTable) keys = g_hash_table_new(g_str_hash, g_str_equal);
    int merge_index = -1;
    for (guint i = 0; i < map->items->len; i += 2) {
        Node *key = map->items->pdata[i];
        const Node *twin = g_hash_table_lookup(keys, key->text);
        if (key->kind != NODE_SCALAR)
            return fail(error, ERROR_INPUT, "line %d: a key must be a word.", key->line);
        if (twin)
            return fail(error, ERROR_INPUT, "line %d: this key is also on line %d. Join the two.",
                        key->line, twin->line);
        g_hash_table_insert(keys, key->text, key);
        if (g_str_equal(key->text, "<<"))
            merge_index = (int)i;
    }
    if (merge_index < 0)
        return true;
    const Node *merged = map->items->pdata[merge_index + 1];
    g_ptr_array_remove_range(map->items, merge_index, 2);
    return merge(map, merged, keys, error);
}

static Node *read_node(Reader *reader, const yaml_event_t *event, int depth, GError **error);

static bool read_items(Reader *reader, Node *node, int depth, GError **error)
{
    if (depth >= MAX_DEPTH)
        return fail(error, ERROR_INPUT, "line %d: this is nested more than %d deep.", node->line,
                    MAX_DEPTH);
    g_auto(yaml_event_t) event = {0};
    while (next_event(reader, &event, error)) {
        if (event.type == YAML_SEQUENCE_END_EVENT || event.type == YAML_MAPPING_END_EVENT)
            return node->kind == NODE_LIST || finish_map(node, error);
        Node *item = read_node(reader, &event, depth + 1, error);
        if (!item)
            return false;
        g_ptr_array_add(node->items, item);
        node->weight += item->weight;
        if (node->weight > MAX_WEIGHT)
            return fail(error, ERROR_INPUT, "line %zu: the aliases stand for more than %zu MB.",
                        event.start_mark.line + 1, MAX_WEIGHT >> 20);
    }
    return false;
}

static Node *read_node(Reader *reader, const yaml_event_t *event, int depth, GError **error)
{
    int line = (int)event->start_mark.line + 1;
    const yaml_char_t *anchor;
    Node *node;
    if (event->type == YAML_ALIAS_EVENT) {
        node = g_hash_table_lookup(reader->anchors, event->data.alias.anchor);
        if (!node)
            error_set(error, ERROR_INPUT,
                      "line %d: this alias has no anchor before it. Put a value that starts with "
                      "'*' in 'single quotes'.",
                      line);
        return node;
    }
    if (event->type == YAML_SCALAR_EVENT) {
        const char *text = (const char *)event->data.scalar.value;
        if (strlen(text) != event->data.scalar.length) {
            error_set(error, ERROR_INPUT, "line %d: a value cannot hold a zero byte.", line);
            return NULL;
        }
        anchor = event->data.scalar.anchor;
        node = is_null(event) ? add_node(reader->document, NODE_NULL, line, "")
                              : add_node(reader->document, NODE_SCALAR, line, text);
    } else {
        bool is_map = event->type == YAML_MAPPING_START_EVENT;
        anchor = is_map ? event->data.mapping_start.anchor : event->data.sequence_start.anchor;
        node = add_node(reader->document, is_map ? NODE_MAP : NODE_LIST, line, "");
        if (!read_items(reader, node, depth, error))
            return NULL;
    }
    /* Only a finished node gets its anchor, so none can hold itself. */
    if (anchor)
        g_hash_table_insert(reader->anchors, g_strdup((const char *)anchor), node);
    return node;
}

static bool read_stream(Reader *reader, GError **error)
{
    g_auto(yaml_event_t) event = {0};
    while (next_event(reader, &event, error)) {
        if (event.type == YAML_STREAM_END_EVENT)
            return true;
        if (event.type == YAML_STREAM_START_EVENT || event.type == YAML_DOCUMENT_START_EVENT ||
            event.type == YAML_DOCUMENT_END_EVENT)
            continue;
        const Node *root = read_node(reader, &event, 0, error);
        if (!root)
            return false;
        if (root->kind == NODE_NULL)
            continue;
        if (reader->document->root->kind != NODE_NULL)
            return fail(error, ERROR_INPUT,
                        "line %d: a second document starts here. Remove the '---' before it.",
                        root->line);
        reader->document->root = root;
    }
    return false;
}

Document *document_parse(const char *text, size_t size_bytes, GError **error)
{
    g_autoptr(Document) document = g_new(Document, 1);
    document->nodes = g_ptr_array_new_with_free_func(node_free);
    document->root = add_node(document, NODE_NULL, 1, "");

    g_autoptr(GHashTable) anchors = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Reader reader = {
        .text = text, .size_bytes = size_bytes, .document = document, .anchors = anchors};
    if (!yaml_parser_initialize(&reader.parser))
        g_error("out of memory");
    yaml_parser_set_input_string(&reader.parser, (const unsigned char *)(text ? text : ""),
                                 size_bytes);
    bool is_read = read_stream(&reader, error);
    yaml_parser_delete(&reader.parser);
    return is_read ? g_steal_pointer(&document) : NULL;
}

void document_free(Document *document)
{
    g_ptr_array_unref(document->nodes);
    g_free(document);
}
