/* The counters of chosen processes and of their threads. Private to this folder. */
#pragma once

#include "capture/system/round.h"

typedef struct ProcessCounters ProcessCounters;

ProcessCounters *process_counters_new(void);
void process_counters_free(ProcessCounters *counters);

void process_counters_read(ProcessCounters *counters, Round *round, const GArray *pids);

/* Gives the readings that were held back for tasks at rest. */
void process_counters_flush(ProcessCounters *counters, Round *round);
