#include "capture/address_space.h"

struct AddressSpace {
    GArray *mappings; /* sorted and disjoint */
};

static void clear_mapping(void *mapping)
{
    binary_unref(((Mapping *)mapping)->binary);
}

AddressSpace *address_space_new(void)
{
    AddressSpace *space = g_new(AddressSpace, 1);
    space->mappings = g_array_new(FALSE, FALSE, sizeof(Mapping));
    g_array_set_clear_func(space->mappings, clear_mapping);
    return space;
}

static Mapping *mapping_at(const AddressSpace *space, guint index)
{
    return &g_array_index(space->mappings, Mapping, index);
}

static void insert(AddressSpace *space, guint index, const Mapping *mapping)
{
    binary_ref(mapping->binary);
    g_array_insert_vals(space->mappings, index, mapping, 1);
}

AddressSpace *address_space_copy(const AddressSpace *space)
{
    AddressSpace *copy = address_space_new();
    for (guint i = 0; i < space->mappings->len; i++)
        insert(copy, i, mapping_at(space, i));
    return copy;
}

void address_space_free(AddressSpace *space)
{
    g_array_unref(space->mappings);
    g_free(space);
}

static guint first_ending_after(const AddressSpace *space, uint64_t address)
{
    guint low = 0;
    for (guint high = space->mappings->len; low < high;) {
        guint middle = low + (high - low) / 2;
        if (mapping_at(space, middle)->end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool is_same_code(const Mapping *a, const Mapping *b)
{
    return a->binary == b->binary && a->bias == b->bias;
}

void address_space_map(AddressSpace *space, const Mapping *mapping)
{
    guint first = first_ending_after(space, mapping->start);
    if (first < space->mappings->len && mapping_at(space, first)->start <= mapping->start) {
        Mapping old = *mapping_at(space, first);
        if (is_same_code(&old, mapping) && old.end >= mapping->end)
            return;
        if (old.start < mapping->start) {
            mapping_at(space, first)->end = mapping->start;
            old.start = mapping->start;
            insert(space, ++first, &old);
        }
    }

    guint last = first_ending_after(space, mapping->end);
    if (last < space->mappings->len)
        mapping_at(space, last)->start = MAX(mapping_at(space, last)->start, mapping->end);
    insert(space, last, mapping);
    g_array_remove_range(space->mappings, first, last - first);
}

const Mapping *address_space_find(const AddressSpace *space, uint64_t address, int64_t time_ns)
{
    guint index = first_ending_after(space, address);
    if (index == space->mappings->len)
        return NULL;
    const Mapping *mapping = mapping_at(space, index);
    return mapping->start <= address && mapping->since_ns <= time_ns ? mapping : NULL;
}

Mapping address_space_widen(const AddressSpace *space, const Mapping *mapping)
{
    const Mapping *first = mapping, *last = mapping;
    while (first > mapping_at(space, 0) && is_same_code(first - 1, mapping))
        first--;
    while (last < mapping_at(space, space->mappings->len - 1) && is_same_code(last + 1, mapping))
        last++;
    Mapping wide = *mapping;
    wide.start = first->start;
    wide.end = last->end;
    return wide;
}

void address_space_list_binaries(const AddressSpace *space, GHashTable *binaries)
{
    for (guint i = 0; i < space->mappings->len; i++)
        g_hash_table_add(binaries, mapping_at(space, i)->binary);
}
