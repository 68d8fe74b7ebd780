/* Makes a Stack of what a BPF program sent. It checks the kernel's frames against the true
 * mappings, unwinds the rest, and loads the tables whose lack stopped the kernel. */
#pragma once

#include "capture/bpf/kernel_tables.h"
#include "capture/bpf/stack_reader.h"
#include "capture/stack_builder.h"

/* The result is the builder's. */
Stack bpf_stack_finish(StackBuilder *builder, KernelTables *tables, const TaskProcess *process,
                       const BpfStackEvent *event);
