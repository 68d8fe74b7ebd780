#include "analysis/why/explain.h"

#include "analysis/why/growth.h"
#include "base/text.h"
#include "base/units.h"

#define BASELINE_TURNS 1000
#define MAX_WAKERS 3 /* how far a chain of waits is followed */
#define LEAST_POOLED_SAMPLES 3

/* Sums over on-time turns. */
typedef struct {
    Split split;
    double scale; /* from the split's sums to a mean */
    Census census;
} Baseline;

/* The misses that ran long in the same inner span. */
typedef struct {
    Census census;
    int64_t extra_ns;
    GPtrArray *unnamed; /* their Parts whose own samples named no function */
} Pool;

typedef struct {
    Inquiry *inquiry;
    const char *name; /* of the spans */
    Baseline baseline;
    GHashTable *pools; /* Pool, by the inner span's interned name */
} Explainer;

/* One turn is drawn from each equal stretch, so that no period in the program is matched. */
static void measure_baseline(Inquiry *inquiry, const GArray *on_time, Baseline *baseline)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    guint wanted = MIN(on_time->len, BASELINE_TURNS), count = 0;
    for (guint64 i = 0; i < wanted; i++) {
        guint position = g_rand_int_range(random, (gint32)(i * on_time->len / wanted),
                                          (gint32)((i + 1) * on_time->len / wanted));
        g_auto(Split) split = {0};
        split_turn(inquiry, &g_array_index(on_time, Turn, position), &split);
        if (split.is_opaque)
            continue;
        count++;
        for (Cause cause = 0; cause < CAUSE_COUNT; cause++)
            ledger_add_all(&baseline->split.causes[cause], &split.causes[cause]);
        ledger_add_all(&baseline->split.spans, &split.spans);
    }
    baseline->scale = count ? 1.0 / count : 0;
    for (guint i = 0; i < on_time->len; i++)
        census_add_turn(&baseline->census, inquiry, &g_array_index(on_time, Turn, i));
}

/* The inner span that holds at least half of a part's growth, or NULL. */
static const char *grown_span(const Split *split, const Baseline *baseline, const Part *part)
{
    double growth_ns;
    const Entry *entry =
        ledger_most_grown(&split->spans, &baseline->split.spans, baseline->scale, &growth_ns);
    return entry && 2 * growth_ns >= (double)(part->ns - part->usual_ns) ? entry->name : NULL;
}

static void set_culprit(Inquiry *inquiry, Part *part, Situation situation, const char *culprit)
{
    part->culprit = culprit;
    part->summary =
        intern_printf(inquiry->strings, "%s%s", situations[situation].preposition, culprit);
    part->advice = situations[situation].advice;
}

static void name_function(Inquiry *inquiry, Part *part, const Growth *growth, const char *span)
{
    g_autoptr(GString) text = g_string_new(growth->function);
    if (growth->caller)
        g_string_append_printf(text, " under %s", growth->caller);
    g_autofree char *printable = span ? text_printable(span) : NULL;
    if (printable && !strstr(text->str, printable))
        g_string_append_printf(text, ", span %s", printable);
    set_culprit(inquiry, part, SITUATION_COMPUTING,
                g_string_chunk_insert_const(inquiry->strings, text->str));
    part->stack_id = growth->stack_id;
    part->culprit_ns = (int64_t)(growth->share * (double)part->ns);
}

/* Returns true if samples named a function; otherwise the culprit is a span. */
static bool name_running(Explainer *explainer, const Turn *turn, const char *span, Part *part)
{
    Inquiry *inquiry = explainer->inquiry;
    g_auto(Census) census = {0};
    census_add_turn(&census, inquiry, turn);
    Growth growth =
        growth_find(inquiry, &census, &explainer->baseline.census, part->ns - part->usual_ns);
    if (growth.function) {
        name_function(inquiry, part, &growth, span);
        return true;
    }
    const char *name = span ? span : explainer->name;
    g_autofree char *printable = name ? text_printable(name) : NULL;
    set_culprit(inquiry, part, span ? SITUATION_COMPUTING : SITUATION_COMPUTING_UNSAMPLED,
                name ? intern_printf(inquiry->strings, "span %s", printable)
                     : intern_printf(inquiry->strings, "code that no sample caught"));
    return false;
}

