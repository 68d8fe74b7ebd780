/* What one walk over a DWARF unit learns, which libdw cannot look up: the function at an address,
 * and the scope around a declaration. */
#pragma once

#include <elfutils/libdw.h>
#include <glib.h>
#include <stdbool.h>

typedef struct {
    uint64_t start;
    uint64_t end;
    Dwarf_Off offset; /* of its entry */
} DwarfSpan;

/* Appends a DwarfSpan for each of the entry's address ranges, but not for discarded code. */
void dwarf_spans_add(GArray *spans, Dwarf_Die *entry);

/* Among sorted spans, one that holds `address`, or NULL. */
const DwarfSpan *dwarf_spans_find(GArray *spans, uint64_t address);

/* The units of a file and its alternate file, each walked when it is first asked about. */
typedef GHashTable DwarfUnits;
DwarfUnits *dwarf_units_new(void);

bool dwarf_units_function(DwarfUnits *units, Dwarf_Die *unit, uint64_t address,
                          Dwarf_Die *function);

/* A new copy of a function's linkage name or, if it has none, its name with its scopes, such as
 * "geometry::Shape::area". NULL if it has no name. */
char *dwarf_units_name(DwarfUnits *units, Dwarf_Die *function);
