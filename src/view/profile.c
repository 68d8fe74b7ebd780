#include "view/profile.h"

#include "base/text.h"
#include "store/pair_table.h"
#include "view/outline.h"

#define MOST_BUCKETS (1 << 20)
#define COARSENING 4

/* The weight of one node and thread, spread evenly over some buckets of time. */
typedef struct {
    uint32_t node;
    uint32_t thread;
    uint32_t first;
    uint32_t last;
    int64_t weight;
} Row;

typedef struct {
    const Profile *profile;
    guint row_limit;
    int64_t bucket_ns; /* 0 without times */
    Row *entry_rows;   /* each entry's node and thread */
    PairTable entries; /* (thread, stack) to its position, plus one */
    PairTable owners;  /* (thread, node) to a number */
    PairTable positions;
    GArray *rows;
} Weights;

static void weights_clear(Weights *weights)
{
    g_free(weights->entry_rows);
    pair_table_clear(&weights->entries);
    pair_table_clear(&weights->owners);
    pair_table_clear(&weights->positions);
    g_array_unref(weights->rows);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Weights, weights_clear)

static void add_row(Weights *weights, Row row)
{
    uint32_t *owner = pair_table_claim(&weights->owners, row.thread, row.node);
    *owner = *owner ? *owner : weights->owners.count;
    uint32_t *position =
        pair_table_claim(&weights->positions, *owner, (uint64_t)row.first << 32 | row.last);
    if (*position)
        g_array_index(weights->rows, Row, *position - 1).weight += row.weight;
    else
        *position = g_array_append_val(weights->rows, row)->len;
}

static int64_t window_ns(const Profile *profile)
{
    return profile->to_ns - profile->from_ns;
}

static void coarsen(Weights *weights)
{
    g_autoptr(GArray) finer = weights->rows;
    weights->rows = g_array_new(FALSE, FALSE, sizeof(Row));
    weights->bucket_ns *= COARSENING;
    pair_table_clear(&weights->positions);
    for (guint i = 0; i < finer->len; i++) {
        Row row = g_array_index(finer, Row, i);
        row.first /= COARSENING;
        row.last /= COARSENING;
        add_row(weights, row);
    }
}

static void add_timed(void *data, const ProfileEntry *sample, int64_t start_ns, int64_t duration_ns)
{
    Weights *weights = data;
    const Profile *profile = weights->profile;
    uint32_t entry = *pair_table_claim(&weights->entries, sample->thread->id, sample->stack_id);
    if (!entry || !profile_weight(profile, sample))
        return;
    Row row = weights->entry_rows[entry - 1];
    int64_t offset_ns = CLAMP(start_ns, profile->from_ns, profile->to_ns) - profile->from_ns;
    row.first = offset_ns / weights->bucket_ns;
    row.last =
        (offset_ns + CLAMP(duration_ns, 0, window_ns(profile) - offset_ns)) / weights->bucket_ns;
    row.weight = profile_weight(profile, sample);
    add_row(weights, row);
    while (weights->rows->len > weights->row_limit &&
           weights->bucket_ns <= window_ns(profile) / COARSENING)
        coarsen(weights);
}

/* Threads of one name, in processes of one name, are one to the viewer. */
static uint32_t thread_number(const Profile *profile, const Thread *thread, GHashTable *numbers,
                              json_t *threads)
{
    g_autofree char *process =
        text_printable(recording_process(profile->recording, thread->process_id)->name);
    g_autofree char *name = text_printable(thread->name);
    char *key = g_strconcat(process, "\n", name, NULL);
    guint number = GPOINTER_TO_UINT(g_hash_table_lookup(numbers, key));
    if (!number) {
        json_array_append_new(threads, json_pack("{ss ss}", "process", process, "name", name));
        number = json_array_size(threads);
    }
    g_hash_table_replace(numbers, key, GUINT_TO_POINTER(number));
    return number;
}

