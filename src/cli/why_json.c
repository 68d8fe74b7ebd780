#include <inttypes.h>

#include "cli/why_output.h"
#include "store/labels.h"
#include "store/sorted_rows.h"

static const char *const kind_names[MISS_KIND_COUNT] = {"overrun", "late-start"};

/* Root first, as in folded output. */
static json_t *stack_json(const Recording *recording, uint32_t stack_id)
{
    g_autoptr(GPtrArray) labels = g_ptr_array_new_with_free_func(g_free);
    const RecordedStack *stack = recording_stack(recording, stack_id);
    for (; stack && stack->caller_id; stack = recording_stack(recording, stack->caller_id)) {
        const RecordedFrame *frame = recording_frame(recording, stack->frame_id);
        for (size_t i = 0; i < frame_function_count(frame); i++)
            g_ptr_array_add(labels, frame_label(frame, i));
    }
    if (stack && stack_end_is_truncated(stack->end))
        g_ptr_array_add(labels, g_strdup(LABEL_TRUNCATED));
    json_t *list = json_array();
    for (guint i = labels->len; i-- > 0;)
        json_array_append_new(list, json_string(labels->pdata[i]));
    return list;
}

/* Many misses share a few stacks. */
typedef struct {
    const Recording *recording;
    GHashTable *by_id; /* json_t */
} Stacks;

static json_t *shared_stack(Stacks *stacks, uint32_t stack_id)
{
    json_t *list = g_hash_table_lookup(stacks->by_id, GUINT_TO_POINTER(stack_id));
    if (!list) {
        list = stack_json(stacks->recording, stack_id);
        g_hash_table_insert(stacks->by_id, GUINT_TO_POINTER(stack_id), list);
    }
    return json_incref(list);
}

static json_t *part_json(Stacks *stacks, const Part *part)
{
    json_t *object = json_pack(
        "{ss sI ss so sI sI ss sb}", "cause", cause_name(part->cause), "ns", (json_int_t)part->ns,
        "culprit", part->culprit, "stack", shared_stack(stacks, part->stack_id), "usual_ns",
        (json_int_t)part->usual_ns, "culprit_ns", (json_int_t)part->culprit_ns, "summary",
        part->summary, "inferred", part->is_inferred);
    if (part->hint)
        json_object_set_new(object, "hint", json_string(part->hint));
    if (part->meanwhile) {
        json_object_set_new(object, "meanwhile",
                            json_pack("{ss so}", "summary", part->meanwhile, "stack",
                                      shared_stack(stacks, part->meanwhile_stack_id)));
    }
    return object;
}

static json_t *miss_json(Stacks *stacks, const Series *series, const Miss *miss)
{
    json_t *parts = json_array();
    for (guint i = 0; i < miss->part_count; i++)
        json_array_append_new(parts, part_json(stacks, &miss->parts[i]));
    return json_pack("{so sI sI ss ss ss sI sb so si so}", "span", json_text(series->name),
                     "start_ns", (json_int_t)(miss->start_ns - stacks->recording->start_ns),
                     "duration_ns", (json_int_t)miss->duration_ns, "cause",
                     cause_name(miss->parts->cause), "culprit", miss->parts->culprit, "kind",
                     kind_names[miss->kind], "late_by_ns", (json_int_t)miss->late_by_ns, "open",
                     miss->flags & SPAN_OPEN, "thread", json_text(miss->thread->name), "tid",
                     miss->thread->tid, "parts", parts);
}

static json_t *integer_or_null(int64_t value)
{
    return value ? json_integer(value) : json_null();
}

static json_t *group_json(const MissGroup *group)
{
    const Part *part = group->typical->parts;
    return json_pack(
        "{ss ss ss sI sI so ss}", "kind", kind_names[group->typical->kind], "cause",
        cause_name(part->cause), "culprit", group->is_varied ? part->family : part->culprit,
        "count", (json_int_t)group->count, "worst_late_by_ns", (json_int_t)group->worst_late_by_ns,
        "recurs_every_ns", integer_or_null(group->recurs_every_ns), "next_step", part->advice);
}

