#include "history/clickhouse/fetch.h"

#include <inttypes.h>

#include "history/adder.h"
#include "history/clickhouse/schema.h"

/* How far a row's own moment is looked for beside its flush's: the longest flush_interval. */
#define FLUSH_REACH_NS (60 * NS_PER_S)

static void append_list(GString *sql, const char *column, char **names)
{
    if (!names)
        return;
    g_string_append(sql, " AND (0");
    for (char **name = names; *name; name++) {
        g_string_append_printf(sql, " OR %s = ", column);
        sql_append_text(sql, *name);
    }
    g_string_append_c(sql, ')');
}

/* A batch is taken whole if its middle lies in the range. Its attempts have equal rows, so any one
 * of those that were committed will do. They may lie on any shard. */
static char *choose_rows(const HistoryQuery *query, const char *days, int64_t first_ns,
                         int64_t last_ns)
{
    GString *sql = g_string_new(days);
    g_string_append_printf(sql,
                           " AND hour BETWEEN %" PRId64 " AND %" PRId64
                           " AND at_ns BETWEEN %" PRId64 " AND %" PRId64,
                           first_ns / NS_PER_HOUR, last_ns / NS_PER_HOUR, first_ns, last_ns);
    append_list(sql, "host", query->hosts);
    g_string_append_printf(sql,
                           " AND attempt GLOBAL IN (SELECT min(attempt) FROM $.batches WHERE "
                           "end_ns >= %" PRId64 " AND start_ns + intDiv(end_ns - start_ns, 2) "
                           "BETWEEN %" PRId64 " AND %" PRId64 " GROUP BY batch)",
                           first_ns, CLAMP(query->from_ns, 0, LATEST_NS),
                           CLAMP(query->to_ns, 0, LATEST_NS) - 1);
    return g_string_free(sql, FALSE);
}

/* A machine's own rows have no process, and go by the hosts alone. */
static char *choose_tasks(const HistoryQuery *query, const char *on_hosts)
{
    GString *sql = g_string_new(on_hosts);
    if (query->processes || query->containers || query->pods) {
        g_string_append(sql, " AND (process = '' OR 1");
        append_list(sql, "process", query->processes);
        append_list(sql, "container", query->containers);
        append_list(sql, "pod", query->pods);
        g_string_append_c(sql, ')');
    }
    return g_string_free(sql, FALSE);
}

static int compare_steps(const void *left, const void *right, G_GNUC_UNUSED void *data)
{
    return (GPOINTER_TO_SIZE(left) > GPOINTER_TO_SIZE(right)) -
           (GPOINTER_TO_SIZE(left) < GPOINTER_TO_SIZE(right));
}

Fetch *fetch_new(Link *link, const HistoryQuery *query)
{
    int64_t first_ns = CLAMP(query->from_ns, FLUSH_REACH_NS, LATEST_NS) - FLUSH_REACH_NS;
    int64_t last_ns = CLAMP(query->to_ns, 0, LATEST_NS - FLUSH_REACH_NS) + FLUSH_REACH_NS;
    Fetch *fetch = g_new(Fetch, 1);
    *fetch = (Fetch){
        .link = link,
        .query = query,
        .days = g_strdup_printf("day BETWEEN %" PRId64 " AND %" PRId64, first_ns / NS_PER_DAY,
                                last_ns / NS_PER_DAY),
        .step = g_strdup_printf("intDiv(at_ns, toInt64(%" PRId64 "))", query->step_ns ?: INT64_MAX),
        .line = query->keeps_ids ? "bitXor(line, task)" : "line",
        .steps = g_tree_new_full(compare_steps, NULL, NULL, (GDestroyNotify)rows_free),
        .names = names_new(),
    };
    fetch->on_hosts = choose_rows(query, fetch->days, first_ns, last_ns);
    fetch->of_tasks = choose_tasks(query, fetch->on_hosts);
    return fetch;
}

void fetch_free(Fetch *fetch)
{
    g_free(fetch->days);
    g_free(fetch->on_hosts);
    g_free(fetch->of_tasks);
    g_free(fetch->step);
    g_tree_unref(fetch->steps);
    names_free(fetch->names);
    g_free(fetch);
}

Window fetch_window(Cursor *row, int64_t start_ns, int64_t end_ns)
{
    Window window = {start_ns, 0};
    if (!__builtin_sub_overflow(end_ns, start_ns, &window.interval_ns) && window_is_sound(window))
        return window;
    row->failed = true;
    return (Window){0};
}

/* A step's Rows have a range of one instant in it, which is where an Adder then counts them all. */
Rows *fetch_read_when(Fetch *fetch, Cursor *row, Window *window)
{
    int64_t at_ns = row_int64(row);
    at_ns = fetch_window(row, at_ns, at_ns).time_ns;
    at_ns = CLAMP(at_ns, fetch->query->from_ns, fetch->query->to_ns - 1);
    int64_t start_ns = row_int64(row);
    *window = fetch_window(row, start_ns, row_int64(row));
    void *step = GSIZE_TO_POINTER(step_number(at_ns, fetch->query->step_ns));
    Rows *rows = g_tree_lookup(fetch->steps, step);
    if (!rows) {
        rows = rows_new(at_ns, at_ns + 1);
        g_tree_insert(fetch->steps, step, rows);
    }
    return rows;
}

int64_t fetch_add_window(Rows *rows, Window window)
{
    return g_array_append_val(rows->tables[TABLE_WINDOWS], window)->len - 1;
}

uint32_t fetch_read_text(Fetch *fetch, Cursor *row)
{
    g_autofree char *text = row_text(row);
    return names_intern_text(fetch->names, text);
}
