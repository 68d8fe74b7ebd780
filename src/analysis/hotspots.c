#include "analysis/hotspots.h"

#include "store/labels.h"
#include "store/pair_table.h"

static int falling(int64_t left, int64_t right)
{
    return (left < right) - (left > right);
}

static int compare_self(const void *left, const void *right)
{
    const HotFunction *a = left, *b = right;
    int order = a->self != b->self ? falling(a->self, b->self) : falling(a->total, b->total);
    return order ? order : strcmp(a->function.name, b->function.name);
}

int hotspots_compare_total(const void *left, const void *right)
{
    const HotFunction *a = left, *b = right;
    return a->total != b->total ? falling(a->total, b->total) : compare_self(a, b);
}

static void add_weights(const CallTree *tree, HotFunction *hot)
{
    /* A function's total comes from its outermost nodes, those with no ancestor of its own. */
    g_autofree guint *on_path = g_new0(guint, functions_count(tree->functions));
    g_autoptr(GArray) path = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    guint depth = 0;
    for (const CallNode *node = call_tree_node(tree, 0); node;
         node = call_tree_next(tree, node, true, &depth)) {
        for (guint i = depth; i < path->len; i++)
            on_path[g_array_index(path, uint32_t, i)]--;
        g_array_append_val(g_array_set_size(path, depth), node->function_id);
        if (on_path[node->function_id]++ == 0)
            hot[node->function_id].total += node->total;
        hot[node->function_id].self += call_tree_self(tree, node);
    }
}

/* Only compared. `through` counts recursion each time, so it could overflow an integer. */
typedef struct {
    double self;
    double through;
} Heat;

/* By frame id. */
static Heat *heat_of_frames(const Profile *profile)
{
    const Recording *recording = profile->recording;
    Heat *frames = g_new0(Heat, recording->frames->len + 1);
    g_autofree int64_t *stacks = g_new0(int64_t, recording->stacks->len + 1);
    for (guint i = 0; i < profile->entries->len; i++) {
        const ProfileEntry *entry = &g_array_index(profile->entries, ProfileEntry, i);
        int64_t weight = profile_weight(profile, entry);
        stacks[entry->stack_id] += weight;
        frames[recording_stack(recording, entry->stack_id)->frame_id].self += (double)weight;
    }
    for (guint id = recording->stacks->len; id > 0; id--) {
        const RecordedStack *stack = recording_stack(recording, id);
        stacks[stack->caller_id] += stacks[id];
        frames[stack->frame_id].through += (double)stacks[id];
    }
    return frames;
}

static void add_lines(const Profile *profile, const CallTree *tree, HotFunction *hot)
{
    g_autofree Heat *frames = heat_of_frames(profile);
    g_autofree Heat *hottest = g_new0(Heat, functions_count(tree->functions));
    g_autoptr(GArray) lines = g_array_new(FALSE, TRUE, sizeof(Heat));
    g_auto(PairTable) positions = {0};
    for (guint id = 1; id <= profile->recording->frames->len; id++) {
        const RecordedFrame *frame = recording_frame(profile->recording, id);
        for (size_t i = 0; frames[id].through > 0 && i < frame->naming.name_count; i++) {
            FrameName source = frame_source(frame, i);
            if (!source.file)
                continue;
            uint32_t function_id = functions_of_frame(tree->functions, frame, i);
            uint64_t place = (uint64_t)g_str_hash(source.file) << 32 | source.line;
            uint32_t *position = pair_table_claim(&positions, function_id, place);
            if (!*position)
                *position = g_array_set_size(lines, lines->len + 1)->len;
            Heat *line = &g_array_index(lines, Heat, *position - 1), *best = &hottest[function_id];
            line->self += i == 0 ? frames[id].self : 0;
            line->through += frames[id].through;
            if (line->self != best->self ? line->self > best->self
                                         : line->through > best->through) {
                *best = *line;
                hot[function_id].file = source.file;
                hot[function_id].line = source.line;
            }
        }
    }
}

GArray *hotspots_functions(const Profile *profile, const CallTree *tree)
{
    uint32_t count = functions_count(tree->functions);
    g_autofree HotFunction *hot = g_new0(HotFunction, count);
    add_weights(tree, hot);
    add_lines(profile, tree, hot);

    GArray *result = g_array_new(FALSE, FALSE, sizeof(HotFunction));
    for (uint32_t id = 0; id < count; id++) {
        hot[id].function = functions_get(tree->functions, id);
        if (hot[id].function.kind != FUNCTION_MARKER)
            g_array_append_val(result, hot[id]);
    }
    g_array_sort(result, compare_self);
    return result;
}

static int compare_paths(const void *left, const void *right)
{
    return falling(((const HotPath *)left)->self, ((const HotPath *)right)->self);
}

GArray *hotspots_paths(const CallTree *tree, guint limit)
{
    GArray *paths = g_array_new(FALSE, FALSE, sizeof(HotPath));
    for (uint32_t i = 1; i < tree->nodes->len; i++) {
        HotPath path = {i, call_tree_self(tree, call_tree_node(tree, i))};
        if (path.self)
            g_array_append_val(paths, path);
    }
    g_array_sort(paths, compare_paths);
    return g_array_set_size(paths, MIN(paths->len, limit));
}