static json_t *place_entries(Weights *weights, const CallTree *tree, const Outline *outline)
{
    const Profile *profile = weights->profile;
    json_t *threads = json_array();
    g_autoptr(GHashTable) by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autofree uint32_t *numbers = g_new0(uint32_t, profile->recording->threads->len);
    for (guint i = 0; i < profile->entries->len; i++) {
        const ProfileEntry *entry = &g_array_index(profile->entries, ProfileEntry, i);
        uint32_t *number = &numbers[recording_thread_position(profile->recording, entry->thread)];
        *number = *number ? *number : thread_number(profile, entry->thread, by_name, threads);
        weights->entry_rows[i] = (Row){outline_node(outline, tree->entry_nodes[i]), *number - 1, 0,
                                       0, profile_weight(profile, entry)};
        if (weights->bucket_ns)
            *pair_table_claim(&weights->entries, entry->thread->id, entry->stack_id) = i + 1;
        else if (weights->entry_rows[i].weight)
            add_row(weights, weights->entry_rows[i]);
    }
    return threads;
}

static json_t *rows_json(const GArray *rows, bool with_times)
{
    static const char *const keys[] = {"node", "thread", "weight", "first_bucket", "more_buckets"};
    json_t *columns = json_object();
    for (size_t column = 0; column < (with_times ? 5 : 3); column++) {
        json_t *values = json_array();
        for (guint i = 0; i < rows->len; i++) {
            const Row *row = &g_array_index(rows, Row, i);
            const int64_t all[] = {row->node, row->thread, row->weight, row->first,
                                   row->last - row->first};
            json_array_append_new(values, json_integer(all[column]));
        }
        json_object_set_new(columns, keys[column], values);
    }
    return columns;
}

json_t *view_profile(const Profile *profile, guint detail, bool with_times, GError **error)
{
    g_autoptr(CallTree) tree = call_tree_new(profile, FUNCTIONS_BY_NAME, error);
    if (!tree)
        return NULL;
    /* What is in use at the end of a range does not add up from its parts. */
    with_times &= window_ns(profile) > 0 && !profile_type_is_memory(profile->type);
    g_autoptr(Outline) outline = outline_new(tree, detail);
    g_auto(Weights) weights = {
        profile, detail, with_times ? window_ns(profile) / MOST_BUCKETS + 1 : 0,
        g_new(Row, profile->entries->len), .rows = g_array_new(FALSE, FALSE, sizeof(Row))};
    json_auto_t *threads = place_entries(&weights, tree, outline);
    if (with_times && !profile_visit_samples(profile, add_timed, &weights, error))
        return NULL;
    g_autofree char *type = text_printable(profile_name(profile));
    json_t *object = outline_to_json(outline);
    json_object_update_new(
        object,
        json_pack("{ss ss sI sI sI sO so}", "type", type, "unit", profile_weight_unit(profile),
                  "from_ns", (json_int_t)(profile->from_ns - profile->recording->start_ns), "to_ns",
                  (json_int_t)(profile->to_ns - profile->recording->start_ns), "bucket_ns",
                  (json_int_t)weights.bucket_ns, "threads", threads, "weights",
                  rows_json(weights.rows, with_times)));
    return object;
}

json_t *view_difference(const DiffTree *merged)
{
    const CallTree *tree = merged->tree;
    g_autoptr(Outline) outline = outline_new(tree, VIEW_FULL_DETAIL / 2);
    guint count = outline_node_count(outline);
    g_autofree int64_t *after = g_new0(int64_t, count), *before = g_new0(int64_t, count);
    const int64_t *totals = (const int64_t *)merged->before->data;
    for (guint i = 0; i < tree->nodes->len; i++) {
        const CallNode *node = call_tree_node(tree, i);
        after[outline_node(outline, i)] += call_tree_self(tree, node);
        before[outline_node(outline, i)] += totals[i];
        before[outline_node(outline, node->parent)] -= i ? totals[i] : 0;
    }
    json_t *nodes = json_array(), *weights = json_array(), *earlier = json_array();
    for (guint i = 0; i < count; i++) {
        if (!after[i] && !before[i])
            continue;
        json_array_append_new(nodes, json_integer(i));
        json_array_append_new(weights, json_integer(after[i]));
        json_array_append_new(earlier, json_integer(before[i]));
    }
    json_t *object = outline_to_json(outline);
    json_object_update_new(object, json_pack("{ss ss s[] s{so so so}}", "type", "difference",
                                             "unit", merged->unit, "threads", "weights", "node",
                                             nodes, "weight", weights, "before", earlier));
    return object;
}
