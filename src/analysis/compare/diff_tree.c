#include "analysis/compare/diff_tree.h"

#include "store/pair_table.h"

typedef struct {
    DiffTree *merged;
    PairTable children;
    GArray *selves[2]; /* double, by node */
} Merger;

static uint32_t child_of(Merger *merger, uint32_t parent, Function function)
{
    CallTree *tree = merger->merged->tree;
    uint32_t function_id = functions_adopt(tree->functions, function);
    uint32_t *known = pair_table_claim(&merger->children, parent, function_id);
    if (!*known) {
        CallNode node = {.parent = parent,
                         .next_sibling = call_tree_node(tree, parent)->first_child,
                         .function_id = function_id};
        *known = call_tree_node(tree, parent)->first_child = tree->nodes->len;
        g_array_append_val(tree->nodes, node);
    }
    return *known;
}

static void add_run(Merger *merger, const Run *run, GArray *selves, double scale)
{
    const CallTree *tree = run->tree;
    g_autofree uint32_t *positions = g_new0(uint32_t, tree->nodes->len);
    for (guint i = 1; i < tree->nodes->len; i++) {
        const CallNode *node = call_tree_node(tree, i);
        positions[i] = child_of(merger, positions[node->parent], call_tree_function(tree, node));
        g_array_set_size(selves, merger->merged->tree->nodes->len);
        g_array_index(selves, double, positions[i]) += scale * (double)call_tree_self(tree, node);
    }
}

static bool has_time(const Run *run)
{
    return run->profile->type == PROFILE_CPU && run->profile->value;
}

static void add_sides(Merger *merger, const Diff *diff)
{
    double work = 0;
    for (guint i = 0; i < diff->sides[1]->len; i++)
        work += diff_work(diff, diff->sides[1]->pdata[i]) / diff->sides[1]->len;
    for (int side = 0; side < 2; side++) {
        for (guint i = 0; i < diff->sides[side]->len; i++) {
            const Run *run = diff->sides[side]->pdata[i];
            double period =
                has_time(run) ? (double)run->profile->value / (double)run->profile->count : 1;
            add_run(merger, run, merger->selves[side],
                    period * work / diff_work(diff, run) / diff->sides[side]->len);
        }
    }
}

DiffTree *diff_tree_new(const Diff *diff)
{
    const Run *model = diff->sides[1]->pdata[0];
    DiffTree *merged = g_new(DiffTree, 1);
    *merged = (DiffTree){call_tree_new_empty(model->recording, FUNCTIONS_BY_NAME),
                         g_array_new(FALSE, TRUE, sizeof(int64_t)),
                         has_time(model) ? "nanoseconds" : profile_weight_unit(model->profile)};
    g_autoptr(GArray) before = g_array_new(FALSE, TRUE, sizeof(double)),
                      after = g_array_new(FALSE, TRUE, sizeof(double));
    Merger merger = {merged, {0}, {before, after}};
    add_sides(&merger, diff);
    pair_table_clear(&merger.children);

    guint count = merged->tree->nodes->len;
    g_array_set_size(before, count);
    g_array_set_size(after, count);
    int64_t *totals = (int64_t *)g_array_set_size(merged->before, count)->data;
    /* Bounded, so that no sum of them overflows. */
    double most = 0x1p62 / count;
    for (guint i = count - 1; i > 0; i--) {
        CallNode *node = call_tree_node(merged->tree, i);
        node->total = llround(fmin(g_array_index(after, double, i), most));
        totals[i] += llround(fmin(g_array_index(before, double, i), most));
        totals[node->parent] += totals[i];
    }
    call_tree_finish(merged->tree);
    return merged;
}

void diff_tree_free(DiffTree *merged)
{
    call_tree_free(merged->tree);
    g_array_unref(merged->before);
    g_free(merged);
}
