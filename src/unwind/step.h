/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* One step from a frame to its caller. The same text is compiled into the BPF programs and into
 * the host, so that either can take up a stack where the other left it.
 *
 * The including file first defines the type UnwindMemory, and
 *     static bool unwind_read(UnwindMemory *memory, uint64_t address, uint64_t *word); */
#pragma once

#include "unwind/state.h"

/* A step gives this or a StackEnd. */
#define UNWIND_CONTINUE 0xff

/* No frame is larger: a frame pointer further from the stack pointer holds something else. */
#define UNWIND_MAX_FRAME_BYTES (64u << 20)

UNWIND_INLINE int unwind_signal(UnwindState *state, UnwindMemory *memory)
{
    uint64_t *registers = state->registers;
    uint64_t frame;
    if (!unwind_register(state, ARCH_STACK_POINTER, &frame))
        return STACK_NO_UNWIND_INFO;
    if (!unwind_read(memory, frame + ARCH_SIGNAL_FRAME_POINTER, &registers[ARCH_FRAME_POINTER]) ||
        !unwind_read(memory, frame + ARCH_SIGNAL_EXTRA_REGISTER, &registers[ARCH_EXTRA_REGISTER]) ||
        !unwind_read(memory, frame + ARCH_SIGNAL_STACK_POINTER, &registers[ARCH_STACK_POINTER]) ||
        !unwind_read(memory, frame + ARCH_SIGNAL_PC, &state->pc))
        return STACK_UNREADABLE;
    state->known = UNWIND_BIT(ARCH_STACK_POINTER) | UNWIND_BIT(ARCH_FRAME_POINTER) |
                   UNWIND_BIT(ARCH_EXTRA_REGISTER);
    if (ARCH_HAS_LINK_REGISTER &&
        unwind_read(memory, frame + ARCH_SIGNAL_LINK_REGISTER, &registers[ARCH_LINK_REGISTER]))
        state->known |= UNWIND_BIT(ARCH_LINK_REGISTER);
    state->is_interrupted = true;
    state->is_guessed = false;
    return UNWIND_CONTINUE;
}

UNWIND_INLINE int unwind_frame_pointer(UnwindState *state, UnwindMemory *memory, bool may_switch)
{
    uint64_t record;
    if (!unwind_register(state, ARCH_FRAME_POINTER, &record))
        return STACK_NO_UNWIND_INFO;
    if (!may_switch && record - state->registers[ARCH_STACK_POINTER] > UNWIND_MAX_FRAME_BYTES)
        return STACK_NO_UNWIND_INFO;
    if (!unwind_read(memory, record, &state->registers[ARCH_FRAME_POINTER]) ||
        !unwind_read(memory, record + 8, &state->pc))
        return STACK_NO_UNWIND_INFO;

    /* With a link register this is only a lower bound of the caller's stack pointer. */
    state->registers[ARCH_STACK_POINTER] = record + 16;
    state->known = UNWIND_BIT(ARCH_FRAME_POINTER);
    if (!ARCH_HAS_LINK_REGISTER)
        state->known |= UNWIND_BIT(ARCH_STACK_POINTER);
    state->is_interrupted = false;
    state->is_guessed = true;
    return UNWIND_CONTINUE;
}

UNWIND_INLINE int unwind_find_cfa(const UnwindState *state, const UnwindRule *rule,
                                  UnwindMemory *memory, uint64_t *cfa)
{
    uint64_t base;
    if (!unwind_register(state, rule->cfa_register, &base)) {
        /* A frame pointer step lost the stack pointer. If this function has a frame record, the
         * frame pointer points at it, and the rule says how far below the CFA that is. */
        bool has_record = rule->place[SAVED_FRAME_POINTER] == PLACE_AT_CFA &&
                          rule->where[SAVED_RETURN] == rule->where[SAVED_FRAME_POINTER] + 8;
        if (!ARCH_HAS_LINK_REGISTER || !has_record ||
            !unwind_register(state, ARCH_FRAME_POINTER, &base))
            return STACK_UNSUPPORTED_RULE;
        *cfa = base - rule->where[SAVED_FRAME_POINTER];
        return UNWIND_CONTINUE;
    }

    *cfa = base + rule->cfa_offset;
    if (rule->kind == RULE_PLT && (int16_t)(state->pc % 16) >= rule->cfa_addend)
        *cfa += 8;
    if (rule->kind == RULE_CFA_INDIRECT) {
        if (!unwind_read(memory, *cfa, cfa))
            return STACK_UNREADABLE;
        *cfa += rule->cfa_addend;
    }
    return UNWIND_CONTINUE;
}

