/* The bpf back end: a timer on each CPU runs a program that unwinds targets in the kernel. */
#pragma once

#include "capture/sampling.h"

/* An error's message is a phrase that says why not. It is ERROR_INPUT only for a bad BTF file. */
Source *bpf_sampler_new(Capture *capture, const SamplingOptions *options, GError **error);
