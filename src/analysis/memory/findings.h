/* Findings on memory: places that keep growing, and allocations that failed. */
#pragma once

#include "analysis/findings.h"
#include "analysis/memory/summary.h"

void findings_add_memory(GArray *findings, const MemorySummary *summary);

/* "Host memory" or "Memory of GPU 1", as a new string. */
char *memory_pool_describe(const MemoryPool *pool);
