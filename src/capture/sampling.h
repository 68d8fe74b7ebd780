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

/* A sampler's period, which follows recorder_set_frequency(). */
typedef struct {
    int64_t set_ns;     /* the drain thread's */
    int64_t present_ns; /* the sequencer's: as of the event being handled */
} SamplingPeriod;

/* For the drain thread. Returns true if `set_ns` has changed, which the caller then puts into
 * effect at once. */
bool sampling_period_follow(SamplingPeriod *period, Capture *capture);
