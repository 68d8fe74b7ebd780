/* Makes a Stack of what a BPF program sent. It checks the kernel's frames against the true
 * mappings, unwinds the rest, and loads the tables whose lack stopped the kernel. */
#pragma once

#include "capture/bpf/kernel_tables.h"
#include "capture/bpf/stack_reader.h"
#include "capture/source.h"

/* The result has its script frames too, and is valid until the next stack. */
Stack bpf_stack_finish(const Capture *capture, KernelTables *tables, const TaskThread *thread,
                       const BpfStackEvent *event);
