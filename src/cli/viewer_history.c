#include "cli/viewer_history.h"

#include "base/clock.h"
#include "base/error.h"
#include "cli/diff_output.h"
#include "view/profile.h"

static json_int_t rounded_up_ms(int64_t time_ns)
{
    return time_ns / NS_PER_MS + (time_ns % NS_PER_MS > 0);
}

json_t *viewer_history_page(const char *name, const FilterText *given)
{
    const struct {
        const char *name;
        char **items;
    } lists[] = {{"host", given->hosts},
                 {"process", given->processes},
                 {"container", given->containers},
                 {"pod", given->pods}};
    json_t *labels = json_object();
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
        g_autofree char *items = lists[i].items ? g_strjoinv(",", lists[i].items) : NULL;
        if (items)
            json_object_set_new(labels, lists[i].name, json_text(items));
    }
    return json_pack("{s{so so sb}}", "history", "name", json_text(name), "labels", labels,
                     "has_range", given->from || given->to);
}

json_t *viewer_no_extent(const char *name, const char *reason)
{
    return json_pack("{so sn sn so}", "name", json_text(name), "start_unix_ms", "end_unix_ms",
                     "reason", json_text(reason));
}

json_t *viewer_extent(History *history, GError **error)
{
    int64_t start_ns, end_ns;
    if (!history->extent(history, &start_ns, &end_ns, error))
        return NULL;
    return json_pack("{so sI sI sn}", "name", json_text(history->name), "start_unix_ms",
                     (json_int_t)(start_ns / NS_PER_MS), "end_unix_ms", rounded_up_ms(end_ns),
                     "reason");
}

static void add_catalog(json_t *answer, const HistoryCatalog *catalog)
{
    for (guint i = 0; i < catalog->services->len; i++) {
        const HistoryService *service = &g_array_index(catalog->services, HistoryService, i);
        json_array_append_new(
            json_object_get(answer, "services"),
            json_pack("{so so so so sI}", "host", json_text(service->host), "process",
                      json_text(service->process), "container", json_text(service->container),
                      "pod", json_text(service->pod), "cpu_ns", (json_int_t)service->cpu_ns));
    }
    for (guint i = 0; i < catalog->steps->len; i++) {
        const HistoryStep *step = &g_array_index(catalog->steps, HistoryStep, i);
        json_array_append_new(json_object_get(answer, "steps"),
                              json_pack("{sI sI sI}", "time_unix_ms",
                                        (json_int_t)(step->time_ns / NS_PER_MS), "interval_ns",
                                        (json_int_t)step->interval_ns, "cpu_ns",
                                        (json_int_t)step->cpu_ns));
    }
}

json_t *viewer_catalog(const Reader *wanted, Parts *parts, GError **error)
{
    g_auto(HistoryQuery) query = {0};
    g_autoptr(GError) refusal = NULL;
    bool is_within = history_query_parse(&query, wanted->history, &wanted->filter_text, &refusal);
    /* A time beyond the history's ends has an empty catalog, as a gap within them does. */
    if (!is_within && (refusal->code != ERROR_INPUT || query.from_ns == INT64_MIN)) {
        g_propagate_error(error, g_steal_pointer(&refusal));
        return NULL;
    }
    query.step_ns = is_within ? history_query_step_ns(&query, READER_STEP_COUNT) : 0;
    if (!command_read_duration("step", wanted->step, &query.step_ns, error))
        return NULL;
    json_auto_t *answer = json_pack(
        "{sI sI sI s[] s[]}", "from_unix_ms", (json_int_t)(query.from_ns / NS_PER_MS), "to_unix_ms",
        rounded_up_ms(query.to_ns), "step_ns", (json_int_t)query.step_ns, "services", "steps");
    if (is_within) {
        g_autoptr(HistoryCatalog) catalog = history_catalog(wanted->history, &query, error);
        if (!catalog)
            return NULL;
        parts_check(parts, &query, catalog);
        add_catalog(answer, catalog);
    }
    return g_steal_pointer(&answer);
}

static bool add_side(const Reader *wanted, const char *range, GPtrArray *runs, GError **error)
{
    g_auto(GStrv) ends = g_strsplit(range ?: "", "..", 2);
    if (range && g_strv_length(ends) != 2)
        return fail(error, ERROR_USAGE, "before and after each take a range, such as -2h..-1h.");
    Reader reader = *wanted;
    if (range) {
        reader.filter_text.from = *ends[0] ? ends[0] : NULL;
        reader.filter_text.to = *ends[1] ? ends[1] : NULL;
    }
    Run *run = reader_reopen(&reader, error) ? reader_take_run(&reader, error) : NULL;
    history_query_clear(&reader.query);
    if (run)
        g_ptr_array_add(runs, run);
    return run != NULL;
}

json_t *viewer_diff(const Reader sides[2], const char *const ranges[2], const char *per,
                    GError **error)
{
    g_autoptr(GPtrArray) before = g_ptr_array_new_with_free_func((GDestroyNotify)run_free);
    g_autoptr(GPtrArray) after = g_ptr_array_new_with_free_func((GDestroyNotify)run_free);
    if (!add_side(&sides[0], ranges[0], before, error) ||
        !add_side(&sides[1], ranges[1], after, error))
        return NULL;
    g_autoptr(Diff) diff = diff_new(before, after, per, error);
    if (!diff)
        return NULL;
    g_autoptr(DiffTree) merged = diff_tree_new(diff);
    json_t *answer = diff_to_json(diff, NAN);
    json_object_set_new(answer, "profile", view_difference(merged));
    return answer;
}
