/* Says where the stubs of a procedure linkage table lead, on x86-64 and arm64. */
#pragma once

#include "symbols/symbol_table.h"

typedef struct Plt Plt;

/* Borrows both. */
Plt *plt_new(Image *image, const SymbolTable *symbols);
void plt_free(Plt *plt);

/* The linkage name of the function that the stub at `address` jumps to, or NULL. */
const char *plt_target(Plt *plt, uint64_t address);
