#include "analysis/call_tree.h"

#include "base/error.h"
#include "store/labels.h"
#include "store/pair_table.h"

#define MAX_NODES 50000000
#define OUTLINE_NODES 2000000

typedef struct {
    CallTree *tree;
    const Profile *profile;
    const Recording *recording;
    /* (parent, function) for all but first children. Most nodes have one child and need no entry.
     */
    PairTable later_children;
    /* By stack id, its node. Processes are built in turn, so an entry is of the current one if it
     * is not before that process's node. */
    uint32_t *stack_nodes;
    uint32_t truncated_id;
    /* In an outline, a light entry stops at the first node that it alone has reached, whose total
     * holds its position plus one meanwhile. When another arrives there, it has to go on. */
    GArray *resumed;
} Builder;

static uint32_t arrive(Builder *builder, uint32_t node)
{
    int64_t *stopped = &call_tree_node(builder->tree, node)->total;
    if (*stopped) {
        uint32_t entry = *stopped - 1;
        g_array_append_val(builder->resumed, entry);
        *stopped = 0;
    }
    return node;
}

static uint32_t child_of(Builder *builder, uint32_t parent, uint32_t function_id)
{
    CallTree *tree = builder->tree;
    uint32_t first = call_tree_node(tree, parent)->first_child;
    if (first && call_tree_node(tree, first)->function_id == function_id)
        return arrive(builder, first);
    uint32_t *link = &call_tree_node(tree, parent)->first_child;
    if (first) {
        uint32_t *known = pair_table_claim(&builder->later_children, parent, function_id);
        if (*known)
            return arrive(builder, *known);
        *known = tree->nodes->len;
        link = &call_tree_node(tree, first)->next_sibling;
    }
    CallNode node = {.parent = parent, .next_sibling = *link, .function_id = function_id};
    *link = tree->nodes->len;
    return g_array_append_val(tree->nodes, node)->len - 1;
}

static void add_entry(Builder *builder, uint32_t process_node, uint32_t entry, bool may_stop)
{
    CallTree *tree = builder->tree;
    uint32_t stack_id = g_array_index(builder->profile->entries, ProfileEntry, entry).stack_id;
    uint32_t pending[RECORDING_MAX_STACK_DEPTH + 1];
    size_t count = 0;
    for (; stack_id && builder->stack_nodes[stack_id] < process_node;
         stack_id = recording_stack(builder->recording, stack_id)->caller_id)
        pending[count++] = stack_id;

    uint32_t node = arrive(builder, stack_id ? builder->stack_nodes[stack_id] : process_node);
    uint32_t first_new = tree->nodes->len;
    while (count--) {
        const RecordedStack *stack = recording_stack(builder->recording, pending[count]);
        const RecordedFrame *frame = recording_frame(builder->recording, stack->frame_id);
        if (!frame && stack_end_is_truncated(stack->end))
            node = child_of(builder, node, builder->truncated_id);
        for (size_t i = frame ? frame_function_count(frame) : 0; i--;)
            node = child_of(builder, node, functions_of_frame(tree->functions, frame, i));
        builder->stack_nodes[pending[count]] = node;
        if (may_stop && count && node >= first_new) {
            call_tree_node(tree, node)->total = entry + 1;
            break;
        }
    }
    tree->entry_nodes[entry] = node;
}

typedef struct {
    uint32_t process_name_id;
    uint32_t entry;
} Leaf;

static int compare_leaves(const void *left, const void *right)
{
    uint32_t a = ((const Leaf *)left)->process_name_id, b = ((const Leaf *)right)->process_name_id;
    return (a > b) - (a < b);
}

static GArray *leaves_by_process(const Profile *profile, Functions *functions)
{
    const GArray *processes = profile->recording->processes;
    g_autofree uint32_t *name_ids = g_new(uint32_t, processes->len);
    for (guint i = 0; i < processes->len; i++)
        name_ids[i] = functions_marker(functions, g_array_index(processes, Process, i).name);

    GArray *leaves = g_array_sized_new(FALSE, FALSE, sizeof(Leaf), profile->entries->len);
    for (guint i = 0; i < profile->entries->len; i++) {
        const ProfileEntry *entry = &g_array_index(profile->entries, ProfileEntry, i);
        const Process *process = recording_process(profile->recording, entry->thread->process_id);
        Leaf leaf = {name_ids[process - (const Process *)processes->data], i};
        if (profile_weight(profile, entry))
            g_array_append_val(leaves, leaf);
    }
    g_array_sort(leaves, compare_leaves);
    return leaves;
}

static bool add_stacks(CallTree *tree, const Profile *profile)
{
    g_autoptr(GArray) resumed = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    Builder builder = {
        .tree = tree,
        .profile = profile,
        .recording = profile->recording,
        .resumed = resumed,
        .stack_nodes = g_new0(uint32_t, profile->recording->stacks->len + 1),
        .truncated_id = functions_marker(tree->functions, LABEL_TRUNCATED),
    };
    g_autoptr(GArray) leaves = leaves_by_process(profile, tree->functions);
    for (guint i = 0; i < leaves->len && tree->nodes->len <= MAX_NODES; i++) {
        const Leaf *leaf = &g_array_index(leaves, Leaf, i);
        uint32_t process_node = child_of(&builder, 0, leaf->process_name_id);
        const ProfileEntry *entry = &g_array_index(profile->entries, ProfileEntry, leaf->entry);
        add_entry(&builder, process_node, leaf->entry,
                  profile_weight(profile, entry) < tree->whole_from);
        for (guint j = 0; j < resumed->len && tree->nodes->len <= MAX_NODES; j++)
            add_entry(&builder, process_node, g_array_index(resumed, uint32_t, j), false);
        g_array_set_size(resumed, 0);
    }
    for (guint i = 0; i < profile->entries->len; i++)
        call_tree_node(tree, tree->entry_nodes[i])->total = 0;
    for (guint i = 0; i < profile->entries->len; i++)
        call_tree_node(tree, tree->entry_nodes[i])->total +=
            profile_weight(profile, &g_array_index(profile->entries, ProfileEntry, i));
    pair_table_clear(&builder.later_children);
    g_free(builder.stack_nodes);
    return tree->nodes->len <= MAX_NODES;
}

