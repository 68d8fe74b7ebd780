/* A binary in which a runtime looks for itself; in a worker only. */
#pragma once

#include "elf/image.h"

typedef struct {
    Image *image;
    const char *path; /* inside the target's root */
} Inspected;

typedef struct {
    const char *name;
    uint64_t address; /* link-time; for a thread-local one, its offset in the file's block */
    uint64_t size_bytes;
} InspectedSymbol;

/* Visits the symbols that it defines, in .dynsym and .symtab, whose names start with `prefix`,
 * until the visitor gives false. Each call reads all their names. */
typedef bool (*InspectedVisitor)(void *data, const InspectedSymbol *symbol);
void inspected_visit_symbols(const Inspected *binary, const char *prefix, InspectedVisitor visit,
                             void *data);

/* One of those. Its name is NULL if there is none. */
InspectedSymbol inspected_symbol(const Inspected *binary, const char *name);

/* False if it is linked dynamically and has no symbol with that in its name. This is quicker than a
 * search of its data, which may be large and on disk. */
bool inspected_may_use(const Inspected *binary, const char *function);

/* The link-time address of the first such text among its read-only data, or 0. */
uint64_t inspected_find_text(const Inspected *binary, const char *text);

/* What the file holds from a link-time address on; a failed cursor if nothing. */
Cursor inspected_bytes(const Inspected *binary, uint64_t address);
