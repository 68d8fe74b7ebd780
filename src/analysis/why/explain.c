#include "analysis/why/explain.h"

#include <math.h>

#include "analysis/why/meanwhile.h"

#define LEAST_POOLED_SAMPLES 3
#define LEAST_HINT_SAMPLES 5 /* that turns which ran throughout would have had */

typedef struct {
    Part *part;
    const char *lead; /* of its `meanwhile`, where that is what lacks a function */
} Unnamed;

/* At 99 Hz, many a late turn has no sample. The samples of all turns like it may still agree. */
typedef struct {
    Census census;
    int64_t total_ns;
    int64_t extra_ns;
    GArray *unnamed;
} Pool;

typedef struct {
    Inquiry *inquiry;
    const char *span_name;
    Baseline baseline;
    GHashTable *running; /* Pool, by interned inner span */
    GHashTable *awaited; /* Pool, by interned family */
    GHashTable *unknown; /* likewise */
} Explainer;

static void free_pool(void *data)
{
    Pool *pool = data;
    census_clear(&pool->census);
    g_array_unref(pool->unnamed);
    g_free(pool);
}

static Pool *join_pool(Inquiry *inquiry, GHashTable *pools, const char *key, const Turn *turn)
{
    Pool *pool = g_hash_table_lookup(pools, key);
    if (!pool) {
        pool = g_new0(Pool, 1);
        pool->unnamed = g_array_new(FALSE, FALSE, sizeof(Unnamed));
        g_hash_table_insert(pools, (char *)key, pool);
    }
    census_add_turn(&pool->census, inquiry, turn);
    pool->total_ns += turn->end_ns - turn->start_ns;
    return pool;
}

static Growth pooled_growth(Inquiry *inquiry, const Pool *pool, const Census *usual)
{
    if (!pool->census.stack_ids || pool->census.stack_ids->len < LEAST_POOLED_SAMPLES)
        return (Growth){0};
    return growth_find(inquiry, &pool->census, usual, pool->extra_ns / pool->census.turn_count);
}

static void name_running(void *inner_span, void *value, void *data)
{
    Explainer *explainer = data;
    const Pool *pool = value;
    Growth growth = pooled_growth(explainer->inquiry, pool, &explainer->baseline.census);
    for (guint i = 0; growth.function && i < pool->unnamed->len; i++) {
        Part *part = g_array_index(pool->unnamed, Unnamed, i).part;
        part_name_function(part, explainer->inquiry, &growth, inner_span);
        part->is_inferred = true;
    }
}

static void name_awaited(void *culprit G_GNUC_UNUSED, void *value, void *data)
{
    Inquiry *inquiry = data;
    const Pool *pool = value;
    Growth growth = pooled_growth(inquiry, pool, &(Census){0});
    for (guint i = 0; growth.function && i < pool->unnamed->len; i++) {
        const Unnamed *unnamed = &g_array_index(pool->unnamed, Unnamed, i);
        meanwhile_name_function(unnamed->part, inquiry, unnamed->lead, &growth);
    }
}

/* Samples that are too few to split any one turn still say how much all of them ran. */
static void hint_at_unknown(void *culprit G_GNUC_UNUSED, void *value, void *data)
{
    Explainer *explainer = data;
    Inquiry *inquiry = explainer->inquiry;
    const Pool *pool = value;
    const char *hertz = recording_property(inquiry->evidence->recording, "frequency_hz");
    if (!hertz || g_ascii_strtod(hertz, NULL) * (double)pool->total_ns < LEAST_HINT_SAMPLES * 1e9)
        return;
    double share = MIN((double)pool->census.cpu_ns / (double)pool->total_ns, 1);
    Growth growth =
        share < 0.5 ? (Growth){0} : pooled_growth(inquiry, pool, &explainer->baseline.census);
    const char *hint = intern_printf(
        inquiry->strings, "Together these were on a CPU for roughly %.0f%% of their time%s%s%s.",
        10 * round(10 * share), share < 0.5 ? ", and otherwise blocked or preempted" : "",
        growth.function ? ". Their samples grew most in " : "",
        growth.function ? growth.function : "");
    for (guint i = 0; i < pool->unnamed->len; i++)
        g_array_index(pool->unnamed, Unnamed, i).part->hint = hint;
}

