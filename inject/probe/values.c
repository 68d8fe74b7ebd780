/* Counters, and the counts of branches and cases. */
#include "probe/thread_state.h"

static void write_value(RingWriter *writer, unsigned type, uint32_t probe, int64_t value)
{
    uint64_t word = value;
    ring_write(writer, type, probe, ring_now(), &word, 1);
}

/* Counts in place, so that a branch in a tight loop cannot fill the ring. False if the table has no
 * room for this value. */
static bool count_in_table(RingWriter *writer, ThreadState *state, uint32_t probe, int64_t value)
{
    if (unlikely(!state->tallies) && !(state->tallies = ring_take_side_block(writer)))
        return false;
    TallyTable *table = state->tallies;
    uint64_t position = ((uint64_t)value + ((uint64_t)probe << 20)) * 0x9e3779b97f4a7c15 >> 40;
    uint16_t *number;
    for (; *(number = &state->tally_index[position % TALLY_INDEX_SLOTS]); position++) {
        TallySlot *slot = &table->slots[*number - 1];
        if (likely(slot->probe == probe && slot->value == value)) {
            shared_store(slot->count, slot->count + 1);
            return true;
        }
    }
    if (state->tally_count == TALLY_SLOTS)
        return false;
    table->slots[state->tally_count] = (TallySlot){.probe = probe, .value = value, .count = 1};
    *number = ++state->tally_count;
    shared_release(table->used, state->tally_count);
    return true;
}

void sonde_site_tally(sonde_site *site, int64_t value)
{
    uint32_t probe = catalog_site(site, 0);
    RingWriter *writer = probe ? ring_enter() : NULL;
    if (!writer)
        return;
    ThreadState *state = ring_open(writer) ? thread_state(writer) : NULL;
    if (state && !count_in_table(writer, state, probe, value))
        write_value(writer, RECORD_TALLY, probe, value);
    ring_leave(writer);
}

void sonde_site_counter(sonde_site *site, int64_t value)
{
    uint32_t probe = catalog_site(site, 0);
    RingWriter *writer = probe ? ring_enter() : NULL;
    if (!writer)
        return;
    if (ring_open(writer))
        write_value(writer, RECORD_COUNTER, probe, value);
    ring_leave(writer);
}