/* Fills in all but a running part's culprit. Returns the culprit's entry. */
static const Entry *start_part(Explainer *explainer, const Split *split, Cause cause, Part *part)
{
    Inquiry *inquiry = explainer->inquiry;
    const Baseline *baseline = &explainer->baseline;
    const Ledger *usual = &baseline->split.causes[cause];
    double growth_ns;
    const Entry *entry =
        ledger_most_grown(&split->causes[cause], usual, baseline->scale, &growth_ns);
    *part = (Part){.cause = cause,
                   .stack_id = entry->slice.stack_id,
                   .ns = split->causes[cause].ns,
                   .usual_ns = (int64_t)(baseline->scale * (double)usual->ns),
                   .culprit_ns = entry->ns};
    if (cause != CAUSE_RUNNING)
        set_culprit(inquiry, part, entry->situation, entry->name);
    if (entry->count) {
        part->summary =
            intern_printf(inquiry->strings, "%s %s fault%s %s", units_count(entry->count).text,
                          entry->situation == SITUATION_MAJOR_FAULT ? "major" : "minor",
                          entry->count == 1 ? "" : "s", part->summary);
    }
    return entry;
}

static void name_device(Inquiry *inquiry, const Turn *turn, const Entry *entry, Part *part)
{
    const Schedule *schedule = inquiry->evidence->schedule;
    const BlockRequest *request = slice_request(schedule, turn->thread_id, &entry->slice);
    if (!request)
        return;
    g_autofree char *device = actor_describe(schedule_actor(schedule, request->device_id));
    part->summary = intern_printf(inquiry->strings, "%s, %s %s", part->summary,
                                  request->is_write ? "writing to" : "reading from", device);
}

/* The largest part of another thread's time during a wait. */
static const Entry *main_activity(Inquiry *inquiry, const Turn *wait, Split *split, Part *part)
{
    Explainer plain = {.inquiry = inquiry};
    split_turn(inquiry, wait, split);
    Cause largest = 0;
    for (Cause cause = 0; cause < CAUSE_COUNT; cause++)
        largest = split->causes[cause].ns > split->causes[largest].ns ? cause : largest;
    const Entry *entry = start_part(&plain, split, largest, part);
    if (largest == CAUSE_RUNNING)
        name_running(&plain, wait, grown_span(split, &plain.baseline, part), part);
    else if (largest == CAUSE_IO)
        name_device(inquiry, wait, entry, part);
    return entry;
}

/* Says what the thread that ended a wait did during it, and so on if that one waited too. */
static void follow_wait(Inquiry *inquiry, Slice slice, Part *part)
{
    static const char *const verbs[CAUSE_COUNT] = {
        "ran for",
        "was preempted for",
        "waited for",
        "slept for",
        "waited for",
        "stalled for",
        "was interrupted for",
        "was throttled for",
        "is unexplained for",
    };
    g_autoptr(GString) story = g_string_new(NULL);
    const Actor *waker;
    for (int hops = 0; hops < MAX_WAKERS && (waker = slice_waking_thread(&slice)); hops++) {
        if (!waker->thread_id)
            break;
        Turn wait = {
            .start_ns = slice.start_ns, .end_ns = slice.end_ns, .thread_id = waker->thread_id};
        g_auto(Split) split = {0};
        Part activity;
        slice = main_activity(inquiry, &wait, &split, &activity)->slice;
        g_autofree char *name = text_printable(waker->name);
        g_string_append_printf(
            story, "%s%s %s %s%s %s", hops ? "; " : "", name, verbs[activity.cause],
            units_duration(activity.ns).text,
            activity.cause == CAUSE_UNKNOWN || activity.cause == CAUSE_PAGE_FAULT ? ":" : "",
            activity.summary);
        part->meanwhile_stack_id = activity.stack_id;
        if (part->cause == CAUSE_LOCK && activity.cause == CAUSE_PREEMPTED && slice.actor &&
            slice.actor->kind == ACTOR_THREAD)
            part->advice = situations[SITUATION_LOCK_INVERTED].advice;
        if (slice.cause != SLICE_BLOCKED)
            break;
    }
    if (story->len)
        part->meanwhile = g_string_chunk_insert_const(inquiry->strings, story->str);
}

static void free_pool(void *data)
{
    Pool *pool = data;
    census_clear(&pool->census);
    g_ptr_array_unref(pool->unnamed);
    g_free(pool);
}

static Pool *join_pool(Explainer *explainer, const Turn *turn, const char *span, const Part *part)
{
    Pool *pool = g_hash_table_lookup(explainer->pools, span);
    if (!pool) {
        pool = g_new0(Pool, 1);
        pool->unnamed = g_ptr_array_new();
        g_hash_table_insert(explainer->pools, (char *)span, pool);
    }
    census_add_turn(&pool->census, explainer->inquiry, turn);
    pool->extra_ns += part->ns - part->usual_ns;
    return pool;
}

