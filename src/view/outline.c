#include "view/outline.h"

#include "model/script.h"
#include "store/pair_table.h"

#define MAX_NAME_CHARACTERS 400

typedef struct {
    uint32_t parent;
    uint32_t function_id;
} Node;

struct Outline {
    const CallTree *tree;
    GArray *nodes;       /* parents first */
    uint32_t *positions; /* by the tree's */
    bool is_summarised;
};

static uint32_t child_of(Outline *outline, PairTable *children, Node node)
{
    uint32_t *known = pair_table_claim(children, node.parent, node.function_id);
    if (!*known)
        *known = g_array_append_val(outline->nodes, node)->len - 1;
    return *known;
}

/* Gives a node that is left out the position of its nearest kept caller. */
static void keep_heaviest(Outline *outline, int64_t lightest)
{
    const CallTree *tree = outline->tree;
    guint depth = 0;
    for (const CallNode *node = call_tree_node(tree, 0); node;
         node = call_tree_next(tree, node, node->total >= lightest, &depth)) {
        if (node->total >= lightest || !depth) {
            Node kept = {outline->positions[node->parent], node->function_id};
            outline->positions[node - call_tree_node(tree, 0)] =
                g_array_append_val(outline->nodes, kept)->len - 1;
        }
    }
    for (guint i = 1; i < tree->nodes->len; i++) {
        if (!outline->positions[i])
            outline->positions[i] = outline->positions[call_tree_node(tree, i)->parent];
    }
}

static int compare_heaviest_first(const void *left, const void *right, void *tree)
{
    int64_t a = call_tree_node(tree, *(const uint32_t *)left)->total;
    int64_t b = call_tree_node(tree, *(const uint32_t *)right)->total;
    return (a < b) - (a > b);
}

static void keep_leaves(Outline *outline, int64_t lightest, guint limit)
{
    const CallTree *tree = outline->tree;
    g_autoptr(GArray) leaves = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    for (uint32_t i = 1; i < tree->nodes->len; i++) {
        const CallNode *node = call_tree_node(tree, i);
        if (node->total < lightest && node->total && call_tree_self(tree, node))
            g_array_append_val(leaves, i);
    }
    if (leaves->len > limit)
        g_array_sort_with_data(leaves, compare_heaviest_first, (void *)tree);
    g_auto(PairTable) children = {0};
    uint32_t gap_id = functions_marker(tree->functions, "[…]");
    for (guint i = 0; i < leaves->len; i++) {
        uint32_t position = g_array_index(leaves, uint32_t, i),
                 *place = &outline->positions[position];
        const CallNode *leaf = call_tree_node(tree, position);
        if (i >= limit || call_tree_node(tree, leaf->parent)->total < lightest) {
            *place = child_of(outline, &children, (Node){*place, gap_id});
            outline->is_summarised = true;
        }
        if (i < limit)
            *place = child_of(outline, &children, (Node){*place, leaf->function_id});
    }
}

Outline *outline_new(const CallTree *tree, guint node_limit)
{
    Outline *outline = g_new(Outline, 1);
    *outline = (Outline){tree, g_array_new(FALSE, FALSE, sizeof(Node)),
                         g_new0(uint32_t, tree->nodes->len), false};
    int64_t lightest = call_tree_lightest_kept(tree, node_limit);
    keep_heaviest(outline, lightest);
    keep_leaves(outline, lightest, node_limit);
    return outline;
}

void outline_free(Outline *outline)
{
    g_array_unref(outline->nodes);
    g_free(outline->positions);
    g_free(outline);
}

uint32_t outline_node(const Outline *outline, uint32_t position)
{
    return outline->positions[position];
}

guint outline_node_count(const Outline *outline)
{
    return outline->nodes->len;
}

static const char *kind_name(Function function)
{
    static const char *const names[] = {
        [FUNCTION_NATIVE] = "native",   [FUNCTION_INLINED] = "inlined",
        [FUNCTION_UNNAMED] = "unnamed", [FUNCTION_KERNEL] = "kernel",
        [FUNCTION_SCRIPT] = "native",   [FUNCTION_MARKER] = "marker"};
    const char *language = language_name(language_of_path(function.binary));
    return language ? language : names[function.kind];
}

static json_t *name_json(const char *name)
{
    if (strnlen(name, MAX_NAME_CHARACTERS) < MAX_NAME_CHARACTERS ||
        g_utf8_strlen(name, -1) <= MAX_NAME_CHARACTERS)
        return json_string_nocheck(name);
    return json_sprintf("%.*s…", (int)(g_utf8_offset_to_pointer(name, MAX_NAME_CHARACTERS) - name),
                        name);
}

json_t *outline_to_json(const Outline *outline)
{
    const Functions *functions = outline->tree->functions;
    json_t *names = json_array(), *kinds = json_array(), *parents = json_array(),
           *used = json_array();
    g_autofree uint32_t *numbers = g_new0(uint32_t, functions_count(functions));
    for (guint i = 0; i < outline->nodes->len; i++) {
        const Node *node = &g_array_index(outline->nodes, Node, i);
        uint32_t *number = &numbers[node->function_id];
        if (!*number) {
            Function function = functions_get(functions, node->function_id);
            json_array_append_new(names, name_json(function.name));
            json_array_append_new(kinds, json_string_nocheck(kind_name(function)));
            *number = json_array_size(names);
        }
        json_array_append_new(parents, json_integer(i - node->parent));
        json_array_append_new(used, json_integer(*number - 1));
    }
    return json_pack("{s{so so} s{so so} sb}", "functions", "name", names, "kind", kinds, "nodes",
                     "parent_distance", parents, "function", used, "summarised",
                     outline->is_summarised);
}
