/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* Walks the calls of the running Lua thread, and then of each thread that resumed it.
 *
 * Lua has no global, so its threads are sought on the native stack, beyond a return address into
 * the interpreter's loop. One that runs here has its jmp_buf on this stack, and a pointer to it
 * lies beside that; the innermost has the lowest. A frame's position is the index of the next
 * instruction. */
#pragma once

#include "runtimes/lua/layout.h"
#include "runtimes/search.h"

#define LUA_TYPE_BITS 0x0f
#define LUA_UNPROTECTED UINT64_MAX /* as a handler: the host made the call without one */
/* A call or a return changes the two innermost in several steps. */
#define LUA_UNSETTLED_CALLS 2

enum {
    LUA_START,
    LUA_FIND_LOOP,
    LUA_FIND_THREAD,
    LUA_WALK_CALLS,
    LUA_LEAVE_THREAD,
};

typedef struct SCRIPT_OVERLAY {
    StackSearch search;
    uint64_t floor;  /* the native stack below belongs to threads that have been walked */
    uint64_t thread; /* the innermost so far, and its jmp_buf */
    uint64_t handler;
    uint64_t call; /* the next to walk */
    uint64_t first_call;
    uint64_t top_pc; /* in 5.1 the thread has that of its last call */
    uint64_t proto;  /* the last one read, and its fingerprint */
    uint64_t fingerprint;
    uint32_t depth;
    uint32_t phase;
    uint32_t is_in_loop; /* frames have been found whose call of the loop has not ended */
} LuaWalk;

_Static_assert(sizeof(LuaProcess) <= sizeof((ScriptProcess *)0)->data, "it fits");
_Static_assert(sizeof(LuaWalk) <= sizeof((ScriptWalk *)0)->state, "it fits");

#define LUA_PROCESS(walk) ((const LuaProcess *)(walk)->process.data)
#define LUA_LAYOUT(walk) (&LUA_PROCESS(walk)->layout)
#define LUA_CALL_VIEW(walk) (&(walk)->views[0])
#define LUA_OBJECT_VIEW(walk) (&(walk)->views[1])

/* Of the prototype in view. */
WALK_INLINE uint64_t lua_fingerprint(ScriptWalk *walk, uint64_t proto)
{
    const LuaLayout *layout = LUA_LAYOUT(walk);
    const WalkView *view = LUA_OBJECT_VIEW(walk);
    uint64_t source = walk_field(view, proto + layout->proto_source);
    uint64_t hash =
        walk_mix(source, source ? (uint32_t)walk_word(walk, source + layout->string_hash) : 0);
    hash = walk_mix(hash, walk_field(view, proto + layout->proto_code));
    hash = walk_mix(hash, (uint32_t)walk_field(view, proto + layout->proto_code_count));
    return walk_mix(hash, (uint32_t)walk_field(view, proto + layout->proto_first_line));
}

WALK_INLINE uint64_t lua_string_length(ScriptWalk *walk, uint64_t string)
{
    const LuaLayout *layout = LUA_LAYOUT(walk);
    if (layout->string_short_length &&
        (uint8_t)walk_word(walk, string + layout->object_tag) == layout->short_string_tag)
        return (uint8_t)walk_word(walk, string + layout->string_short_length);
    return walk_word(walk, string + layout->string_length);
}

WALK_INLINE void lua_meet_proto(ScriptWalk *walk, LuaWalk *state, uint64_t proto)
{
    const LuaLayout *layout = LUA_LAYOUT(walk);
    const WalkView *view = LUA_OBJECT_VIEW(walk);
    if (proto == state->proto)
        return;
    state->proto = proto;
    state->fingerprint = lua_fingerprint(walk, proto);
    if (!walk_is_new(walk, proto, state->fingerprint))
        return;
    uint64_t source = walk_field(view, proto + layout->proto_source);
    uint64_t line_count = (uint32_t)walk_field(view, proto + layout->proto_line_count);
    uint64_t far_count = (uint32_t)walk_field(view, proto + layout->proto_far_line_count);
    walk_keep(walk, proto, layout->proto_size);
    walk_keep(walk, source, layout->string_data + lua_string_length(walk, source));
    walk_keep(walk, walk_field(view, proto + layout->proto_lines), line_count * layout->line_size);
    if (layout->proto_far_lines)
        walk_keep(walk, walk_field(view, proto + layout->proto_far_lines), far_count * 8);
}

WALK_INLINE void lua_end_loop(ScriptWalk *walk, LuaWalk *state)
{
    if (state->is_in_loop)
        walk_emit(walk, (ScriptFrame){.flags = SCRIPT_FRAME_ENTERS_LOOP});
    state->is_in_loop = false;
}