static json_t *series_json(const Recording *recording, const Series *series)
{
    json_t *groups = json_array(), *timeline = json_array(), *periods = json_object();
    for (Cause cause = 0; cause < CAUSE_COUNT; cause++) {
        if (series->recurs_every_ns[cause])
            json_object_set_new(periods, cause_name(cause),
                                json_integer(series->recurs_every_ns[cause]));
    }
    for (guint i = 0; i < series->groups->len; i++)
        json_array_append_new(groups, group_json(&g_array_index(series->groups, MissGroup, i)));
    for (guint i = 0; i < series->timeline->len; i++) {
        const Step *step = &g_array_index(series->timeline, Step, i);
        json_array_append_new(timeline,
                              json_pack("{sI sI ss}", "start_ns",
                                        (json_int_t)(step->start_ns - recording->start_ns), "ns",
                                        (json_int_t)(step->end_ns - step->start_ns), "cause",
                                        cause_name(step->cause)));
    }
    return json_pack("{so sI sI sI so so so so so}", "name", json_text(series->name), "total",
                     (json_int_t)series->total, "late", (json_int_t)series->misses->len,
                     "median_ns", (json_int_t)series->median_ns, "deadline_ns",
                     integer_or_null(series->has_deadline ? series->limit_ns : 0),
                     "outlier_above_ns",
                     integer_or_null(series->has_deadline ? 0 : series->limit_ns), "groups", groups,
                     "recurs_every_ns", periods, "worst_timeline", timeline);
}

/* There may be millions, so they are built and printed one at a time, each on a line. */
static void print_misses(const Why *why, FILE *stream)
{
    g_autoptr(GHashTable) by_id =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)json_decref);
    Stacks stacks = {why->recording, by_id};
    const char *separator = "";
    for (guint i = 0; i < why->series->len; i++) {
        const Series *series = &g_array_index(why->series, Series, i);
        for (guint j = 0; j < series->misses->len; j++, separator = ",") {
            json_t *miss = miss_json(&stacks, series, &g_array_index(series->misses, Miss, j));
            char *text = json_dumps(miss, 0);
            fprintf(stream, "%s\n    %s", separator, text);
            free(text);
            json_decref(miss);
        }
    }
}

static void add_summary(const Why *why, json_t *more)
{
    json_t *spans = json_array(), *notes = json_array();
    for (guint i = 0; i < why->series->len; i++) {
        const Series *series = &g_array_index(why->series, Series, i);
        json_array_append_new(spans, series_json(why->recording, series));
    }
    for (guint i = 0; i < why->notes->len; i++)
        json_array_append_new(notes, json_text(why->notes->pdata[i]));
    json_object_set_new(more, "total", json_integer(why->total));
    json_object_set_new(more, "origin_monotonic_ns",
                        json_sprintf("%" PRId64, why->recording->start_ns));
    json_object_set_new(more, "spans", spans);
    json_object_set_new(more, "notes", notes);
}

static int compare_lateness(const void *a, const void *b)
{
    return rows_descending((*(const Miss *const *)a)->late_by_ns,
                           (*(const Miss *const *)b)->late_by_ns);
}

json_t *why_to_json(const Why *why, guint miss_limit)
{
    g_autoptr(GHashTable) by_id =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)json_decref);
    Stacks stacks = {why->recording, by_id};
    json_t *late = json_array();
    for (guint i = 0; i < why->series->len; i++) {
        const Series *series = &g_array_index(why->series, Series, i);
        g_autoptr(GPtrArray) worst = g_ptr_array_new();
        for (guint j = 0; j < series->misses->len; j++)
            g_ptr_array_add(worst, &g_array_index(series->misses, Miss, j));
        g_ptr_array_sort(worst, compare_lateness);
        guint share = (miss_limit - json_array_size(late) + why->series->len - i - 1) /
                      (why->series->len - i);
        for (guint j = 0; j < MIN(worst->len, why->miss_count <= miss_limit ? miss_limit : share);
             j++)
            json_array_append_new(late, miss_json(&stacks, series, worst->pdata[j]));
    }
    json_t *object = json_pack("{sI so}", "late_count", (json_int_t)why->miss_count, "late", late);
    add_summary(why, object);
    return object;
}

void why_print_json(const Why *why, json_t *more, FILE *stream)
{
    add_summary(why, more);
    char *members = json_dumps(more, JSON_INDENT(2) | JSON_EMBED);
    fprintf(stream, "{%s,\n  \"late\": [", g_strchomp(members));
    print_misses(why, stream);
    fputs(why->miss_count ? "\n  ]\n}\n" : "]\n}\n", stream);
    free(members);
    json_decref(more);
}
