#include "jvm/message.h"

#include "transport/ring.h"

static bool write_part(RingWriter *writer, uint64_t ticks, MessagePart part)
{
    for (size_t done = 0; done < part.word_count; done += RECORD_MAX_EXTRA) {
        size_t left = part.word_count - done;
        if (!ring_write(writer, JAVA_RECORD_MORE, 0, ticks, (const uint64_t *)part.words + done,
                        left < RECORD_MAX_EXTRA ? left : RECORD_MAX_EXTRA))
            return false;
    }
    return true;
}

bool message_send(unsigned type, MessagePart head, MessagePart body)
{
    RingWriter *writer = ring_enter();
    if (!writer)
        return false;
    uint64_t ticks = ring_now();
    bool is_sent = ring_open(writer) &&
                   ring_write(writer, type, head.word_count + body.word_count, ticks, NULL, 0) &&
                   write_part(writer, ticks, head) && write_part(writer, ticks, body);
    ring_leave(writer);
    return is_sent;
}
