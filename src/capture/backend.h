/* Chooses how stacks are captured on this machine. */
#pragma once

#include "capture/sched/options.h"
#include "capture/source.h"

typedef enum {
    BACKEND_AUTO,
    BACKEND_BPF,
    BACKEND_PERF,
} Backend;

typedef struct {
    Backend backend;
    const char *btf_path; /* the kernel's types, or NULL where it has its own */
    /* What the sources will ask of it: only those BPF programs are loaded. */
    bool samples_cpu;
    bool traces;
    bool records_waits;
    int64_t slow_syscall_ns; /* 0 unless system calls are recorded */
    bool marks_heap;         /* for the heap shim's script frames */
    bool probes_heap;        /* by uprobes */
    bool probes_gpu;
    SchedOptions sched;
    uint32_t unwanted_runtimes; /* a bit for each RuntimeId that is switched off */
} BackendOptions;

/* For bpf, sets capture->bpf and gives its Source, which must start before those that use it; for
 * perf, gives NULL. `reason` gets a new string that says why it is that back end. */
bool backend_open(Capture *capture, const BackendOptions *options, Source **source, char **reason,
                  GError **error);

const char *backend_name(Backend backend);
