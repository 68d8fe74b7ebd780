/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* Walks V8's frames, which lie on the native stack in a chain of frame pointers. It needs no
 * isolate, so every thread is alike.
 *
 * A frame names its function, but not the code that runs it: the function may have been compiled
 * again since. So the code is found from the program counter, by a search backward for the head of
 * its object. Nothing is believed from an earlier walk, so the collector may move what it likes. */
#pragma once

#include "runtimes/v8/keep.h"

#define V8_MAX_FRAME_BYTES (64u << 20)
#define V8_MAPS_SPREAD_BITS 17 /* the read-only maps lie within this of each other */
#define V8_MAX_MISSES_OF_GUESS 8

/* What the program counter is to the frame at the frame pointer. */
typedef enum {
    V8_PC_CALLS,        /* a call of the frame's own */
    V8_PC_INTERRUPTED,  /* its own, or that of a callee without a frame */
    V8_PC_CALLS_STUB,   /* a guess: where a builtin without a frame returns to */
    V8_PC_CALLS_SCRIPT, /* likewise for compiled code, in its prologue or epilogue */
} V8Role;

typedef struct SCRIPT_OVERLAY {
    uint64_t pc; /* inside an instruction */
    uint64_t frame;
    uint64_t floor;  /* the frame's stack pointer, at least */
    uint64_t shared; /* the frame's function, or 0 */
    uint64_t search; /* the highest address at which a stream's head is still sought, or 0 */
    uint64_t head;   /* a likely one */
    uint32_t depth;  /* of the frame, from 0 */
    uint8_t role;
    uint8_t misses;
    bool has_begun;
    bool has_emitted;
    bool is_inside; /* the chain is known to be V8's */
    V8Keeping keeping;
} V8Walk;

_Static_assert(sizeof(V8Process) <= sizeof((ScriptProcess *)0)->data, "it fits");
_Static_assert(sizeof(V8Walk) <= sizeof((ScriptWalk *)0)->state, "it fits");

/* What a step found, if it has an object. */
typedef struct {
    uint64_t object;
    uint64_t shared;
    uint64_t anchor;
    uint32_t position;
    uint16_t kind;
    uint16_t flags;
} V8Found;

#define V8_FRAME_VIEW(walk) (&(walk)->views[0])
#define V8_HEAP_VIEW(walk) (&(walk)->views[1])

/* 0 for one that the frame has yet to push, or has popped. */
WALK_INLINE uint64_t v8_slot(const ScriptWalk *walk, const V8Walk *state, int64_t offset)
{
    uint64_t address = state->frame + offset;
    uint64_t is_live = (state->floor - address - 1) >> 63;
    WALK_OPAQUE(is_live); /* a branch here would multiply the verifier's work */
    return walk_field(V8_FRAME_VIEW(walk), address) & -is_live;
}

WALK_INLINE void v8_move_to(V8Walk *state, uint64_t frame, uint64_t return_address)
{
    state->floor = state->frame + 16;
    state->frame = frame;
    state->depth++;
    state->pc = (return_address << 16 >> 16) - 1; /* less arm64's signature */
    state->role = V8_PC_CALLS;
}

WALK_INLINE void v8_move_to_caller(const ScriptWalk *walk, V8Walk *state)
{
    const WalkView *view = V8_FRAME_VIEW(walk);
    v8_move_to(state, walk_field(view, state->frame), walk_field(view, state->frame + 8));
}

/* Passes a frame that is no function's. The C++ beyond an entry frame need not keep the chain. */
WALK_INLINE ScriptEnd v8_pass_frame(ScriptWalk *walk, V8Walk *state)
{
    uint64_t marker = v8_slot(walk, state, V8_FRAME_MARKER);
    if (!state->is_inside || (marker != V8_MARKER_ENTRY && marker != V8_MARKER_CONSTRUCT_ENTRY)) {
        v8_move_to_caller(walk, state);
        return SCRIPT_CONTINUE;
    }
    if (state->frame + V8_FRAME_LAST_EXIT < state->floor)
        return SCRIPT_BROKEN;
    uint64_t exit = v8_slot(walk, state, V8_FRAME_LAST_EXIT);
    uint64_t caller =
        V8_LAYOUT(walk)->saves_fast_calls ? v8_slot(walk, state, V8_FRAME_LAST_FAST_CALL) : 0;
    if (caller)
        v8_move_to(state, caller, v8_slot(walk, state, V8_FRAME_LAST_FAST_CALL_PC));
    else if (exit)
        v8_move_to(state, exit, 0);
    return caller || exit ? SCRIPT_CONTINUE : SCRIPT_WHOLE;
}

