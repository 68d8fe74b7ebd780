/* Unwinds in the host, over a copy of the stack. */
#pragma once

#include <stddef.h>

#include "wire/stack_end.h"
#include "wire/unwind.h"

#define STACK_COPY_PIECE_BYTES 4096

typedef struct StackCopy {
    uint64_t address; /* of the first byte */
    const uint8_t *bytes;
    size_t size;
    uint64_t holes; /* a bit for each of the first 64 pieces that could not be copied */
    const struct StackCopy *other; /* of a second stack, or NULL */
} StackCopy;

/* False if the word is not in the copy. */
bool stack_copy_read(const StackCopy *copy, uint64_t address, uint64_t *word);

/* Moves `state` to the caller and returns true, or says why there is none. */
bool stack_copy_step(const StackCopy *copy, const UnwindRule *rule, UnwindState *state,
                     StackEnd *end);
