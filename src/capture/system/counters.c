#include "capture/system/counters.h"

#include "capture/system/gpus.h"
#include "capture/system/interrupts.h"
#include "capture/system/processes.h"

struct SystemCounters {
    Round round;
    InterruptTable *irqs;
    InterruptTable *softirqs;
    ProcessCounters *processes;
    GpuCounters *gpus;
    bool is_brief;
};

SystemCounters *system_counters_new(const char *root)
{
    SystemCounters *counters = g_new0(SystemCounters, 1);
    round_init(&counters->round, root);
    counters->irqs = interrupt_table_new(SUBJECT_IRQ);
    counters->softirqs = interrupt_table_new(SUBJECT_SOFTIRQ);
    counters->processes = process_counters_new();
    counters->gpus = gpu_counters_new();
    return counters;
}

void system_counters_free(SystemCounters *counters)
{
    round_clear(&counters->round);
    interrupt_table_free(counters->irqs);
    interrupt_table_free(counters->softirqs);
    process_counters_free(counters->processes);
    gpu_counters_free(counters->gpus);
    g_free(counters);
}

void system_counters_read(SystemCounters *counters, int64_t now_ns, const GArray *pids,
                          GArray *readings)
{
    Round *round = &counters->round;
    round_begin(round, now_ns, readings);
    read_processors(round);
    read_memory(round);
    read_disks(round);
    read_network(round);
    if (!counters->is_brief) {
        process_counters_read(counters->processes, round, pids);
        interrupt_table_read(counters->irqs, round);
        interrupt_table_read(counters->softirqs, round);
    }
    /* These may be slow, so they come after all that is divided by time. */
    read_sensors(round);
    gpu_counters_read(counters->gpus, round, pids);
}

void system_counters_flush(SystemCounters *counters, GArray *readings)
{
    counters->round.readings = readings;
    process_counters_flush(counters->processes, &counters->round);
}

void system_counters_keep_brief(SystemCounters *counters)
{
    counters->is_brief = true;
}

void system_counters_keep_light(SystemCounters *counters)
{
    counters->round.is_light = true;
}
