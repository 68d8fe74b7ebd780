/* Reads one thread's ring (wire/channel.h), and gives its blocks back. The target may change any
 * byte at any time: each is read once, no link leads outside the channel, and every pass ends. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "wire/channel.h"

typedef struct {
    unsigned type;
    unsigned extra_count;
    uint32_t subject;
    uint64_t ticks;
    const uint64_t *extra; /* in shared memory, until the next record is read */
} RingRecord;

/* Limits one pass over all the rings of a channel. */
typedef struct {
    TickSource source;
    uint64_t from_ticks;  /* earlier records were written for another recorder, and are skipped */
    uint64_t until_ticks; /* later ones wait for the next pass */
    uint32_t blocks_left; /* starts at CHANNEL_BLOCKS */
} RingPass;

typedef struct {
    Channel *channel;
    uint32_t index;
    uint32_t block; /* its number; 0 before the first */
    const uint64_t *next_word;
    const uint64_t *end_word;
    uint64_t epoch_ticks;
    bool is_at_end; /* the last pass left nothing behind */
} RingReader;

/* A type that no writer uses: something was unreadable here, so records may be missing. */
#define RECORD_DAMAGE 0

static inline RingReader ring_reader_over(Channel *channel, uint32_t index)
{
    return (RingReader){.channel = channel, .index = index};
}

static inline Ring *ring_reader_ring(const RingReader *reader)
{
    return &reader->channel->rings[reader->index];
}

/* Visits, by index, each open ring that has no bit in `watched` yet, and gives it one. */
void rings_visit_new(const Channel *channel, uint64_t watched[CHANNEL_RINGS / 64],
                     void (*visit)(void *data, uint32_t index), void *data);

/* The ring's side block, or NULL. */
const void *ring_reader_side_block(const RingReader *reader);

/* Gives a closed ring back to the target, with its blocks. */
void ring_reader_release(RingReader *reader);

static inline uint64_t ring_word(const uint64_t *place)
{
    return *(const volatile uint64_t *)place;
}

/* Decodes the record at `next_word` without passing it. False if its words are not all there. */
static inline bool ring_reader_peek(const RingReader *reader, RingRecord *record)
{
    if (G_UNLIKELY(reader->next_word == reader->end_word))
        return false;
    uint64_t word = ring_word(reader->next_word);
    *record = (RingRecord){.type = word & 15,
                           .extra_count = word >> 4 & RECORD_MAX_EXTRA,
                           .subject = record_subject(word),
                           .ticks = reader->epoch_ticks | record_low_ticks(word),
                           .extra = reader->next_word + 1};
    return record->extra_count < reader->end_word - reader->next_word;
}

/* Moves on to the next record of the pass, and says how that went. */
typedef enum {
    RING_SEEK_FOUND,
    RING_SEEK_DONE,
    RING_SEEK_DAMAGE,
} RingSeek;
RingSeek ring_reader_seek(RingReader *reader, RingPass *pass, RingRecord *record);

/* The next record, other than epochs. False when the pass is done. */
static inline bool ring_reader_next(RingReader *reader, RingPass *pass, RingRecord *record)
{
    if (G_UNLIKELY(!ring_reader_peek(reader, record) || record->type == RECORD_EPOCH ||
                   record->ticks > pass->until_ticks || record->ticks < pass->from_ticks)) {
        RingRecord found; /* apart, so that the caller's can live in registers */
        RingSeek result = ring_reader_seek(reader, pass, &found);
        if (result != RING_SEEK_FOUND) {
            *record = (RingRecord){.type = RECORD_DAMAGE};
            return result == RING_SEEK_DAMAGE;
        }
        *record = found;
    }
    reader->next_word = record->extra + record->extra_count;
    return true;
}

/* One of the words that follow a record's first; 0 if it has too few. */
static inline uint64_t ring_record_extra(const RingRecord *record, unsigned position)
{
    return position < record->extra_count ? ring_word(record->extra + position) : 0;
}
