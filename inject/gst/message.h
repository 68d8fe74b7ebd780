/* Writes records for the recorder (wire/pipeline_channel.h). */
#pragma once

#include <glib.h>

#include "transport/ring.h"
#include "wire/pipeline_channel.h"

#pragma GCC visibility push(hidden)

/* Tells one reader from the next; 0 while there is none. */
static inline uint32_t reader_mark(void)
{
    return shared_load(channel_header->invitation.settings[PIPELINE_SETTING_ON]);
}

static inline bool tracer_is_on(void)
{
    return reader_mark() != 0;
}

/* False if the record was dropped. */
bool record_put_slowly(unsigned type, uint32_t subject, const uint64_t *words, uint32_t count);

/* Makes no call, unless a block has filled or the clock is not the CPU's counter. */
static inline __attribute__((always_inline)) void record_put(unsigned type, uint32_t subject,
                                                             const uint64_t *words, uint32_t count)
{
    RingWriter *writer = ring_writers;
    if (likely(ring_try_enter(writer))) {
        uint64_t ticks = ticks_counter();
        bool is_ready = ring_is_ready(writer, ticks, 1 + count);
        if (is_ready)
            ring_append(writer, type, subject, ticks, words, count);
        ring_leave(writer);
        if (is_ready)
            return;
    }
    record_put_slowly(type, subject, words, count);
}

#define MESSAGE_WORDS 4

typedef struct {
    MessageKind kind;
    uint64_t words[MESSAGE_WORDS];
    const char *texts[2]; /* each may be NULL; long ones are cut */
} Message;

/* False if the recorder will not get it. */
bool message_send(const Message *message);

#pragma GCC visibility pop
