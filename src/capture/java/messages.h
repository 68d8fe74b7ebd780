/* Puts the agent's messages (wire/java_channel.h) together again, from all of a JVM's rings. */
#pragma once

#include "base/cursor.h"
#include "capture/channel/ring_reader.h"
#include "capture/task_process.h"

typedef struct {
    unsigned type;
    uint64_t ticks;
    int32_t tid; /* as we see it */
    const char *thread_name;
    Cursor body;
} JavaMessage;

typedef void (*JavaMessageVisitor)(void *data, JavaMessage *message);

typedef struct JavaMessages JavaMessages;

JavaMessages *java_messages_new(Channel *channel, int32_t pid);
void java_messages_free(JavaMessages *messages);

/* Takes note of threads that have come and gone. Call it before taking the pass's last tick. */
void java_messages_watch(JavaMessages *messages);

/* Visits the whole messages of the pass. Those of different threads come in no order. */
void java_messages_read(JavaMessages *messages, RingPass *pass, JavaMessageVisitor visit,
                        void *data);
