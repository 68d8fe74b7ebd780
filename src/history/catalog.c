#include "history/catalog.h"

#include "history/adder.h"
#include "history/query.h"
#include "history/row_index.h"
#include "store/sorted_rows.h"

/* A digest's equal strings are one pointer. */
static HistoryService *find_service(GArray *services, PairTable *numbers, const DigestTask *task)
{
    uint32_t *number = ROW_INDEX_CLAIM(numbers, (intptr_t)task->host, (intptr_t)task->process,
                                       (intptr_t)task->container, (intptr_t)task->pod);
    if (!*number) {
        HistoryService service = {g_strdup(task->host), g_strdup(task->process),
                                  g_strdup(task->container), g_strdup(task->pod), 0};
        *number = g_array_append_val(services, service)->len;
    }
    return &g_array_index(services, HistoryService, *number - 1);
}

static HistoryStep *find_step(GArray *steps, PairTable *numbers, Window window, int64_t step_ns)
{
    uint32_t *number = ROW_INDEX_CLAIM(numbers, step_number(window_middle_ns(window), step_ns));
    if (!*number)
        *number = g_array_append_vals(steps, &(HistoryStep){.time_ns = window.time_ns}, 1)->len;
    HistoryStep *step = &g_array_index(steps, HistoryStep, *number - 1);
    window = window_union(window, (Window){step->time_ns, step->interval_ns});
    step->time_ns = window.time_ns;
    step->interval_ns = window.interval_ns;
    return step;
}

void catalog_fill(HistoryCatalog *catalog, const Digest *outline, const HistoryQuery *query)
{
    g_auto(PairTable) services = {0};
    g_auto(PairTable) steps = {0};
    FOR_EACH_ROW (DigestNote, note, outline->notes) {
        if (note->kind == NOTE_COVERED && history_list_has(query->hosts, note->host))
            find_step(catalog->steps, &steps, (Window){note->time_ns, note->interval_ns},
                      query->step_ns);
    }
    for (guint i = 0; i < outline->samples->len; i++) {
        const DigestSample *sample = outline->samples->pdata[i];
        const DigestTask *task = sample->task;
        HistoryService *service = find_service(catalog->services, &services, task);
        if (sample->type != PROFILE_CPU)
            continue;
        service->cpu_ns += sample->value;
        if (history_list_has(query->hosts, task->host) &&
            history_list_has(query->processes, task->process) &&
            history_list_has(query->containers, task->container) &&
            history_list_has(query->pods, task->pod)) {
            Window window = {sample->time_ns, sample->interval_ns};
            find_step(catalog->steps, &steps, window, query->step_ns)->cpu_ns += sample->value;
        }
    }
    rows_sort(catalog->steps, rows_compare_times);
}
