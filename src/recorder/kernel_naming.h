/* Names a recording's kernel frames, and records what `sonde symbolize --vmlinux` needs. */
#pragma once

#include "store/writer.h"

/* The property that holds the run-time address of KERNEL_ANCHOR_SYMBOL, in hexadecimal. */
#define KERNEL_ANCHOR_PROPERTY "kernel_text_address"

typedef struct KernelNaming KernelNaming;

/* Borrows both. Nothing is read until there are frames. */
KernelNaming *kernel_naming_new(StoreWriter *writer, Sink *warnings);
void kernel_naming_free(KernelNaming *naming);

/* The kernel takes a tenth of a second to list its symbols. Begun while the recorder starts, that
 * is not taken from the target. kernel_naming_adopt() or early_symbols_free() takes the result. */
typedef struct EarlySymbols EarlySymbols;
EarlySymbols *early_symbols_start(void);
void early_symbols_free(EarlySymbols *early);
void kernel_naming_adopt(KernelNaming *naming, EarlySymbols *early);

/* `queries` is an array of SymbolQuery. */
void kernel_naming_add(KernelNaming *naming, const Binary *binary, GArray *queries);