/* Only a miss's main part joins a pool. */
static void describe(Explainer *explainer, const Subject *subject, Cause cause, Part *part,
                     bool is_main)
{
    Inquiry *inquiry = explainer->inquiry;
    PartOrigin origin = part_describe(part, subject, cause);
    StoryEnd end = meanwhile_tell(part, inquiry, origin.entry);
    if (is_main && cause == CAUSE_RUNNING) {
        Pool *pool = join_pool(inquiry, explainer->running, origin.inner_span, subject->turn);
        pool->extra_ns += part->ns - part->usual_ns;
        if (origin.lacks_function)
            g_array_append_vals(pool->unnamed, &(Unnamed){part, NULL}, 1);
    } else if (is_main && origin.entry->situation == SITUATION_UNRECORDED &&
               !inquiry->evidence->has_schedule) {
        Pool *pool = join_pool(inquiry, explainer->unknown, part->family, subject->turn);
        pool->extra_ns += part->ns - part->usual_ns;
        g_array_append_vals(pool->unnamed, &(Unnamed){part, NULL}, 1);
    } else if (is_main && end.lead) {
        Pool *pool = join_pool(inquiry, explainer->awaited, part->family, &end.turn);
        if (end.lacks_function)
            g_array_append_vals(pool->unnamed, &(Unnamed){part, end.lead}, 1);
    }
}

typedef struct {
    Cause cause;
    int64_t growth_ns;
} Rank;

static int compare_ranks(const void *a, const void *b)
{
    const Rank *left = a, *right = b;
    if (left->growth_ns != right->growth_ns)
        return left->growth_ns < right->growth_ns ? 1 : -1;
    return (int)left->cause - (int)right->cause;
}

static void explain_turn(Explainer *explainer, const Turn *turn, Miss *miss)
{
    g_auto(Split) split = {0};
    split_turn(explainer->inquiry, turn, &split);
    Rank ranks[CAUSE_COUNT];
    for (Cause cause = 0; cause < CAUSE_COUNT; cause++) {
        int64_t ns = split.causes[cause].ns;
        if (ns) {
            ranks[miss->part_count++] =
                (Rank){cause, ns - explainer->baseline.mean_ns[cause] - split.doubt_ns[cause]};
        }
    }
    qsort(ranks, miss->part_count, sizeof *ranks, compare_ranks);
    miss->parts = g_new(Part, miss->part_count);
    Subject subject = {explainer->inquiry, &explainer->baseline, turn, &split,
                       explainer->span_name};
    for (guint i = 0; i < miss->part_count; i++)
        describe(explainer, &subject, ranks[i].cause, &miss->parts[i], i == 0);
}

void explain_turns(Inquiry *inquiry, const Turns *turns, MissKind kind, GArray *misses)
{
    if (turns->late[kind]->len == 0)
        return;
    g_autoptr(GHashTable) running = g_hash_table_new_full(NULL, NULL, NULL, free_pool);
    g_autoptr(GHashTable) awaited = g_hash_table_new_full(NULL, NULL, NULL, free_pool);
    g_autoptr(GHashTable) unknown = g_hash_table_new_full(NULL, NULL, NULL, free_pool);
    Explainer explainer = {.inquiry = inquiry,
                           .span_name = kind == MISS_OVERRUN ? turns->name : NULL,
                           .running = running,
                           .awaited = awaited,
                           .unknown = unknown};
    baseline_measure(&explainer.baseline, inquiry, turns->on_time[kind]);
    for (guint i = 0; i < turns->late[kind]->len; i++) {
        const Turn *turn = &g_array_index(turns->late[kind], Turn, i);
        Miss miss = {.kind = kind,
                     .flags = turn->flags,
                     .thread = recording_thread(inquiry->evidence->recording, turn->thread_id),
                     .start_ns = turn->start_ns,
                     .duration_ns = turn->end_ns - turn->start_ns,
                     .late_by_ns = turn->late_by_ns};
        explain_turn(&explainer, turn, &miss);
        g_array_append_val(misses, miss);
    }
    g_hash_table_foreach(running, name_running, &explainer);
    g_hash_table_foreach(awaited, name_awaited, inquiry);
    g_hash_table_foreach(unknown, hint_at_unknown, &explainer);
    baseline_clear(&explainer.baseline);
}
