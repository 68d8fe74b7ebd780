#include "capture/probes/tallies.h"

#define MAX_OVERFLOW_VALUES 65536

static uint32_t slots_used(Tallies *tallies, const TallyTable *table)
{
    if (!table)
        return 0;
    if (!tallies->reported)
        tallies->reported = g_new0(uint64_t, TALLY_SLOTS);
    uint32_t used = shared_acquire(table->used);
    return MIN(used, TALLY_SLOTS);
}

void tallies_skip(Tallies *tallies, const TallyTable *table)
{
    for (uint32_t i = slots_used(tallies, table); i--;)
        tallies->reported[i] = shared_load(table->slots[i].count);
}

static guint hash_slot(const void *pointer)
{
    const TallySlot *slot = pointer;
    return (slot->value + ((uint64_t)slot->probe << 40)) * UINT64_C(0x9e3779b97f4a7c15) >> 32;
}

static gboolean slots_equal(const void *left, const void *right)
{
    const TallySlot *a = left, *b = right;
    return a->probe == b->probe && a->value == b->value;
}

bool tallies_add(Tallies *tallies, uint32_t number, int64_t value)
{
    if (!tallies->overflow)
        tallies->overflow = g_hash_table_new_full(hash_slot, slots_equal, g_free, NULL);
    TallySlot wanted = {.probe = number, .value = value};
    TallySlot *slot = g_hash_table_lookup(tallies->overflow, &wanted);
    if (!slot) {
        slot = g_new(TallySlot, 1);
        *slot = wanted;
        g_hash_table_add(tallies->overflow, slot);
    }
    slot->count++;
    return g_hash_table_size(tallies->overflow) >= MAX_OVERFLOW_VALUES;
}

static void report(TallySlot added, ProbeTable *probes, Tally tally, Sink *sink)
{
    /* No thread counts this far between two reports. */
    if (!added.count || added.count >> 48)
        return;
    const ProbeSlot *slot = probe_table_slot(probes, added.probe % PROBE_LIMIT);
    if (!slot->id || (slot->kind != PROBE_BRANCH && slot->kind != PROBE_CASE))
        return;
    tally.probe_id = slot->id;
    tally.value = added.value;
    tally.count = added.count;
    sink->tally(sink, &tally);
}

void tallies_report(Tallies *tallies, const TallyTable *table, ProbeTable *probes, Tally stamp,
                    Sink *sink)
{
    for (uint32_t i = 0, used = slots_used(tallies, table); i < used; i++) {
        const TallySlot *slot = &table->slots[i];
        uint64_t added = shared_load(slot->count) - tallies->reported[i];
        tallies->reported[i] += added;
        report((TallySlot){shared_load(slot->probe), shared_load(slot->value), added}, probes,
               stamp, sink);
    }
    if (!tallies->overflow)
        return;
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, tallies->overflow);
    for (TallySlot *slot; g_hash_table_iter_next(&iterator, (void **)&slot, NULL);)
        report(*slot, probes, stamp, sink);
    g_clear_pointer(&tallies->overflow, g_hash_table_unref);
}

void tallies_clear(Tallies *tallies)
{
    g_clear_pointer(&tallies->reported, g_free);
    g_clear_pointer(&tallies->overflow, g_hash_table_unref);
}
