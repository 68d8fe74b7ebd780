#include "history/history.h"

#include "base/clock.h"
#include "base/error.h"
#include "history/adder.h"
#include "history/clickhouse/clickhouse.h"
#include "history/folder.h"
#include "history/query.h"
#include "history/unfold/unfold.h"
#include "net/http.h"
#include "store/sorted_rows.h"

bool history_is_at(const char *location)
{
    return http_is_url(location) || g_file_test(location, G_FILE_TEST_IS_DIR);
}

History *history_open(const char *location, GError **error)
{
    return http_is_url(location) ? clickhouse_history_open(location, error)
                                 : folder_history_open(location, error);
}

void history_free(History *history)
{
    history->free(history);
}

static void clear_service(void *data)
{
    HistoryService *service = data;
    g_free(service->host);
    g_free(service->process);
    g_free(service->container);
    g_free(service->pod);
}

static int compare_services(const void *left, const void *right)
{
    const HistoryService *a = left, *b = right;
    return rows_descending(a->cpu_ns, b->cpu_ns)
               ?: strcmp(a->process, b->process) ?: strcmp(a->host, b->host);
}

HistoryCatalog *history_catalog(History *history, const HistoryQuery *query, GError **error)
{
    g_autoptr(HistoryCatalog) catalog = g_new(HistoryCatalog, 1);
    *catalog = (HistoryCatalog){g_array_new(FALSE, FALSE, sizeof(HistoryService)),
                                g_array_new(FALSE, FALSE, sizeof(HistoryStep))};
    g_array_set_clear_func(catalog->services, clear_service);
    if (!history->list(history, query, catalog, error))
        return NULL;
    g_array_sort(catalog->services, compare_services);
    return g_steal_pointer(&catalog);
}

void history_catalog_free(HistoryCatalog *catalog)
{
    g_array_unref(catalog->services);
    g_array_unref(catalog->steps);
    g_free(catalog);
}

/* Whether an agent ran, or anything was stored, at a time in the range. */
static bool reaches_into(const Digest *digest, const HistoryQuery *query)
{
    bool has_coverage = false;
    FOR_EACH_ROW (DigestNote, note, digest->notes) {
        has_coverage |= note->kind == NOTE_COVERED;
        if (note->kind == NOTE_COVERED && note->time_ns < query->to_ns &&
            note->time_ns + note->interval_ns > query->from_ns)
            return true;
    }
    return !has_coverage && (digest->samples->len || digest->spans->len || digest->readings->len) &&
           digest->start_ns < query->to_ns && digest->end_ns >= query->from_ns;
}

/* A range that is shorter than the stored step may hold no row's middle. It then gets the step that
 * it lies in. */
static Digest *read_around(History *history, const HistoryQuery *query, GError **error)
{
    static const int64_t steps_ns[] = {1, NS_PER_S, 10 * NS_PER_S, 60 * NS_PER_S, 600 * NS_PER_S};
    for (size_t i = 0; i < G_N_ELEMENTS(steps_ns); i++) {
        HistoryQuery wider = *query;
        if (i) {
            wider.from_ns =
                step_number(MAX(query->from_ns, EARLIEST_NS), steps_ns[i]) * steps_ns[i];
            wider.to_ns =
                (step_number(MIN(query->to_ns, LATEST_NS) - 1, steps_ns[i]) + 1) * steps_ns[i];
        }
        g_autoptr(Digest) digest = history->read(history, &wider, error);
        if (!digest || reaches_into(digest, query))
            return g_steal_pointer(&digest);
    }
    if (!query->hosts || history_query_check_names(query, history, error))
        history_explain_gap(history, query, error);
    return NULL;
}

Recording *history_recording(History *history, const HistoryQuery *query, GError **error)
{
    g_autoptr(Digest) digest = read_around(history, query, error);
    return digest ? digest_unfold(digest, query, history->name, error) : NULL;
}
