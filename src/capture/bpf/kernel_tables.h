/* Keeps the kernel's copy of mappings and unwind tables (tables.bpf.h). It gets those of the frames
 * that the host had to unwind, so only code that runs is there. Whatever does not fit, the host
 * goes on unwinding. It belongs to the sequencer's thread. */
#pragma once

#include "capture/bpf/programs.h"
#include "unwind/tables.h"

typedef struct KernelTables KernelTables;

KernelTables *kernel_tables_new(const BpfPrograms *programs, GError **error);
void kernel_tables_free(KernelTables *tables);

/* Loads the chunk of `source` that holds the frame. */
void kernel_tables_add_chunk(KernelTables *tables, UnwindTables *source, const Frame *frame);

void kernel_tables_add_mapping(KernelTables *tables, int32_t pid, uint64_t identity,
                               const Mapping *mapping);

/* A TasksObserver, with the tables as its data, which withdraws mappings that no longer hold. */
void kernel_tables_observe(void *data, int32_t pid, const Mapping *mapping);

/* The id by which the kernel knows a binary. */
static inline uint32_t kernel_tables_binary_id(const Binary *binary)
{
    return binary->kind == BINARY_ELF ? binary->id : 0;
}
