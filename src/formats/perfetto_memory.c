/* Memory in use, as a counter for the host, each GPU and pinned memory. */
#include "analysis/memory/findings.h"
#include "formats/perfetto.h"

#define PARTS 10000

bool trace_add_memory(Trace *trace, GError **error)
{
    g_autoptr(MemorySummary) summary = NULL;
    if (!memory_summarise(trace->filter, PARTS, &summary, error))
        return false;
    for (guint i = 0; summary && i < summary->pools->len; i++) {
        const MemoryPool *pool = summary->pools->pdata[i];
        const int64_t *levels_bytes = (const int64_t *)pool->timeline->data;
        g_autofree char *title = memory_pool_describe(pool);
        g_autofree char *name = g_strconcat(title, " (bytes)", NULL);
        TraceEvent event = {.type = PERFETTO__EVENT__TYPE__COUNTER,
                            .track = trace_new_track(trace, 0, name, true)};
        double part_ns = (double)(summary->to_ns - summary->from_ns) / PARTS;
        for (guint part = 0; part < PARTS; part++) {
            event.time_ns = summary->from_ns + (int64_t)(part * part_ns);
            event.value = levels_bytes[part];
            if (part == 0 || event.value != levels_bytes[part - 1])
                trace_put_event(trace, &event);
        }
    }
    return true;
}
