/* All GPUs, and the use that chosen processes make of them. Private to this folder. */
#pragma once

#include "capture/system/round.h"

typedef struct GpuCounters GpuCounters;

GpuCounters *gpu_counters_new(void);
void gpu_counters_free(GpuCounters *counters);

void gpu_counters_read(GpuCounters *counters, Round *round, const GArray *pids);
