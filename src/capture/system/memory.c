/* Memory, swap and page faults. */
#include "capture/system/round.h"

#include <unistd.h>

static void read_sizes(Round *round)
{
    static const struct {
        MetricId metric;
        const char *key;
        const char *less;
    } sizes[] = {
        {MEMORY_TOTAL, "MemTotal:", NULL}, {MEMORY_USED, "MemTotal:", "MemAvailable:"},
        {MEMORY_FREE, "MemFree:", NULL},   {MEMORY_BUFFERS, "Buffers:", NULL},
        {MEMORY_CACHED, "Cached:", NULL},  {MEMORY_DIRTY, "Dirty:", NULL},
        {SWAP_TOTAL, "SwapTotal:", NULL},  {SWAP_USED, "SwapTotal:", "SwapFree:"},
    };
    const char *text = system_files_text(round->files, "proc/meminfo");
    for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++) {
        uint64_t kib, less_kib = 0;
        if (scan_field(text, sizes[i].key, &kib) &&
            (!sizes[i].less || scan_field(text, sizes[i].less, &less_kib)) && less_kib <= kib)
            round_add(round, MACHINE, sizes[i].metric, (int64_t)((kib - less_kib) * 1024));
    }
}

static void read_events(Round *round)
{
    static const struct {
        MetricId metric;
        const char *key;
        bool counts_pages;
    } events[] = {
        {MEMORY_FAULTS, "pgfault ", false},     {MEMORY_MAJOR_FAULTS, "pgmajfault ", false},
        {MEMORY_OOM_KILLS, "oom_kill ", false}, {SWAP_IN, "pswpin ", true},
        {SWAP_OUT, "pswpout ", true},
    };
    const char *text = system_files_text(round->files, "proc/vmstat");
    for (size_t i = 0; i < G_N_ELEMENTS(events); i++) {
        uint64_t total;
        if (scan_field(text, events[i].key, &total))
            round_count(round, MACHINE, events[i].metric,
                        total * (events[i].counts_pages ? getpagesize() : 1));
    }
}

void read_memory(Round *round)
{
    read_sizes(round);
    read_events(round);
}
