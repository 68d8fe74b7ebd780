/* Numbers instrumented functions by address. Each is described as a place in a file, so that the
 * recorder can name it after the process has gone. Lock-free and async-signal-safe. */
#pragma once

#include "probe/thread_state.h"

#pragma GCC visibility push(hidden)

/* A slot has an address above a probe's number. Neighbouring functions get neighbouring slots. */
#define FUNCTION_SLOTS (2 * PROBE_LIMIT)
extern uint64_t *function_slots;

static inline uint64_t functions_key(uintptr_t address)
{
    return (uint64_t)address << RECORD_SUBJECT_BITS;
}

/* The number of a function that has been described, or 0. */
static inline uint32_t functions_find(uintptr_t address)
{
    const uint64_t *slots = shared_acquire(function_slots);
    if (unlikely(!slots))
        return 0;
    for (uintptr_t position = address / 16;; position++) {
        uint64_t slot = shared_acquire(slots[position % FUNCTION_SLOTS]);
        if (likely((slot ^ functions_key(address)) < PROBE_LIMIT) || !slot)
            return slot % PROBE_LIMIT;
    }
}

/* 0, with a drop counted, if it cannot be described. */
uint32_t functions_describe(ThreadState *state, uintptr_t address);

#pragma GCC visibility pop
