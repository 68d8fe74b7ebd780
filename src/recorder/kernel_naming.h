/* Names a recording's kernel frames, and records what `sonde symbolize --vmlinux` needs. */
#pragma once

#include "store/writer.h"

/* The property that holds the run-time address of KERNEL_ANCHOR_SYMBOL, in hexadecimal. */
#define KERNEL_ANCHOR_PROPERTY "kernel_text_address"

typedef struct KernelNaming KernelNaming;

/* Borrows both. Nothing is read until there are frames. */
KernelNaming *kernel_naming_new(StoreWriter *writer, Sink *warnings);
void kernel_naming_free(KernelNaming *naming);

/* `queries` is an array of SymbolQuery. */
void kernel_naming_add(KernelNaming *naming, const Binary *binary, GArray *queries);
