#include "store/pair_table.h"

static size_t first_position(uint32_t owner, uint64_t key)
{
    uint64_t hash = (key + owner * UINT64_C(0x9e3779b97f4a7c15)) * UINT64_C(0xff51afd7ed558ccd);
    return hash ^ (hash >> 32);
}

void pair_table_prefetch(const PairTable *table, uint32_t owner, uint64_t key)
{
    if (table->slots)
        __builtin_prefetch(&table->slots[first_position(owner, key) & (table->capacity - 1)]);
}

static PairSlot *find_slot(const PairTable *table, uint32_t owner, uint64_t key)
{
    for (size_t i = first_position(owner, key);; i++) {
        PairSlot *slot = &table->slots[i & (table->capacity - 1)];
        if (!slot->id || (slot->key == key && slot->owner == owner))
            return slot;
    }
}

static void grow(PairTable *table)
{
    PairTable larger = {.capacity = MAX(1024, table->capacity * 2), .count = table->count};
    larger.slots = g_new0(PairSlot, larger.capacity);
    for (size_t i = 0; i < table->capacity; i++) {
        const PairSlot *slot = &table->slots[i];
        if (slot->id)
            *find_slot(&larger, slot->owner, slot->key) = *slot;
    }
    g_free(table->slots);
    *table = larger;
}

uint32_t *pair_table_claim(PairTable *table, uint32_t owner, uint64_t key)
{
    if (table->count * 4 >= table->capacity * 3)
        grow(table);
    PairSlot *slot = find_slot(table, owner, key);
    if (!slot->id) {
        *slot = (PairSlot){.key = key, .owner = owner};
        table->count++;
    }
    return &slot->id;
}

void pair_table_clear(PairTable *table)
{
    g_free(table->slots);
    *table = (PairTable){0};
}
