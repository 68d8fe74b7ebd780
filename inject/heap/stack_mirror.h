/* Sends the recorder the words of the calling thread's stack that have changed since the last time
 * (wire/heap_channel.h). The recorder unwinds them, so the target runs no unwinder. */
#pragma once

#include "transport/ring.h"

#pragma GCC visibility push(hidden)

/* `stack` is the stack pointer of a caller. Gives how many words from there on the recorder now
 * has, or -1 if a record was dropped. */
int stack_mirror_send(RingWriter *writer, const uint64_t *stack, uint64_t ticks);

/* For a RingWriter's extension. */
void stack_mirror_free(void *mirror);

#pragma GCC visibility pop