/* The interrupted code has no frame, so the frame is its caller's. */
WALK_INLINE void v8_guess_return(ScriptWalk *walk, V8Walk *state, V8Role role)
{
    uint64_t address = ARCH_HAS_LINK_REGISTER ? walk->registers.registers[ARCH_LINK_REGISTER]
                                              : walk_word(walk, state->floor);
    if (!ARCH_HAS_LINK_REGISTER && address == state->frame)
        address = walk_word(walk, state->floor + 8);
    state->pc = (address << 16 >> 16) - 1;
    state->role = role;
}

/* The frame's own function. A builtin that it calls stays, as the native frame inside it. */
WALK_INLINE void v8_take_frame(const ScriptWalk *walk, V8Walk *state, V8Found *found)
{
    bool is_in_stub = state->role == V8_PC_CALLS_STUB;
    found->shared = state->shared;
    found->anchor = state->frame + (is_in_stub ? 16 : 0);
    found->flags = is_in_stub ? 0 : SCRIPT_FRAME_REPLACES;
    v8_move_to_caller(walk, state);
}

/* The interpreter writes its offset into the frame only before a call. Until then it is in a
 * register, whether or not the bytecode's handler has a frame. It counts from the reference to the
 * bytecode. */
WALK_INLINE uint32_t v8_bytecode_offset(ScriptWalk *walk, const V8Walk *state, uint64_t bytecode)
{
    const V8Layout *layout = V8_LAYOUT(walk);
    const uint64_t *registers = walk->registers.registers;
    uint64_t first = layout->bytecode_data - V8_TAG;
    uint64_t live = registers[layout->bytecode_offset_register % UNWIND_REGISTER_COUNT] - first;
    if (walk->registers.is_interrupted && state->depth <= 1 && !state->has_emitted &&
        registers[layout->bytecode_register % UNWIND_REGISTER_COUNT] == bytecode &&
        live < v8_integer(walk, bytecode, V8_ARRAY_LENGTH))
        return live;
    return (v8_slot(walk, state, V8_FRAME_BYTECODE_OFFSET) >> V8_SMALL_INTEGER_SHIFT) - first;
}

/* The program counter is in no function's compiled code. */
WALK_INLINE ScriptEnd v8_meet_builtin(ScriptWalk *walk, V8Walk *state, V8Found *found)
{
    if (state->role == V8_PC_INTERRUPTED) {
        v8_guess_return(walk, state, V8_PC_CALLS_STUB);
        return SCRIPT_CONTINUE;
    }
    /* After a wrong guess this may be a compiled frame, whose slots hold anything. */
    uint64_t bytecode = v8_slot(walk, state, V8_FRAME_BYTECODE);
    uint64_t offset = v8_slot(walk, state, V8_FRAME_BYTECODE_OFFSET);
    if (offset && !(offset & V8_TAG) && v8_type(walk, bytecode) == V8_LAYOUT(walk)->bytecode_type &&
        (state->role == V8_PC_CALLS || v8_field(walk, state->shared, V8_SHARED_DATA) == bytecode)) {
        found->object = bytecode;
        found->kind = V8_INTERPRETED;
        found->position = v8_bytecode_offset(walk, state, bytecode);
    } else {
        found->object = state->shared;
        found->kind = V8_FUNCTION;
    }
    v8_take_frame(walk, state, found);
    return SCRIPT_CONTINUE;
}

/* V8 copies its builtins to beside the heap's code, so the address does not tell. But a page of the
 * heap starts with two words of sizes, flags or addresses, which instructions do not look like. */
WALK_INLINE bool v8_is_in_heap(ScriptWalk *walk, uint64_t pc)
{
    uint64_t words[2];
    return pc - V8_PROCESS(walk)->text >= V8_PROCESS(walk)->text_bytes &&
           walk_read(walk, pc - pc % V8_CHUNK_BYTES, words, sizeof words) &&
           (words[0] >> 32 | words[1] >> 48) == 0;
}

/* The thread's hint is the map of shared functions, near which that of streams is. */
WALK_INLINE uint64_t v8_frame_function(ScriptWalk *walk, const V8Walk *state)
{
    uint64_t function = v8_slot(walk, state, V8_FRAME_FUNCTION);
    if (!(function & v8_slot(walk, state, V8_FRAME_MARKER) & V8_TAG))
        return 0;
    uint64_t shared = v8_field(walk, function, V8_LAYOUT(walk)->function_shared);
    uint64_t map = v8_map(walk, shared);
    if (v8_map_type(walk, map) != V8_LAYOUT(walk)->shared_type)
        return 0;
    walk->hint = map;
    return shared;
}

