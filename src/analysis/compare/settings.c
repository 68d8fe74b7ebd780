#include "analysis/compare/settings.h"

#include "base/text.h"

/* A side's settings: by "ELEMENT\nNAME" or by name, the set of values that its runs have. */
static GTree *settings_new(void)
{
    return g_tree_new_full((GCompareDataFunc)(void (*)(void))strcmp, NULL, g_free,
                           (GDestroyNotify)g_ptr_array_unref);
}

static void note(GTree *settings, const char *element, const char *name, const char *value)
{
    if (!value)
        return;
    g_autofree char *printable = text_printable(name);
    g_autofree char *owner = element ? text_printable(element) : NULL;
    g_autofree char *key = owner ? g_strconcat(owner, "\n", printable, NULL) : g_strdup(printable);
    GPtrArray *values = g_tree_lookup(settings, key);
    if (!values) {
        values = g_ptr_array_new_with_free_func(g_free);
        g_tree_insert(settings, g_steal_pointer(&key), values);
    }
    g_autofree char *text = text_printable(value);
    if (!g_ptr_array_find_with_equal_func(values, text, g_str_equal, NULL))
        g_ptr_array_add(values, g_steal_pointer(&text));
}

static void note_environment(GTree *settings, const Run *run)
{
    static const char *const keys[] = {"host",
                                       "kernel",
                                       "machine",
                                       "cpu_model",
                                       "cpus",
                                       "governor",
                                       "preemption",
                                       "isolated_cpus",
                                       "backend",
                                       "frequency_hz",
                                       "sched",
                                       "exit_status",
                                       IMPORT_FORMAT_PROPERTY};
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        note(settings, NULL, keys[i], recording_property(run->recording, keys[i]));
    const SystemSummary *system = run->report->system;
    g_autoptr(GPtrArray) modes = system_summary_list(system, POWER_MODE, SUBJECT_MACHINE);
    for (guint i = 0; i < modes->len; i++)
        note(settings, NULL, "power_mode",
             ((const SeriesSummary *)modes->pdata[i])->series->subject.label);
    const SeriesSummary *locked = system_summary_machine(system, POWER_CLOCKS_LOCKED);
    note(settings, NULL, "clocks_locked", !locked ? NULL : locked->mean > 0.5 ? "yes" : "no");
}

static void note_elements(GTree *settings, const Run *run)
{
    if (!report_has_pipelines(run->report))
        return;
    const Pipelines *pipelines = run->report->pipelines;
    for (guint i = 0; i < run->recording->elements->len; i++) {
        const ElementFigures *figures = &pipelines->all_elements[i];
        if (!filter_has_element(run->filter, figures->element))
            continue;
        note(settings, element_label(figures), "factory", figures->element->factory);
        g_auto(GStrv) lines = g_strsplit(figures->element->properties, "\n", -1);
        for (char **line = lines; *line; line++) {
            char *value = *line;
            const char *name = strsep(&value, "=");
            note(settings, element_label(figures), name, value);
        }
    }
}

static int compare_texts(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static char *join(GPtrArray *values)
{
    if (!values)
        return NULL;
    g_ptr_array_sort(values, compare_texts);
    GString *text = g_string_new(NULL);
    for (guint i = 0; i < values->len; i++)
        g_string_append_printf(text, "%s%s", i ? " or " : "", (const char *)values->pdata[i]);
    return g_string_free(text, FALSE);
}

static void change_clear(void *data)
{
    SettingChange *change = data;
    g_free(change->element);
    g_free(change->name);
    g_free(change->before);
    g_free(change->after);
}

typedef struct {
    GTree *sides[2];
    GArray *changes;
} Comparison;

static gboolean compare_key(void *key, G_GNUC_UNUSED void *values, void *data)
{
    Comparison *comparison = data;
    const char *cut = strchr(key, '\n');
    SettingChange change = {cut ? g_strndup(key, cut - (char *)key) : NULL,
                            g_strdup(cut ? cut + 1 : key),
                            join(g_tree_lookup(comparison->sides[0], key)),
                            join(g_tree_lookup(comparison->sides[1], key))};
    if (g_strcmp0(change.before, change.after) != 0)
        g_array_append_val(comparison->changes, change);
    else
        change_clear(&change);
    return false;
}

static GArray *compare(const GPtrArray *before, const GPtrArray *after,
                       void (*note_run)(GTree *, const Run *))
{
    g_autoptr(GTree) first = settings_new(), second = settings_new(), either = settings_new();
    Comparison comparison = {{first, second}, g_array_new(FALSE, FALSE, sizeof(SettingChange))};
    g_array_set_clear_func(comparison.changes, change_clear);
    for (guint i = 0; i < before->len + after->len; i++) {
        const Run *run = i < before->len ? before->pdata[i] : after->pdata[i - before->len];
        note_run(comparison.sides[i >= before->len], run);
        note_run(either, run);
    }
    g_tree_foreach(either, compare_key, &comparison);
    return comparison.changes;
}

GArray *settings_compare_environments(const GPtrArray *before, const GPtrArray *after)
{
    return compare(before, after, note_environment);
}

GArray *settings_compare_elements(const GPtrArray *before, const GPtrArray *after)
{
    return compare(before, after, note_elements);
}
