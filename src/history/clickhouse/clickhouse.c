#include "history/clickhouse/clickhouse.h"

#include "base/error.h"
#include "base/units.h"
#include "history/adder.h"
#include "history/catalog.h"
#include "history/clickhouse/fetch.h"
#include "history/clickhouse/schema.h"

#define TIMEOUT_NS (300 * NS_PER_S)
#define MAX_FRAMES 100000000

typedef struct {
    History history;
    Link *link;
} Database;

static void read_extent(void *extent, Cursor *row)
{
    int64_t start_ns = row_int64(row);
    *(Window *)extent = fetch_window(row, start_ns, row_int64(row));
}

static bool find_extent(History *history, int64_t *start_ns, int64_t *end_ns, GError **error)
{
    Window extent = {0};
    if (!link_select(((Database *)history)->link, read_extent, &extent, error,
                     "min(start_ns), max(end_ns) FROM $.batches"))
        return false;
    *start_ns = extent.time_ns;
    *end_ns = window_end_ns(extent);
    return *end_ns ||
           fail(error, ERROR_INPUT,
                "%s holds nothing yet. An agent's log says whether it can send.", history->name);
}

static gboolean add_step(G_GNUC_UNUSED void *step, void *rows, void *adder)
{
    adder_add(adder, rows);
    return FALSE;
}

static Digest *finish(Fetch *fetch, bool is_outline, GError **error)
{
    int64_t missing_count;
    if (!fetch_names(fetch, &missing_count, error))
        return NULL;
    g_autoptr(Adder) adder =
        adder_new(&(AdderOptions){fetch->query, MAX_SINGLE_SPANS, .is_outline = is_outline});
    adder_set_source(adder, fetch->names);
    g_tree_foreach(fetch->steps, add_step, adder);
    if (missing_count) {
        g_autofree char *warning =
            g_strdup_printf("%s lacks %s names of tasks, stacks or counters, which show as unknown",
                            fetch->link->name, units_count(missing_count).text);
        adder_warn(adder, (Window){0}, warning);
    }
    g_autoptr(Rows) rows = adder_take(adder);
    Digest *digest = rows_to_digest(rows, adder_names(adder), MAX_FRAMES, NULL);
    if (!digest)
        error_set(error, ERROR_INPUT,
                  "that is too much of %s to read at once. Choose a shorter time, or fewer "
                  "processes.",
                  fetch->link->name);
    return digest;
}

static Digest *read_digest(History *history, const HistoryQuery *query, GError **error)
{
    g_autoptr(Fetch) fetch = fetch_new(((Database *)history)->link, query);
    bool is_fetched =
        fetch_notes(fetch, error) && fetch_samples(fetch, error) &&
        (query->needs_only_stacks || (fetch_spans(fetch, error) && fetch_readings(fetch, error)));
    return is_fetched ? finish(fetch, false, error) : NULL;
}

static bool list(History *history, const HistoryQuery *query, HistoryCatalog *catalog,
                 GError **error)
{
    HistoryQuery all = {query->from_ns, query->to_ns, .step_ns = query->step_ns};
    g_autoptr(Fetch) fetch = fetch_new(((Database *)history)->link, &all);
    g_autoptr(Digest) outline = fetch_notes(fetch, error) && fetch_outline(fetch, error)
                                    ? finish(fetch, true, error)
                                    : NULL;
    if (outline)
        catalog_fill(catalog, outline, query);
    return outline != NULL;
}

static void free_database(History *history)
{
    link_free(((Database *)history)->link);
    g_free(history);
}

History *clickhouse_history_open(const char *url, GError **error)
{
    g_autoptr(Link) link = link_new(url, NULL, (HttpAccess){0}, TIMEOUT_NS, error);
    if (!link || !schema_check_readable(link, error))
        return NULL;
    Database *database = g_new(Database, 1);
    database->history = (History){link->name, find_extent, list, read_digest, free_database};
    database->link = g_steal_pointer(&link);
    return &database->history;
}
