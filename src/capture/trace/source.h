/* The source of spans that the kernel takes from unmodified programs: --trace and --waits. It needs
 * the bpf back end; absent.c stands in for it in a build without BPF. */
#pragma once

#include "capture/probes/options.h"
#include "capture/source.h"

/* Borrows the options. */
Source *trace_source_new(Capture *capture, const ProbeOptions *options, GError **error);
