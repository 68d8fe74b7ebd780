/* Writes messages (wire/java_channel.h) to the calling thread's ring. Async-signal-safe. */
#pragma once

#include "transport/channel.h"
#include "wire/java_channel.h"

typedef struct {
    const void *words;
    size_t word_count;
} MessagePart;

/* NULL if it cannot be mapped. */
static inline JavaChannel *java_channel(void)
{
    return (JavaChannel *)channel_map();
}

/* Sends two parts as one message. False if any of it was dropped. */
bool message_send(unsigned type, MessagePart head, MessagePart body);
