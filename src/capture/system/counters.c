#include "capture/system/counters.h"

#include "capture/system/interrupts.h"

struct SystemCounters {
    Round round;
    InterruptTable *irqs;
    InterruptTable *softirqs;
};

SystemCounters *system_counters_new(const char *root)
{
    SystemCounters *counters = g_new(SystemCounters, 1);
    root = root ? root : g_getenv("SONDE_SYSTEM_ROOT");
    round_init(&counters->round, root ? root : "/");
    counters->irqs = interrupt_table_new(SUBJECT_IRQ);
    counters->softirqs = interrupt_table_new(SUBJECT_SOFTIRQ);
    return counters;
}

void system_counters_free(SystemCounters *counters)
{
    round_clear(&counters->round);
    interrupt_table_free(counters->irqs);
    interrupt_table_free(counters->softirqs);
    g_free(counters);
}

void system_counters_read(SystemCounters *counters, int64_t now_ns,
                          G_GNUC_UNUSED const GArray *pids, GArray *readings)
{
    Round *round = &counters->round;
    round_begin(round, now_ns, readings);
    read_processors(round);
    read_memory(round);
    read_disks(round);
    read_network(round);
    interrupt_table_read(counters->irqs, round);
    interrupt_table_read(counters->softirqs, round);
    read_sensors(round);
}