WALK_INLINE ScriptEnd v8_step_frame(ScriptWalk *walk, V8Walk *state, V8Found *found)
{
    /* Frames only ever rise, so no chain is a cycle. */
    if (state->frame - state->floor > V8_MAX_FRAME_BYTES ||
        !walk_view(walk, V8_FRAME_VIEW(walk), state->frame + V8_FRAME_LOWEST, 16 - V8_FRAME_LOWEST,
                   0))
        return state->is_inside ? SCRIPT_BROKEN : SCRIPT_WHOLE;
    const V8Process *process = V8_PROCESS(walk);
    if (state->role <= V8_PC_INTERRUPTED && state->pc - process->text < process->text_bytes) {
        if (state->pc - process->builtins >= process->builtins_bytes) {
            v8_move_to_caller(walk, state);
            return SCRIPT_CONTINUE;
        }
        state->is_inside = true;
    }

    state->shared = v8_frame_function(walk, state);
    if (state->shared)
        state->is_inside = true;
    else if (state->role != V8_PC_INTERRUPTED)
        return v8_pass_frame(walk, state);
    if (!v8_is_in_heap(walk, state->pc))
        return v8_meet_builtin(walk, state, found);
    const uint64_t *note = walk_note(walk, state->pc / V8_CODE_ALIGNMENT);
    state->head = note ? *note : 0;
    state->search = state->pc - state->pc % V8_CODE_ALIGNMENT - process->layout.stream_instructions;
    state->misses = 0;
    return SCRIPT_CONTINUE;
}

/* Compiled code may hold inlined functions, so a caller is known by its code or not at all. */
WALK_INLINE ScriptEnd v8_miss_code(V8Walk *state)
{
    state->search = 0;
    state->pc = 0;
    return state->role == V8_PC_CALLS || state->role == V8_PC_CALLS_SCRIPT ? SCRIPT_BROKEN
                                                                           : SCRIPT_CONTINUE;
}

/* Looks through one block for the last word that could be a stream's map, with no branch. */
WALK_INLINE ScriptEnd v8_step_search(ScriptWalk *walk, V8Walk *state)
{
    WalkView *view = V8_HEAP_VIEW(walk);
    uint64_t last = state->search, block = last - last % WALK_VIEW_BYTES;
    if (last / V8_CHUNK_BYTES != state->pc / V8_CHUNK_BYTES ||
        !walk_view(walk, view, block, WALK_VIEW_BYTES, 0))
        return v8_miss_code(state);
    uint64_t lowest_map = walk->hint - (1u << V8_MAPS_SPREAD_BITS) / 2;
    uint64_t address = block + last % V8_CODE_ALIGNMENT, head = 0;
    for (int i = 0; i < WALK_VIEW_BYTES / V8_CODE_ALIGNMENT; i++, address += V8_CODE_ALIGNMENT) {
        uint64_t distance = (walk_field(view, address) - lowest_map) >> V8_MAPS_SPREAD_BITS;
        WALK_OPAQUE(distance);
        uint64_t is_likely = ((distance - 1) & (address - last - 1)) >> 63;
        WALK_OPAQUE(is_likely);
        head ^= (head ^ address) & -is_likely;
    }
    state->head = head;
    state->search = (head ?: block + last % V8_CODE_ALIGNMENT) - V8_CODE_ALIGNMENT;
    return SCRIPT_CONTINUE;
}

/* The function that was compiled. Baseline code only tells whether it is the frame's. */
WALK_INLINE uint64_t v8_owner(ScriptWalk *walk, const V8Walk *state, uint64_t data, V8Kind kind)
{
    const V8Layout *layout = V8_LAYOUT(walk);
    if (kind == V8_BASELINE) {
        return state->role == V8_PC_CALLS || data == v8_slot(walk, state, V8_FRAME_BYTECODE)
                   ? state->shared
                   : 0;
    }
    uint64_t shared = v8_element(walk, data, layout->data_shared | layout->data_wrapped_shared);
    return layout->data_wrapped_shared ? v8_field(walk, shared, V8_WRAPPER_SHARED) : shared;
}

