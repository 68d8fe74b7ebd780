#include "cli/stat/output.h"

#include "base/clock.h"

char *stat_wall_time(const StatResult *result)
{
    g_autoptr(GDateTime) date = g_date_time_new_from_unix_utc(result->realtime_ns / NS_PER_S);
    g_autofree char *seconds = g_date_time_format(date, "%Y-%m-%dT%H:%M:%S");
    return g_strdup_printf("%s.%03dZ", seconds, (int)(result->realtime_ns % NS_PER_S / NS_PER_MS));
}

GPtrArray *stat_list_series(const StatOutput *output, const SystemSummary *system)
{
    GPtrArray *list = g_ptr_array_new();
    for (guint i = 0; i < system->all->len; i++) {
        const SeriesSummary *own = system->all->pdata[i];
        const char *name = own->series->metric.name;
        bool is_memory = g_str_has_prefix(name, "memory.") || g_str_has_prefix(name, "swap.");
        if (stat_shows(output, own->series->subject.kind) ||
            (is_memory && stat_shows(output, STAT_MEMORY)))
            g_ptr_array_add(list, (void *)own);
    }
    return list;
}