/* At 99 Hz, many a late turn has no sample. Those of all turns like it may still agree. */
static void name_from_pool(void *span, void *value, void *data)
{
    Explainer *explainer = data;
    const Pool *pool = value;
    if (!pool->census.stack_ids || pool->census.stack_ids->len < LEAST_POOLED_SAMPLES)
        return;
    Growth growth = growth_find(explainer->inquiry, &pool->census, &explainer->baseline.census,
                                pool->extra_ns / pool->census.turn_count);
    for (guint i = 0; growth.function && i < pool->unnamed->len; i++) {
        Part *part = pool->unnamed->pdata[i];
        name_function(explainer->inquiry, part, &growth, span);
        part->is_inferred = true;
    }
}

static void finish_part(Explainer *explainer, const Turn *turn, const Split *split,
                        const Entry *entry, Part *part, bool is_main)
{
    Inquiry *inquiry = explainer->inquiry;
    const char *span = grown_span(split, &explainer->baseline, part);
    if (part->cause == CAUSE_RUNNING) {
        bool is_named = name_running(explainer, turn, span, part);
        Pool *pool = is_main ? join_pool(explainer, turn, span, part) : NULL;
        if (pool && !is_named)
            g_ptr_array_add(pool->unnamed, part);
    } else if (entry->situation == SITUATION_UNRECORDED && span) {
        g_autofree char *printable = text_printable(span);
        set_culprit(inquiry, part, entry->situation,
                    intern_printf(inquiry->strings, "somewhere in span %s", printable));
    } else if (entry->slice.cause == SLICE_BLOCKED) {
        follow_wait(inquiry, entry->slice, part);
    } else {
        name_device(inquiry, turn, entry, part);
    }
}

typedef struct {
    Part part;
    const Entry *entry;
    int64_t growth_ns;
} Draft;

static int compare_growth(const void *a, const void *b)
{
    const Draft *left = a, *right = b;
    if (left->growth_ns != right->growth_ns)
        return left->growth_ns < right->growth_ns ? 1 : -1;
    return (int)left->part.cause - (int)right->part.cause;
}

static void explain_turn(Explainer *explainer, const Turn *turn, Miss *miss)
{
    g_auto(Split) split = {0};
    split_turn(explainer->inquiry, turn, &split);
    Draft drafts[CAUSE_COUNT];
    for (Cause cause = 0; cause < CAUSE_COUNT; cause++) {
        if (split.causes[cause].ns == 0)
            continue;
        Draft *draft = &drafts[miss->part_count++];
        draft->entry = start_part(explainer, &split, cause, &draft->part);
        draft->growth_ns = draft->part.ns - draft->part.usual_ns - split.doubt_ns[cause];
    }
    qsort(drafts, miss->part_count, sizeof *drafts, compare_growth);
    miss->parts = g_new(Part, miss->part_count);
    for (guint i = 0; i < miss->part_count; i++) {
        miss->parts[i] = drafts[i].part;
        finish_part(explainer, turn, &split, drafts[i].entry, &miss->parts[i], i == 0);
    }
}

void explain_turns(Inquiry *inquiry, const Turns *turns, MissKind kind, GArray *misses)
{
    if (turns->late[kind]->len == 0)
        return;
    g_autoptr(GHashTable) pools = g_hash_table_new_full(NULL, NULL, NULL, free_pool);
    Explainer explainer = {
        .inquiry = inquiry, .name = kind == MISS_OVERRUN ? turns->name : NULL, .pools = pools};
    measure_baseline(inquiry, turns->on_time[kind], &explainer.baseline);
    for (guint i = 0; i < turns->late[kind]->len; i++) {
        const Turn *turn = &g_array_index(turns->late[kind], Turn, i);
        Miss miss = {.kind = kind,
                     .is_open = turn->flags & SPAN_OPEN,
                     .thread = recording_thread(inquiry->evidence->recording, turn->thread_id),
                     .start_ns = turn->start_ns,
                     .duration_ns = turn->end_ns - turn->start_ns,
                     .late_by_ns = turn->late_by_ns};
        explain_turn(&explainer, turn, &miss);
        g_array_append_val(misses, miss);
    }
    g_hash_table_foreach(pools, name_from_pool, &explainer);
    split_clear(&explainer.baseline.split);
    census_clear(&explainer.baseline.census);
}