static int compare_names(const void *left, const void *right, void *tree)
{
    return strcmp(call_tree_function(tree, call_tree_node(tree, *(const uint32_t *)left)).name,
                  call_tree_function(tree, call_tree_node(tree, *(const uint32_t *)right)).name);
}

static void sort_children(CallTree *tree, CallNode *parent, GArray *scratch)
{
    if (!parent->first_child || !call_tree_node(tree, parent->first_child)->next_sibling)
        return;
    g_array_set_size(scratch, 0);
    for (uint32_t i = parent->first_child; i; i = call_tree_node(tree, i)->next_sibling)
        g_array_append_val(scratch, i);
    g_array_sort_with_data(scratch, compare_names, tree);
    uint32_t *link = &parent->first_child;
    for (guint i = 0; i < scratch->len; i++) {
        *link = g_array_index(scratch, uint32_t, i);
        link = &call_tree_node(tree, *link)->next_sibling;
    }
    *link = 0;
}

CallTree *call_tree_new_empty(const Recording *recording, FunctionIdentity identity)
{
    CallTree *tree = g_new(CallTree, 1);
    *tree = (CallTree){functions_new(recording, identity),
                       g_array_new(FALSE, FALSE, sizeof(CallNode)), NULL, 0};
    CallNode root = {.function_id = functions_marker(tree->functions, "all")};
    g_array_append_val(tree->nodes, root);
    return tree;
}

void call_tree_finish(CallTree *tree)
{
    g_autoptr(GArray) scratch = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    for (guint i = tree->nodes->len; i--;) {
        CallNode *node = call_tree_node(tree, i);
        sort_children(tree, node, scratch);
        if (i)
            call_tree_node(tree, node->parent)->total += node->total;
    }
}

static CallTree *build(const Profile *profile, FunctionIdentity identity, int64_t whole_from,
                       GError **error)
{
    g_autoptr(CallTree) tree = call_tree_new_empty(profile->recording, identity);
    tree->whole_from = whole_from;
    tree->entry_nodes = g_new0(uint32_t, profile->entries->len);
    if (!add_stacks(tree, profile)) {
        error_set(error, ERROR_INPUT,
                  "the call tree has over 50 million nodes. Narrow it with --from, --to or "
                  "--process.");
        return NULL;
    }
    call_tree_finish(tree);
    return g_steal_pointer(&tree);
}

CallTree *call_tree_new(const Profile *profile, FunctionIdentity identity, GError **error)
{
    return build(profile, identity, 0, error);
}

/* The least power of two from which the entries have few enough frames. */
static int64_t outline_threshold(const Profile *profile)
{
    if (profile->recording->stacks->len <= OUTLINE_NODES)
        return 0;
    size_t frames_by_bits[65] = {0}, frames = 0;
    int64_t total = 0;
    for (guint i = 0; i < profile->entries->len; i++) {
        const ProfileEntry *entry = &g_array_index(profile->entries, ProfileEntry, i);
        int64_t weight = profile_weight(profile, entry);
        frames_by_bits[g_bit_storage(weight)] +=
            recording_stack(profile->recording, entry->stack_id)->depth;
        total += weight;
    }
    for (unsigned bits = 62; bits > 0; bits--) {
        frames += frames_by_bits[bits];
        if (frames > OUTLINE_NODES)
            return MIN(INT64_C(1) << bits, total / 10000);
    }
    return 0;
}

CallTree *call_tree_new_outline(const Profile *profile, FunctionIdentity identity, GError **error)
{
    return build(profile, identity, outline_threshold(profile), error);
}

int64_t call_tree_lightest_kept(const CallTree *tree, size_t node_limit)
{
    size_t by_bits[65] = {0}, kept = 0;
    for (guint i = 0; i < tree->nodes->len; i++)
        by_bits[g_bit_storage(call_tree_node(tree, i)->total)]++;
    for (unsigned bits = 62; bits > 0; bits--) {
        kept += by_bits[bits];
        if (kept > node_limit)
            return INT64_C(1) << bits;
    }
    return 1;
}

void call_tree_free(CallTree *tree)
{
    functions_free(tree->functions);
    g_array_unref(tree->nodes);
    g_free(tree->entry_nodes);
    g_free(tree);
}

int64_t call_tree_self(const CallTree *tree, const CallNode *node)
{
    int64_t self = node->total;
    for (uint32_t i = node->first_child; i; i = call_tree_node(tree, i)->next_sibling)
        self -= call_tree_node(tree, i)->total;
    return self;
}

const CallNode *call_tree_next(const CallTree *tree, const CallNode *node, bool descend,
                               guint *depth)
{
    if (descend && node->first_child) {
        ++*depth;
        return call_tree_node(tree, node->first_child);
    }
    for (; *depth && !node->next_sibling; --*depth)
        node = call_tree_node(tree, node->parent);
    return *depth ? call_tree_node(tree, node->next_sibling) : NULL;
}
