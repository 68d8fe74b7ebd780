/* What the bpf back end does for --heap and --gpu: their uprobes, and stacks with script frames for
 * the heap shim. absent.c stands in for it in a build without BPF. */
#pragma once

#include "capture/backend.h"
#include "capture/memory/options.h"
#include "capture/memory/waiting_stacks.h"

/* True for a command that the shim cannot serve and uprobes can: it defines malloc itself. */
bool memory_command_has_own_malloc(const char *command);

/* `programs` says which were loaded. Borrows the options. */
Source *memory_kernel_source_new(Capture *capture, const MemoryOptions *options,
                                 const BackendOptions *programs);

/* Where the shim's marks leave their stacks. */
WaitingStacks *memory_kernel_source_stacks(Source *source);