/* A metamethod or an iterator gets a loop of its own. 5.1 has no flag for that, and the others set
 * theirs late. */
WALK_INLINE bool lua_calls_within_loop(ScriptWalk *walk, uint64_t pc)
{
    const LuaLayout *layout = LUA_LAYOUT(walk);
    uint32_t instruction = 0;
    walk_read(walk, pc - sizeof instruction, &instruction, sizeof instruction);
    instruction &= layout->opcode_mask;
    return instruction == layout->call_opcode || instruction == layout->tail_call_opcode;
}

/* False if the closure is not the one that runs at `pc`. */
WALK_INLINE bool lua_emit_call(ScriptWalk *walk, LuaWalk *state, uint64_t closure, uint64_t pc)
{
    const LuaLayout *layout = LUA_LAYOUT(walk);
    WalkView *view = LUA_OBJECT_VIEW(walk);
    uint64_t proto = walk_word(walk, closure + layout->closure_proto);
    if (!walk_view(walk, view, proto, layout->proto_size, 0))
        return false;
    uint64_t code = walk_field(view, proto + layout->proto_code);
    uint64_t code_bytes =
        4 * (uint64_t)(uint32_t)walk_field(view, proto + layout->proto_code_count);
    /* A tail call makes its frame above the caller's, and then copies it over that. */
    if (pc - code > code_bytes || (pc == code && state->depth == 1))
        return false;
    if (state->is_in_loop && !lua_calls_within_loop(walk, pc))
        lua_end_loop(walk, state);
    uint16_t flags = pc == code ? SCRIPT_FRAME_MAY_WAIT : 0;
    /* The loop only saves its place before what may fail or call. */
    if (state->depth == 0)
        pc = search_registers(walk, code + 4, code_bytes, pc);
    lua_meet_proto(walk, state, proto);
    walk_emit(walk, (ScriptFrame){proto, state->fingerprint, 0, (pc - code) / 4, 0, flags});
    state->is_in_loop = true;
    return true;
}

WALK_INLINE bool lua_is_script(ScriptWalk *walk, uint8_t tag, uint64_t closure)
{
    const LuaLayout *layout = LUA_LAYOUT(walk);
    return tag == layout->script_tag &&
           !(layout->closure_is_c && (uint8_t)walk_word(walk, closure + layout->closure_is_c));
}

WALK_INLINE ScriptEnd lua_step_call(ScriptWalk *walk, LuaWalk *state)
{
    const LuaLayout *layout = LUA_LAYOUT(walk);
    WalkView *view = LUA_CALL_VIEW(walk), *object = LUA_OBJECT_VIEW(walk);
    uint64_t call = state->call;
    if (call == state->first_call) {
        lua_end_loop(walk, state);
        state->phase = LUA_LEAVE_THREAD;
        return state->handler == LUA_UNPROTECTED ? SCRIPT_WHOLE : SCRIPT_CONTINUE;
    }
    if (walk_is_cycle(walk, call))
        return SCRIPT_CYCLIC;
    if (!walk_view(walk, view, call, layout->call_size, WALK_VIEW_BYTES - layout->call_size))
        return SCRIPT_BROKEN;
    state->call = layout->call_previous ? walk_field(view, call + layout->call_previous)
                                        : call - layout->call_size;
    uint64_t pc = state->top_pc ?: walk_field(view, call + layout->call_pc);
    uint64_t value = walk_field(view, call + layout->call_function);
    if (!walk_view(walk, object, value, layout->value_tag + 1, 0))
        return SCRIPT_BROKEN;

    uint64_t closure = walk_field(object, value);
    uint8_t tag = walk_field(object, value + layout->value_tag);
    bool is_script = lua_is_script(walk, tag, closure);
    bool is_sound = (tag & LUA_TYPE_BITS) == layout->function_type;
    if (is_script)
        is_sound = lua_emit_call(walk, state, closure, pc);
    if (!is_sound && state->depth >= LUA_UNSETTLED_CALLS)
        return SCRIPT_BROKEN;
    if (is_sound && !is_script)
        lua_end_loop(walk, state);
    state->top_pc = 0;
    state->depth++;
    return SCRIPT_CONTINUE;
}

