#include "analysis/events.h"

#include <inttypes.h>

#include "analysis/off_cpu.h"
#include "base/error.h"
#include "base/text.h"
#include "store/labels.h"

#define MAX_KEYS 8

/* A key is the position of a field, or one of these. */
enum {
    KEY_PROCESS = MAX_EVENT_FIELDS,
    KEY_PID,
    KEY_THREAD,
    KEY_TID,
    KEY_CPU,
    KEY_FUNCTION,
    KEY_PLACE,
    KEY_UNKNOWN,
};
static const char *const key_names[] = {"process", "pid",      "thread", "tid",
                                        "cpu",     "function", "place",  NULL};

typedef struct {
    EventShare share;
    bool has_keys;
    bool needs_fields;
    int keys[MAX_KEYS];
    GHashTable *groups; /* by their values, a line each */
} Grouping;

typedef struct {
    const Recording *recording;
    guint key_count;
    Grouping *groupings; /* by position in recording->events */
    GHashTable *places;  /* by stack */
    GString *line;
} Walk;

static int find_key(const RecordedEvent *event, const char *name)
{
    for (guint i = 0; i < event->field_count; i++) {
        if (g_str_equal(event->field_names[i], name))
            return (int)i;
    }
    int key = KEY_PROCESS;
    while (key < KEY_UNKNOWN && !g_str_equal(key_names[key - KEY_PROCESS], name))
        key++;
    return key;
}

static char *name_function(const Recording *recording, const RecordedStack *stack)
{
    const RecordedFrame *frame = recording_frame(recording, stack->frame_id);
    return frame ? frame_label(frame, 0) : g_strdup("(no stack)");
}

static const char *name_place(Walk *walk, const RecordedStack *stack)
{
    char *name = g_hash_table_lookup(walk->places, stack);
    if (!name) {
        g_autoptr(GPtrArray) functions = wait_place_functions(walk->recording, stack);
        g_ptr_array_add(functions, NULL);
        name = stack->frame_id ? g_strjoinv(EVENT_PLACE_SEPARATOR, (char **)functions->pdata)
                               : g_strdup("(no stack)");
        g_hash_table_insert(walk->places, (void *)stack, name);
    }
    return name;
}

static char *name_value(Walk *walk, const EventHit *hit, int key)
{
    const Process *process = recording_process(walk->recording, hit->thread->process_id);
    switch (key) {
    case KEY_PROCESS:
        return text_printable(process->name);
    case KEY_PID:
        return g_strdup_printf("%d", process->pid);
    case KEY_THREAD:
        return text_printable(hit->thread->name);
    case KEY_TID:
        return g_strdup_printf("%d", hit->thread->tid);
    case KEY_CPU:
        return g_strdup_printf("%" PRId64, hit->cpu);
    case KEY_FUNCTION:
        return name_function(walk->recording, hit->stack);
    case KEY_PLACE:
        return g_strdup(name_place(walk, hit->stack));
    default:
        return event_hit_field(hit, key);
    }
}

static void add_hit(void *data, const EventHit *hit)
{
    Walk *walk = data;
    Grouping *grouping = &walk->groupings[hit->event->type - PROFILE_FIRST_EVENT];
    if (!hit->fields) {
        grouping->share.samples++;
        grouping->share.total += hit->value;
    }
    if (!grouping->has_keys || grouping->needs_fields != (hit->fields != NULL))
        return;
    g_string_truncate(walk->line, 0);
    for (guint i = 0; i < walk->key_count; i++) {
        g_autofree char *value = name_value(walk, hit, grouping->keys[i]);
        g_string_append_c(g_string_append(walk->line, value), '\n');
    }
    EventGroup *group = g_hash_table_lookup(grouping->groups, walk->line->str);
    if (!group) {
        group = g_new0(EventGroup, 1);
        group->values = g_strsplit(walk->line->str, "\n", -1);
        g_clear_pointer(&group->values[walk->key_count], g_free);
        g_ptr_array_add(grouping->share.groups, group);
        g_hash_table_insert(grouping->groups, g_strdup(walk->line->str), group);
    }
    group->samples++;
    group->total += hit->value;
}

static void free_group(void *group)
{
    g_strfreev(((EventGroup *)group)->values);
    g_free(group);
}

