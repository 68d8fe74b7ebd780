/* CPU sampling, on whichever back end suits the machine. */
#pragma once

#include "capture/source.h"

typedef enum {
    BACKEND_AUTO,
    BACKEND_BPF,
    BACKEND_PERF,
} Backend;

/* perf's records are under 64 KB, and a stack copy a multiple of 8 bytes. */
#define SAMPLING_MAX_STACK_BYTES 65528

typedef struct {
    Backend backend;
    int frequency_hz;
    uint32_t stack_bytes; /* perf: how much of the stack is copied */
    const char *btf_path; /* bpf: the kernel's types, or NULL where it has its own */
} SamplingOptions;

/* `reason` gets a new string that says why BACKEND_AUTO chose as it did. */
Source *sampling_new(Capture *capture, const SamplingOptions *options, Backend *chosen,
                     char **reason, GError **error);

const char *backend_name(Backend backend);
