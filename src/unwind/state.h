/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* Reads an UnwindState. Shared with BPF programs. */
#pragma once

#include "unwind/arch.h"
#include "wire/stack_end.h"
#include "wire/unwind.h"

#define UNWIND_INLINE static inline __attribute__((always_inline))
#define UNWIND_BIT(number) (1u << (number))
#define UNWIND_ALL_REGISTERS ((uint32_t)((1ull << ARCH_REGISTER_COUNT) - 1))

/* An address inside the frame's current instruction. A return address may lie past the end of its
 * function, after a call that never returns. */
UNWIND_INLINE uint64_t unwind_address(const UnwindState *state)
{
    return state->is_interrupted ? state->pc : state->pc - 1;
}

UNWIND_INLINE bool unwind_register(const UnwindState *state, uint32_t number, uint64_t *value)
{
    number %= UNWIND_REGISTER_COUNT;
    *value = state->registers[number];
    return state->known & UNWIND_BIT(number);
}

/* Why a stack ends whose next address lies in no code. */
UNWIND_INLINE StackEnd unwind_end_outside_code(const UnwindState *state)
{
    return state->is_guessed ? STACK_NO_UNWIND_INFO : STACK_UNKNOWN_CODE;
}