static Grouping grouping_new(const RecordedEvent *event, bool is_chosen, char *const *keys)
{
    Grouping grouping = {
        .share = {.event = event, .groups = g_ptr_array_new_with_free_func(free_group)},
        .has_keys = is_chosen,
        .groups = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
    };
    for (guint i = 0; keys[i]; i++) {
        grouping.keys[i] = find_key(event, keys[i]);
        grouping.has_keys &= grouping.keys[i] != KEY_UNKNOWN;
        grouping.needs_fields |= grouping.keys[i] < KEY_PROCESS;
    }
    /* A tracepoint's innermost frame is always the same, but another event's is what matters. */
    if (grouping.keys[0] == KEY_PLACE && !keys[1] && !event->field_count)
        grouping.keys[0] = KEY_FUNCTION;
    return grouping;
}

static int compare_groups(const void *a, const void *b)
{
    const EventGroup *left = *(EventGroup *const *)a, *right = *(EventGroup *const *)b;
    return left->total != right->total ? (left->total < right->total) - (left->total > right->total)
                                       : strverscmp(left->values[0], right->values[0]);
}

static int compare_shares(const void *a, const void *b)
{
    const EventShare *left = a, *right = b;
    return (left->samples < right->samples) - (left->samples > right->samples);
}

static void clear_share(void *share)
{
    g_ptr_array_unref(((EventShare *)share)->groups);
}

static bool fail_keys(const Recording *recording, const RecordedEvent *only, char *const *keys,
                      GError **error)
{
    g_autofree char *wanted = g_strjoinv(",", (char **)keys);
    if (!recording->events->len) {
        return fail(error, ERROR_INPUT,
                    "--group-by %s needs a recording with events: 'sonde record -e EVENT'.",
                    wanted);
    }
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GString) fields = g_string_new(NULL);
    for (guint i = 0; i < recording->events->len; i++) {
        const RecordedEvent *event = &g_array_index(recording->events, RecordedEvent, i);
        for (char **name = event->field_names; *name && (!only || event == only); name++) {
            if (g_hash_table_add(seen, *name))
                g_string_append_printf(fields, "%s%s", fields->len ? ", " : "", *name);
        }
    }
    g_autofree char *common = g_strjoinv(", ", (char **)key_names);
    return fail(
        error, ERROR_USAGE,
        "no event can be grouped by %s. Any can by %s; and the recorded fields are: %.1000s.",
        wanted, common, fields->len ? fields->str : "none");
}

static bool walk_events(Walk *walk, const Filter *filter, GError **error)
{
    bool needs_fields = false;
    for (guint i = 0; i < walk->recording->events->len; i++)
        needs_fields |= walk->groupings[i].has_keys && walk->groupings[i].needs_fields;
    return event_hits_visit(filter, false, add_hit, walk, error) &&
           (!needs_fields || event_hits_visit(filter, true, add_hit, walk, error));
}

EventSummary *event_summary_new(const Filter *filter, const RecordedEvent *only, char *const *keys,
                                GError **error)
{
    const Recording *recording = filter->recording;
    g_autoptr(EventSummary) summary = g_new(EventSummary, 1);
    summary->keys = g_strdupv(keys ? (char **)keys : (char *[]){"place", NULL});
    summary->events = g_array_new(FALSE, FALSE, sizeof(EventShare));
    g_array_set_clear_func(summary->events, clear_share);
    guint key_count = g_strv_length(summary->keys), count = recording->events->len;
    if (key_count < 1 || key_count > MAX_KEYS) {
        error_set(error, ERROR_USAGE, "--group-by takes 1 to %d fields.", MAX_KEYS);
        return NULL;
    }

    g_autofree Grouping *groupings = g_new(Grouping, count);
    g_autoptr(GHashTable) places = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GString) line = g_string_new(NULL);
    bool has_keys = false;
    for (guint i = 0; i < count; i++) {
        const RecordedEvent *event = &g_array_index(recording->events, RecordedEvent, i);
        groupings[i] = grouping_new(event, !only || event == only, summary->keys);
        has_keys |= groupings[i].has_keys;
    }
    bool is_done = has_keys ? walk_events(&(Walk){recording, key_count, groupings, places, line},
                                          filter, error)
                            : !keys || fail_keys(recording, only, keys, error);
    for (guint i = 0; i < count; i++) {
        g_hash_table_unref(groupings[i].groups);
        g_ptr_array_sort(groupings[i].share.groups, compare_groups);
        g_array_append_val(summary->events, groupings[i].share);
    }
    g_array_sort(summary->events, compare_shares);
    return is_done ? g_steal_pointer(&summary) : NULL;
}

void event_summary_free(EventSummary *summary)
{
    g_strfreev(summary->keys);
    g_array_unref(summary->events);
    g_free(summary);
}
