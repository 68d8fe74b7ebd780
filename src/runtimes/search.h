/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* For walkers whose runtime keeps its state only in registers and on the native stack. */
#pragma once

#include "runtimes/walk.h"

#define SEARCH_WORDS_PER_STEP 16
#define SEARCH_MAX_BYTES (128 << 10)
#define SEARCH_BLIND_BYTES (32 << 10) /* of a stack whose top is not known */
#define SEARCH_LEAST_POINTER 0x10000
#define SEARCH_POINTER_SPAN ((1ull << 48) - SEARCH_LEAST_POINTER)

/* A place on the native stack, which moves outward. It uses walk->views[0]. */
typedef struct SCRIPT_OVERLAY {
    uint64_t next;
    uint64_t end;
    uint64_t found; /* the word before `next`, if that was sought; otherwise 0 */
} StackSearch;

WALK_INLINE uint64_t walk_stack_pointer(const ScriptWalk *walk)
{
    return walk->registers.registers[ARCH_STACK_POINTER];
}

WALK_INLINE uint64_t walk_stack_end(const ScriptWalk *walk)
{
    return walk->stack_top ?: walk_stack_pointer(walk) + SEARCH_BLIND_BYTES;
}

WALK_INLINE bool walk_is_on_stack(const ScriptWalk *walk, uint64_t address)
{
    return address - walk_stack_pointer(walk) < walk_stack_end(walk) - walk_stack_pointer(walk);
}

WALK_INLINE StackSearch search_from(const ScriptWalk *walk, uint64_t address)
{
    uint64_t end = walk_stack_end(walk);
    address -= address % 8;
    return (StackSearch){address,
                         end < address + SEARCH_MAX_BYTES ? end : address + SEARCH_MAX_BYTES, 0};
}

/* Looks at a few more words for one in the range with none of `forbidden_bits`. A page that cannot
 * be read is an untouched part of a large frame. */
WALK_INLINE void search_range(ScriptWalk *walk, StackSearch *search, uint64_t least, uint64_t span,
                              uint64_t forbidden_bits)
{
    WalkView *view = &walk->views[0];
    uint64_t address = search->next, start = address - address % WALK_VIEW_BYTES;
    search->found = 0;
    if (!walk_view(walk, view, start, WALK_VIEW_BYTES, 0)) {
        search->next = (address | (WALK_PAGE_BYTES - 1)) + 1;
        return;
    }
#pragma GCC unroll 1
    for (int i = 0; i < SEARCH_WORDS_PER_STEP; i++) {
        uint64_t word = walk_field(view, address);
        address += 8;
        if (word - least < span && !(word & forbidden_bits)) {
            search->found = word;
            break;
        }
        if (address % WALK_VIEW_BYTES == 0)
            break;
    }
    search->next = address;
}

/* The same for what may point at an object in the heap. */
WALK_INLINE void search_object(ScriptWalk *walk, StackSearch *search)
{
    search_range(walk, search, SEARCH_LEAST_POINTER, SEARCH_POINTER_SPAN, 7);
    if (walk_is_on_stack(walk, search->found))
        search->found = 0;
}

/* What some register holds that is in the range, or else `fallback`. It has no branch, since the
 * verifier would follow every combination of them. */
WALK_INLINE uint64_t search_registers(const ScriptWalk *walk, uint64_t least, uint64_t span,
                                      uint64_t fallback)
{
#pragma GCC unroll 32
    for (int i = 0; i < ARCH_REGISTER_COUNT; i++) {
        uint64_t word = walk->registers.registers[i];
        uint64_t is_within = (int64_t)((word - least - span) & ~(word - least)) >> 63;
        WALK_OPAQUE(is_within);
        fallback ^= (fallback ^ word) & is_within;
    }
    return fallback;
}
