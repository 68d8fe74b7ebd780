/* The executable mappings of one process. */
#pragma once

#include <stdbool.h>

#include "model/frame.h"

typedef struct {
    uint64_t start;
    uint64_t end;
    uint64_t bias;    /* an address less this is its Frame's offset */
    int64_t since_ns; /* before then, something else may have been here */
    Binary *binary;
} Mapping;

typedef struct AddressSpace AddressSpace;

AddressSpace *address_space_new(void);
AddressSpace *address_space_copy(const AddressSpace *space);
void address_space_free(AddressSpace *space);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(AddressSpace, address_space_free)

/* Replaces whatever the mapping overlaps, and takes a reference to its binary. */
void address_space_map(AddressSpace *space, const Mapping *mapping);

/* NULL if nothing is known to have been there at that time. Valid until the next change. */
const Mapping *address_space_find(const AddressSpace *space, uint64_t address, int64_t time_ns);

/* A found mapping, widened over its neighbours that have the same binary and bias. */
Mapping address_space_widen(const AddressSpace *space, const Mapping *mapping);

/* Adds the binaries that it maps to a set. */
void address_space_list_binaries(const AddressSpace *space, GHashTable *binaries);
