/* Finds the file, the line and the inlined functions at an address, from DWARF. */
#pragma once

#include "elf/image.h"

typedef struct DwarfSources DwarfSources;

/* Borrows the images; `alternate` is the file that dwz moved shared entries to, or NULL. Returns
 * NULL if there is no usable DWARF. It grows with each unit that is asked about. */
DwarfSources *dwarf_sources_new(Image *image, Image *alternate);
void dwarf_sources_free(DwarfSources *sources);

/* Appends a FrameName to `names` for each function at `address`, innermost inlined one first, or
 * nothing if the address is not described. Functions are not demangled, and the outermost may be
 * NULL. Strings last as long as `sources`. Ascending addresses are the quickest. */
void dwarf_sources_find(DwarfSources *sources, uint64_t address, GArray *names);