/* Takes it up if it is a thread that runs here, further in than any that was met so far. */
WALK_INLINE void lua_meet_thread(ScriptWalk *walk, LuaWalk *state, uint64_t thread)
{
    const LuaLayout *layout = LUA_LAYOUT(walk);
    WalkView *view = LUA_OBJECT_VIEW(walk);
    if (thread == state->thread || !walk_view(walk, view, thread, layout->thread_size, 0) ||
        (uint8_t)walk_field(view, thread + layout->object_tag) != layout->thread_tag ||
        (uint8_t)walk_field(view, thread + layout->thread_status))
        return;
    uint64_t handler = walk_field(view, thread + layout->thread_handler) ?: LUA_UNPROTECTED;
    uint64_t call = walk_field(view, thread + layout->thread_call);
    uint64_t first_call = thread + layout->thread_first_call;
    if (!layout->call_previous)
        first_call = walk_field(view, first_call);
    bool runs_here = handler == LUA_UNPROTECTED
                         ? call != first_call
                         : handler > state->floor && walk_is_on_stack(walk, handler);
    uint64_t stack = walk_field(view, thread + layout->thread_stack);
    if (!runs_here || (state->thread && handler >= state->handler) || !stack ||
        walk_word(walk, first_call + layout->call_function) != stack)
        return;
    state->thread = thread;
    state->handler = handler;
    state->call = call;
    state->first_call = first_call;
    state->top_pc = layout->thread_pc ? walk_field(view, thread + layout->thread_pc) : 0;

    /* Only a C function can have resumed another, so the search can mostly end here. */
    uint64_t value = walk_word(walk, call + layout->call_function);
    if (handler != LUA_UNPROTECTED &&
        lua_is_script(walk, walk_word(walk, value + layout->value_tag), walk_word(walk, value)))
        state->search.end = 0;
}

WALK_INLINE bool lua_is_interrupted_in_loop(const ScriptWalk *walk)
{
    return walk->registers.pc - LUA_PROCESS(walk)->loop < LUA_PROCESS(walk)->loop_bytes;
}

WALK_INLINE ScriptEnd lua_step_find_thread(ScriptWalk *walk, LuaWalk *state)
{
    StackSearch *search = &state->search;
    if (search->found) {
        lua_meet_thread(walk, state, search->found);
        search->found = 0;
    } else if (search->next < search->end && (!state->thread || search->next < state->handler)) {
        search_object(walk, search);
    } else if (state->thread) {
        if (state->depth)
            walk_emit(walk, (ScriptFrame){.anchor = state->floor});
        state->phase = LUA_WALK_CALLS;
    } else {
        return !state->depth && lua_is_interrupted_in_loop(walk) ? SCRIPT_UNREADABLE : SCRIPT_WHOLE;
    }
    return SCRIPT_CONTINUE;
}

/* A jmp_buf starts with a link to the one before, and a coroutine's first is lua_resume()'s. */
WALK_INLINE ScriptEnd lua_step_leave_thread(ScriptWalk *walk, LuaWalk *state)
{
    uint64_t outer = walk_word(walk, state->handler);
    if (outer > state->handler) {
        state->handler = outer;
        return SCRIPT_CONTINUE;
    }
    state->floor = state->handler;
    state->thread = 0;
    state->search = search_from(walk, state->floor);
    state->phase = LUA_FIND_LOOP;
    return SCRIPT_CONTINUE;
}

WALK_INLINE ScriptEnd lua_walk_step(ScriptWalk *walk)
{
    LuaWalk *state = (LuaWalk *)walk->state;
    switch (state->phase) {
    case LUA_START:
        state->search = search_from(walk, walk_stack_pointer(walk));
        state->phase = lua_is_interrupted_in_loop(walk) ? LUA_FIND_THREAD : LUA_FIND_LOOP;
        /* A leaf that the loop has called has its return address in a register. */
        if (ARCH_HAS_LINK_REGISTER &&
            walk->registers.registers[ARCH_LINK_REGISTER] - LUA_PROCESS(walk)->loop <
                LUA_PROCESS(walk)->loop_bytes)
            state->phase = LUA_FIND_THREAD;
        return SCRIPT_CONTINUE;
    case LUA_FIND_LOOP:
        if (state->search.next >= state->search.end)
            return SCRIPT_WHOLE;
        search_range(walk, &state->search, LUA_PROCESS(walk)->loop, LUA_PROCESS(walk)->loop_bytes,
                     0);
        state->phase = state->search.found ? LUA_FIND_THREAD : LUA_FIND_LOOP;
        state->search.found = 0;
        return SCRIPT_CONTINUE;
    case LUA_FIND_THREAD:
        return lua_step_find_thread(walk, state);
    case LUA_WALK_CALLS:
        return lua_step_call(walk, state);
    default:
        return lua_step_leave_thread(walk, state);
    }
}
