/* Sends the recorder the words of the calling thread's stack that have changed since the last time
 * (wire/heap_channel.h). The recorder unwinds them, so the target runs no unwinder. */
#pragma once

#include "transport/ring.h"

#pragma GCC visibility push(hidden)

/* The part of a stack that is safe to read. */
typedef struct {
    const uint64_t *start;
    const uint64_t *words; /* the same, or a copy */
    size_t count;
    bool is_cut; /* short, since no more could be read safely */
} StackView;

/* `stack` is the stack pointer of a caller, and the stack certainly reaches to `frames_end`. */
StackView stack_mirror_view(RingWriter *writer, const uint64_t *stack, const void *frames_end);

/* False if a record was dropped. */
bool stack_mirror_send(RingWriter *writer, const StackView *view, uint64_t ticks);

/* For a RingWriter's extension. */
void stack_mirror_free(void *mirror);

#pragma GCC visibility pop
