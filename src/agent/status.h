/* How the agent itself is doing. */
#pragma once

#include "agent/outlet.h"

#define MAX_OUTLETS 3

typedef struct {
    int64_t started_ns; /* these two by the monotonic clock */
    int64_t flushed_ns; /* when the last digest was made, or the start */
    int64_t flush_interval_ns;
    const char *backend; /* "bpf" or "perf" */
    int wanted_frequency_hz;
    int frequency_hz;       /* lower while it is over its budget */
    int64_t profiled_count; /* processes, now */
    int64_t cpu_ns;         /* its own and its workers', since the start */
    int64_t kernel_cpu_ns;  /* its BPF programs' that take samples */
    int64_t resident_bytes; /* with its workers' */
    int64_t descriptor_count;
    int64_t backlog_bytes; /* of events that wait to be handled */
    int64_t reload_count;
    OutletHealth outlets[MAX_OUTLETS];
    size_t outlet_count;
} AgentStatus;
