/* The source of spans that the kernel takes from unmodified programs: --trace and --waits. It needs
 * the bpf back end; absent.c stands in for it in a build without BPF. */
#pragma once

#include "capture/probes/options.h"
#include "capture/source.h"

/* Borrows the options. */
Source *trace_source_new(Capture *capture, const ProbeOptions *options, GError **error);

/* Call it once a launched command has been let go: that waits for its probes. If this fails, the
 * command is killed before any of its own code has run. */
bool trace_source_meet_command(Source *source, GError **error);
