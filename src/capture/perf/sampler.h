/* The perf back end: each sample brings registers and a copy of the stack, which is unwound in the
 * host at once and never stored. */
#pragma once

#include "capture/sampling.h"

Source *perf_sampler_new(Capture *capture, const SamplingOptions *options, GError **error);
