#include "history/query.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/units.h"
#include "base/wall_time.h"
#include "history/adder.h"

#define MAX_LISTED 12

static bool parse_time(const char *text, Window all, int64_t after_ns, int64_t *time_ns,
                       GError **error)
{
    bool from_end = text[0] == '-';
    int64_t offset_ns;
    if (!units_parse_duration(text + from_end, &offset_ns, NULL))
        return wall_time_parse(text, window_end_ns(all), after_ns, time_ns, error);
    *time_ns = from_end ? window_end_ns(all) : all.time_ns;
    add_saturating(time_ns, from_end ? -offset_ns : offset_ns);
    return true;
}

void history_explain_gap(History *history, const HistoryQuery *query, GError **error)
{
    int64_t start_ns, end_ns;
    if (!history->extent(history, &start_ns, &end_ns, error))
        return;
    g_autofree char *from = wall_time_local(query->from_ns), *to = wall_time_local(query->to_ns);
    g_autofree char *start = wall_time_local(start_ns), *end = wall_time_local(end_ns);
    error_set(error, ERROR_INPUT, "nothing was stored from %s to %s. %s reaches from %s to %s%s.",
              from, to, history->name, start, end,
              query->from_ns < end_ns && query->to_ns > start_ns ? ", with gaps where no agent ran"
                                                                 : "");
}

bool history_query_parse(HistoryQuery *query, History *history, const FilterText *text,
                         GError **error)
{
    *query = (HistoryQuery){.from_ns = INT64_MIN,
                            .to_ns = INT64_MAX,
                            .hosts = filter_text_names(text->hosts),
                            .processes = filter_text_names(text->processes),
                            .containers = filter_text_names(text->containers),
                            .pods = filter_text_names(text->pods),
                            .keeps_ids = text->pids || text->threads};
    int64_t start_ns, end_ns;
    if (!history->extent(history, &start_ns, &end_ns, error))
        return false;
    Window all = {start_ns, end_ns - start_ns};
    if ((text->from && !parse_time(text->from, all, INT64_MIN, &query->from_ns, error)) ||
        (text->to && !parse_time(text->to, all, query->from_ns, &query->to_ns, error)))
        return false;
    if (query->from_ns >= query->to_ns)
        return fail(error, ERROR_USAGE, "--from must be earlier than --to.");
    if (query->from_ns > end_ns || query->to_ns <= start_ns) {
        query->from_ns = text->from ? query->from_ns : MIN(start_ns, query->to_ns);
        query->to_ns = text->to ? query->to_ns : MAX(end_ns, query->from_ns);
        history_explain_gap(history, query, error);
        return false;
    }
    query->from_ns = MAX(query->from_ns, start_ns);
    query->to_ns = MIN(query->to_ns, end_ns + 1);
    return true;
}

void history_query_clear(HistoryQuery *query)
{
    g_strfreev(query->hosts);
    g_strfreev(query->processes);
    g_strfreev(query->containers);
    g_strfreev(query->pods);
    *query = (HistoryQuery){0};
}

int64_t history_query_step_ns(const HistoryQuery *query, int step_count)
{
    static const int64_t steps_s[] = {1,   10,   30,   60,    120,   300,
                                      600, 1800, 3600, 10800, 21600, 43200};
    const int64_t day_ns = 86400 * NS_PER_S, least_ns = 100 * NS_PER_MS;
    int64_t step_ns = (query->to_ns - 1 - query->from_ns) / step_count;
    if (step_ns <= least_ns)
        return least_ns;
    for (size_t i = 0; i < G_N_ELEMENTS(steps_s); i++) {
        if (step_ns <= steps_s[i] * NS_PER_S)
            return steps_s[i] * NS_PER_S;
    }
    return ((step_ns - 1) / day_ns + 1) * day_ns;
}

typedef struct {
    const char *option;
    char **wanted;
    size_t offset; /* of the name in a HistoryService */
} Criterion;

/* Takes the services that do not match out of `left`. */
static bool check_list(const Criterion *criterion, GPtrArray *left, const char *scope,
                       GError **error)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GString) choices = g_string_new(NULL);
    guint kept = 0;
    for (guint i = 0; i < left->len; i++) {
        char *name = G_STRUCT_MEMBER(char *, left->pdata[i], criterion->offset);
        if (history_list_has(criterion->wanted, name))
            left->pdata[kept++] = left->pdata[i];
        if (*name && g_hash_table_add(seen, name) && g_hash_table_size(seen) <= MAX_LISTED)
            g_string_append_printf(choices, "%s%.64s", choices->len ? ", " : "", name);
    }
    g_ptr_array_set_size(left, (int)kept);
    if (g_hash_table_size(seen) > MAX_LISTED)
        g_string_append_printf(choices, " and %u more", g_hash_table_size(seen) - MAX_LISTED);
    return kept || fail(error, ERROR_INPUT, "nothing matches %s %s. %s: %s.", criterion->option,
                        *criterion->wanted, scope, choices->len ? choices->str : "none");
}

bool history_query_check_names(const HistoryQuery *query, History *history, GError **error)
{
    const Criterion criteria[] = {
        {"--host", query->hosts, offsetof(HistoryService, host)},
        {"--pod", query->pods, offsetof(HistoryService, pod)},
        {"--container", query->containers, offsetof(HistoryService, container)},
        {"--process", query->processes, offsetof(HistoryService, process)},
    };
    g_autoptr(HistoryCatalog) catalog = history_catalog(history, query, error);
    if (!catalog)
        return false;
    g_autoptr(GPtrArray) left = g_ptr_array_new();
    FOR_EACH_ROW (HistoryService, service, catalog->services)
        g_ptr_array_add(left, service);
    const char *scope = "At that time there were";
    for (size_t i = 0; i < G_N_ELEMENTS(criteria); i++) {
        /* A host on which nothing was profiled still has steps. */
        if (!criteria[i].wanted || (criteria[i].wanted == query->hosts && catalog->steps->len &&
                                    !query->pods && !query->containers && !query->processes))
            continue;
        if (!check_list(&criteria[i], left, scope, error))
            return false;
        scope = "The other filters leave";
    }
    return true;
}
