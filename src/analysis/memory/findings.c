#include "analysis/memory/findings.h"

#include "analysis/memory/places.h"
#include "base/clock.h"
#include "base/units.h"
#include "store/sorted_rows.h"

#define MAX_FINDINGS 3 /* of one kind, for one pool */

char *memory_pool_describe(const MemoryPool *pool)
{
    if (pool->kind != POOL_GPU)
        return g_strdup(pool->kind == POOL_HOST ? "Host memory" : "Pinned host memory");
    return pool->device == MEMORY_NO_DEVICE ? g_strdup("Memory of an unknown GPU")
                                            : g_strdup_printf("Memory of GPU %d", pool->device);
}

static int compare_growth(const void *a, const void *b)
{
    return rows_compare_times(&(*(MemoryPlace *const *)b)->growth_bytes,
                              &(*(MemoryPlace *const *)a)->growth_bytes);
}

static void add_growth(GArray *findings, const MemoryPool *pool, const char *name)
{
    g_autoptr(GPtrArray) places = g_ptr_array_new();
    g_ptr_array_extend(places, pool->places, NULL, NULL);
    g_ptr_array_sort(places, compare_growth);
    for (guint i = 0; i < MIN(places->len, MAX_FINDINGS); i++) {
        const MemoryPlace *place = places->pdata[i];
        if (!place->growth_bytes)
            return;
        g_autofree char *text = memory_place_text(place->functions);
        double rate = (double)place->growth_bytes * NS_PER_S / (double)place->growth_ns;
        findings_add(findings, "memory-growth",
                     "%s keeps growing in %s: by %s in %s (%s a second), in %s (pid %d). Unless "
                     "that is a cache with a limit, it is a leak. Its whole stacks are among those "
                     "at the peak.",
                     name, text, units_size(place->growth_bytes).text,
                     units_duration(place->growth_ns).text,
                     units_size((int64_t)MIN(rate, 1e18)).text, place->growing_process->name,
                     place->growing_process->pid);
    }
}

static void add_failures(GArray *findings, const MemoryPool *pool, const char *name)
{
    for (guint i = 0, count = 0; i < pool->places->len && count < MAX_FINDINGS; i++) {
        const MemoryPlace *place = pool->places->pdata[i];
        MemoryAmount failed = place->totals.failed;
        if (!failed.count)
            continue;
        count++;
        g_autofree char *text = memory_place_text(place->functions);
        findings_add(findings, "allocation-failed",
                     "%s was refused %s in %s: %s%s, when at most %s was held. See what held it at "
                     "the peak; the view 'memory' of 'sonde sql' has each failure's stack.",
                     name, failed.count == 1 ? "once" : "repeatedly", text,
                     failed.count == 1 ? "" : "on average ",
                     units_size(failed.bytes / failed.count).text,
                     units_size(pool->totals.at_peak_bytes).text);
    }
}

void findings_add_memory(GArray *findings, const MemorySummary *summary)
{
    for (guint i = 0; i < summary->pools->len; i++) {
        g_autofree char *name = memory_pool_describe(summary->pools->pdata[i]);
        add_failures(findings, summary->pools->pdata[i], name);
        add_growth(findings, summary->pools->pdata[i], name);
    }
}
