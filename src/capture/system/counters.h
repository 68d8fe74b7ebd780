/* Takes readings of the machine, its GPUs and chosen processes, with or without a recording.
 * One thread at a time may use it. A read may wait for a driver, so never make it on the drain
 * thread. */
#pragma once

#include "model/metrics.h"

typedef struct SystemCounters SystemCounters;

/* `root` is the folder that holds proc/ and sys/. NULL gives $SONDE_SYSTEM_ROOT, or else "/". */
SystemCounters *system_counters_new(const char *root);
void system_counters_free(SystemCounters *counters);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SystemCounters, system_counters_free)

/* Appends to `readings`, an array of Reading, what happened since the last call. The first call
 * appends nothing. `now_ns` is clock_now_ns(). `pids` is an array of int32_t, or NULL: only those
 * processes and their threads are read.
 *
 * A reading that ends before `now_ns` covers an earlier stretch in which nothing happened. */
void system_counters_read(SystemCounters *counters, int64_t now_ns, const GArray *pids,
                          GArray *readings);

/* Among many tasks, the readings of those at rest are held back. This appends them, and is called
 * after the last read. */
void system_counters_flush(SystemCounters *counters, GArray *readings);

/* Leaves out interrupts, and of the processes all but their use of GPUs. */
void system_counters_keep_brief(SystemCounters *counters);

/* For a run without end. Leaves out threads, and what takes them or a walk of a process's memory or
 * files: switches, waits, I/O, PSS and sockets. No reading is held back. It also leaves out the
 * interfaces that lead to containers, whose names never come again. */
void system_counters_keep_light(SystemCounters *counters);