WALK_INLINE ScriptEnd v8_meet_code(ScriptWalk *walk, V8Walk *state, uint64_t code, uint32_t offset,
                                   V8Found *found)
{
    const V8Layout *layout = V8_LAYOUT(walk);
    const WalkView *view = V8_HEAP_VIEW(walk);
    uint64_t tier = walk_field(view, code - V8_TAG + layout->code_flags) & V8_CODE_KIND_MASK;
    state->search = 0;
    state->is_inside = true;
    if (tier < layout->baseline_kind) { /* a regular expression, or a copy of a builtin */
        state->pc = 0;
        return SCRIPT_CONTINUE;
    }
    V8Kind kind = tier == layout->baseline_kind ? V8_BASELINE : V8_OPTIMISED;
    uint64_t owner =
        v8_owner(walk, state, walk_field(view, code - V8_TAG + layout->code_data), kind);
    if (owner && owner == state->shared) {
        *found = (V8Found){.object = code, .position = offset, .kind = kind};
        v8_take_frame(walk, state, found);
    } else if (state->role == V8_PC_INTERRUPTED) {
        *found = (V8Found){code, owner, state->floor, offset, kind, SCRIPT_FRAME_REPLACES};
        v8_guess_return(walk, state, V8_PC_CALLS_SCRIPT);
    } else {
        return v8_miss_code(state);
    }
    return SCRIPT_CONTINUE;
}

/* Tries the likely head: a note from an earlier walk, or a word that the search has passed. */
WALK_INLINE ScriptEnd v8_step_head(ScriptWalk *walk, V8Walk *state, V8Found *found)
{
    const V8Layout *layout = V8_LAYOUT(walk);
    WalkView *view = V8_HEAP_VIEW(walk);
    uint64_t head = state->head, stream = head + V8_TAG;
    state->head = 0;
    if (v8_type(walk, stream) != layout->stream_type) {
        /* A guess may have led among data, where every object has a map. */
        bool is_guess = state->role > V8_PC_INTERRUPTED;
        return is_guess && ++state->misses > V8_MAX_MISSES_OF_GUESS ? v8_miss_code(state)
                                                                    : SCRIPT_CONTINUE;
    }
    uint64_t code = layout->stream_code ? v8_field(walk, stream, layout->stream_code) : stream;
    uint64_t offset = state->pc - head - layout->stream_instructions;
    if (!walk_view(walk, view, code - V8_TAG, V8_HEAD_BYTES, 0) ||
        offset >= (uint32_t)walk_field(view, code - V8_TAG + layout->code_size))
        return head == state->search + V8_CODE_ALIGNMENT ? v8_miss_code(state) : SCRIPT_CONTINUE;
    uint64_t *note = walk_note(walk, state->pc / V8_CODE_ALIGNMENT);
    if (note)
        *note = head;
    return v8_meet_code(walk, state, code, offset, found);
}

/* A builtin that is called as a function is left to its native frame. */
WALK_INLINE void v8_emit(ScriptWalk *walk, V8Walk *state, const V8Found *found)
{
    ScriptFrame frame = {0, 0, found->anchor, found->position, found->kind, found->flags};
    uint64_t script = v8_script(walk, found->shared);
    if (script) {
        uint64_t table = v8_table(walk, found->object, found->kind);
        frame.object = found->object;
        frame.fingerprint = v8_fingerprint(walk, table, found->shared, script);
        if (walk_is_new(walk, frame.object, frame.fingerprint)) {
            state->keeping.shared = found->shared;
            if (found->kind != V8_FUNCTION)
                v8_keep_code(walk, &state->keeping, found->object, found->kind, table);
        }
    } else if (found->kind == V8_FUNCTION) {
        return;
    }
    if (found->kind == V8_OPTIMISED && state->has_emitted)
        frame.position |= V8_POSITION_IS_CALLER;
    state->has_emitted = true;
    walk_emit(walk, frame);
}

WALK_INLINE ScriptEnd v8_walk_step(ScriptWalk *walk)
{
    V8Walk *state = (V8Walk *)walk->state;
    if (!state->has_begun) {
        state->has_begun = true;
        state->pc = unwind_address(&walk->registers);
        state->frame = walk->registers.registers[ARCH_FRAME_POINTER];
        state->floor = walk->registers.registers[ARCH_STACK_POINTER];
        state->role = walk->registers.is_interrupted ? V8_PC_INTERRUPTED : V8_PC_CALLS;
        return SCRIPT_CONTINUE;
    }
    if (v8_keep_step(walk, &state->keeping))
        return SCRIPT_CONTINUE;
    V8Found found = {0};
    ScriptEnd end = state->head     ? v8_step_head(walk, state, &found)
                    : state->search ? v8_step_search(walk, state)
                                    : v8_step_frame(walk, state, &found);
    if (found.object)
        v8_emit(walk, state, &found);
    return end;
}
