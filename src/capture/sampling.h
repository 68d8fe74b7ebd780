/* CPU sampling, on whichever back end was opened. */
#pragma once

#include "capture/source.h"

/* perf's records are under 64 KB, and a stack copy a multiple of 8 bytes. */
#define SAMPLING_MAX_STACK_BYTES 65528

typedef struct {
    int frequency_hz;
    uint32_t stack_bytes; /* perf: how much of the stack is copied */
} SamplingOptions;

Source *sampling_new(Capture *capture, const SamplingOptions *options, GError **error);
