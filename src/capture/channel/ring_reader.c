#include "capture/channel/ring_reader.h"

/* Far more than any CPU's counter is ahead of another's, and short enough to wait for. */
#define FUTURE_TICKS (1 << 22)

static Block *block_at(const RingReader *reader, uint32_t number)
{
    return number && number <= CHANNEL_BLOCKS ? &reader->channel->blocks[number - 1] : NULL;
}

static void clear_bit(uint64_t *bitmap, uint32_t index)
{
    __atomic_fetch_and(&bitmap[index / 64], ~(UINT64_C(1) << index % 64), __ATOMIC_RELEASE);
}

static void give_back(RingReader *reader, uint32_t number)
{
    if (block_at(reader, number))
        clear_bit(reader->channel->blocks_taken, number - 1);
}

/* False if there are no more words. */
static bool find_words(RingReader *reader, RingPass *pass)
{
    Ring *ring = ring_reader_ring(reader);
    for (;;) {
        Block *block = block_at(reader, reader->block);
        /* The link is read first: once it is set, the count is final. */
        uint32_t next = block ? shared_acquire(block->next) : shared_acquire(ring->first_block);
        uint32_t used = block ? shared_acquire(block->used) : 0;
        if (block && block->words + MIN(used, BLOCK_WORDS) > reader->next_word) {
            reader->end_word = block->words + MIN(used, BLOCK_WORDS);
            return true;
        }
        reader->is_at_end = !block_at(reader, next);
        if (reader->is_at_end || !pass->blocks_left)
            return false;
        pass->blocks_left--;
        /* In this order, a later recorder can take over wherever we are killed. */
        shared_store(ring->first_block, next);
        give_back(reader, reader->block);
        reader->block = next;
        reader->next_word = reader->end_word = block_at(reader, next)->words;
    }
}

RingSeek ring_reader_seek(RingReader *reader, RingPass *pass, RingRecord *record)
{
    for (;;) {
        if (reader->next_word == reader->end_word && !find_words(reader, pass))
            return RING_SEEK_DONE;
        bool is_whole = ring_reader_peek(reader, record);
        if (is_whole && record->type == RECORD_EPOCH) {
            reader->epoch_ticks = ring_record_extra(record, 0) << RECORD_TICK_BITS;
        } else if (!is_whole || (record->ticks > pass->until_ticks &&
                                 record->ticks > ticks_now(pass->source) + FUTURE_TICKS)) {
            reader->next_word = reader->end_word;
            return RING_SEEK_DAMAGE;
        } else if (record->ticks > pass->until_ticks) {
            reader->is_at_end = false;
            return RING_SEEK_DONE;
        } else if (record->ticks >= pass->from_ticks) {
            return RING_SEEK_FOUND;
        }
        reader->next_word = record->extra + record->extra_count;
    }
}

void rings_visit_new(const Channel *channel, uint64_t watched[CHANNEL_RINGS / 64],
                     void (*visit)(void *data, uint32_t index), void *data)
{
    for (uint32_t word = 0; word < CHANNEL_RINGS / 64; word++) {
        uint64_t fresh = shared_load(channel->rings_taken[word]) & ~watched[word];
        for (; fresh; fresh &= fresh - 1) {
            uint32_t index = word * 64 + __builtin_ctzll(fresh);
            if (shared_acquire(channel->rings[index].state) == RING_UNUSED)
                continue;
            watched[word] |= UINT64_C(1) << index % 64;
            visit(data, index);
        }
    }
}

const void *ring_reader_side_block(const RingReader *reader)
{
    return block_at(reader, shared_acquire(ring_reader_ring(reader)->side_block));
}

void ring_reader_release(RingReader *reader)
{
    Ring *ring = ring_reader_ring(reader);
    shared_store(ring->state, RING_UNUSED);
    give_back(reader, reader->block);
    give_back(reader, shared_load(ring->side_block));
    clear_bit(reader->channel->rings_taken, reader->index);
}