/* The caller's value of register `number`, which the rule follows as `saved`. */
UNWIND_INLINE bool unwind_restore(const UnwindState *state, const UnwindRule *rule, int saved,
                                  uint32_t number, uint64_t cfa, UnwindMemory *memory,
                                  uint64_t *value)
{
    uint8_t place = rule->place[saved];
    if (place == PLACE_LOST)
        return false;
    if (place == PLACE_REGISTER)
        return unwind_register(state, rule->where[saved], value);

    if (place != PLACE_UNCHANGED) {
        uint64_t base = place == PLACE_AT_CFA ? cfa : state->registers[ARCH_FRAME_POINTER];
        uint64_t slot = base + rule->where[saved];
        /* In an epilogue, CFI goes on naming the slot of a register that has been popped. That
         * slot lies just below the stack pointer, where a copy of the stack does not reach. */
        bool is_popped = saved != SAVED_RETURN && state->is_interrupted &&
                         state->registers[ARCH_STACK_POINTER] - slot - 1 < 128;
        if (!is_popped)
            return unwind_read(memory, slot, value);
    }
    return unwind_register(state, number, value);
}

UNWIND_INLINE int unwind_cfa(UnwindState *state, const UnwindRule *rule, UnwindMemory *memory)
{
    uint64_t cfa = 0, pc = 0, frame_pointer = 0, extra = 0;
    int result = unwind_find_cfa(state, rule, memory, &cfa);
    if (result != UNWIND_CONTINUE)
        return result;
    if (cfa == state->registers[ARCH_STACK_POINTER] && !state->is_interrupted)
        return STACK_UNSUPPORTED_RULE;

    uint32_t known = UNWIND_BIT(ARCH_STACK_POINTER);
    if (unwind_restore(state, rule, SAVED_FRAME_POINTER, ARCH_FRAME_POINTER, cfa, memory,
                       &frame_pointer))
        known |= UNWIND_BIT(ARCH_FRAME_POINTER);
    if (unwind_restore(state, rule, SAVED_EXTRA, ARCH_EXTRA_REGISTER, cfa, memory, &extra))
        known |= UNWIND_BIT(ARCH_EXTRA_REGISTER);
    if (!unwind_restore(state, rule, SAVED_RETURN, ARCH_LINK_REGISTER, cfa, memory, &pc))
        return rule->place[SAVED_RETURN] == PLACE_AT_CFA ? STACK_UNREADABLE
                                                         : STACK_UNSUPPORTED_RULE;

    /* musl's entry code clears the link register and jumps, so it leaves no frame of its own. */
    if (ARCH_HAS_LINK_REGISTER && pc == 0 && !state->is_guessed)
        return STACK_COMPLETE;

    state->pc = pc;
    state->registers[ARCH_STACK_POINTER] = cfa;
    state->registers[ARCH_FRAME_POINTER] = frame_pointer;
    state->registers[ARCH_EXTRA_REGISTER] = extra;
    state->known = known;
    state->is_interrupted = false;
    state->is_guessed = false;
    return UNWIND_CONTINUE;
}

UNWIND_INLINE bool unwind_cross_bridge(UnwindState *state, const UnwindRule *rule)
{
    const UnwindBridge *bridge = &state->bridge;
    uint64_t stack_pointer = state->registers[ARCH_STACK_POINTER];
    if (stack_pointer - bridge->lowest >= bridge->stack_pointer - bridge->lowest ||
        (rule->kind != RULE_FRAME_POINTER && state->pc - bridge->code >= bridge->code_bytes))
        return false;
    state->pc = bridge->return_address;
    state->registers[ARCH_STACK_POINTER] = bridge->stack_pointer;
    state->known = UNWIND_BIT(ARCH_STACK_POINTER) | (state->known & UNWIND_BIT(ARCH_FRAME_POINTER));
    state->is_interrupted = false;
    state->is_guessed = false;
    return true;
}

/* `address_mask` clears the signature that pointer authentication puts in a return address. */
UNWIND_INLINE int unwind_step(UnwindState *state, const UnwindRule *rule, UnwindMemory *memory,
                              uint64_t address_mask)
{
    if (rule->kind == RULE_CLONE && state->known & UNWIND_BIT(0) && state->registers[0] == 0)
        return STACK_COMPLETE;
    if (unwind_cross_bridge(state, rule))
        return UNWIND_CONTINUE;

    int result;
    switch (rule->kind) {
    case RULE_CLONE:
    case RULE_CFA:
    case RULE_CFA_INDIRECT:
    case RULE_PLT:
        result = unwind_cfa(state, rule, memory);
        break;
    case RULE_FRAME_POINTER:
    case RULE_STACK_SWITCH:
        result = unwind_frame_pointer(state, memory, rule->kind == RULE_STACK_SWITCH);
        break;
    case RULE_SIGNAL:
        result = unwind_signal(state, memory);
        break;
    case RULE_OUTERMOST:
        return STACK_COMPLETE;
    case RULE_NONE:
        return STACK_NO_UNWIND_INFO;
    default:
        return STACK_UNSUPPORTED_RULE;
    }
    state->pc &= address_mask;
    return result;
}
