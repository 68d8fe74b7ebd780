/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* Walks the frames of the running LuaJIT thread, and then of each thread that resumed it.
 *
 * A thread is found by its innermost entry on the native stack: each points at the other. Its
 * frames lie among its values. Below a frame's base are its function and a link, which is the
 * caller's next instruction, or a distance and a type. A frame's position is the index of its
 * instruction. */
#pragma once

#include "runtimes/luajit/layout.h"
#include "runtimes/search.h"

#ifdef ARCH_X86_64
#define LUAJIT_BASE_REGISTER 1
#define LUAJIT_KEPT_BASE_REGISTER 6 /* while a helper runs */
#define LUAJIT_PC_REGISTER 3
#else
#define LUAJIT_BASE_REGISTER 19
#define LUAJIT_KEPT_BASE_REGISTER 19
#define LUAJIT_PC_REGISTER 21
#endif

#define LUAJIT_ADDRESS_BITS ((1ull << 47) - 1)
#define LUAJIT_FRAME_BYTES 16
#define LUAJIT_MAX_DISTANCE_BYTES (1 << 20)
#define LUAJIT_ENTRY_FLAGS 3
#define LUAJIT_FFI_CALLBACK 1 /* in place of a continuation's address */
#define LUAJIT_UNKNOWN_POSITION UINT32_MAX
#define LUAJIT_MAX_TRACE_FRAME_BYTES 2048
#define LUAJIT_MAX_SUBROUTINE_BYTES 16
#define LUAJIT_MAX_HELPER_BYTES 256
#define LUAJIT_MAX_NATIVE_BYTES (64 << 20) /* between two entries */

/* A link's low bits. With the lowest two clear it is an instruction. */
enum {
    LUAJIT_LINK_FROM_C = 1, /* of the lowest two */
    LUAJIT_LINK_CONTINUATION = 2,
    LUAJIT_LINK_VARARG = 3,
    LUAJIT_LINK_TYPES = 7,
};

enum {
    LUAJIT_START,
    LUAJIT_FIND_THREAD,
    LUAJIT_FIND_ENTRY,
    LUAJIT_FIND_BASE,
    LUAJIT_WALK_FRAMES,
};

/* The innermost base is in a register, except during parts of calls and returns. These are tried in
 * turn, until one leads to a frame that holds up. */
enum {
    LUAJIT_CERTAIN,
    LUAJIT_GUESS_CALLER, /* the callee's frame is being made or left */
    LUAJIT_GUESS_RUNNING,
    LUAJIT_GUESS_SAVED,
    LUAJIT_GUESS_KEPT,
    LUAJIT_GUESS_BUILTIN,
    LUAJIT_GUESS_LINKED, /* the register for the instruction holds a link */
    LUAJIT_GUESS_LAST,
    LUAJIT_GUESS_IN_HELPER, /* the register that it was kept in, or where the helper pushed that */
    LUAJIT_GUESS_PUSHED,
};

typedef struct SCRIPT_OVERLAY {
    StackSearch search;
    uint64_t global;
    uint64_t saved_base;
    uint64_t stack;
    uint64_t stack_end;
    uint64_t entry; /* that runs the next frame */
    uint64_t base;  /* of the next frame, and the instruction after its own, or 0 */
    uint64_t pc;
    uint64_t proto; /* the last one read, and its fingerprint */
    uint64_t fingerprint;
    uint64_t floor;  /* the native stack below belongs to entries that run no frames */
    uint64_t pushed; /* the next place where a helper may have put the base */
    uint8_t phase;
    uint8_t guess;
    uint8_t must_hold_pc;
    uint8_t is_innermost;
} LuajitWalk;

_Static_assert(sizeof(LuajitProcess) <= sizeof((ScriptProcess *)0)->data, "it fits");
_Static_assert(sizeof(LuajitWalk) <= sizeof((ScriptWalk *)0)->state, "it fits");

#define LUAJIT_PROCESS(walk) ((const LuajitProcess *)(walk)->process.data)
#define LUAJIT_LAYOUT(walk) (&LUAJIT_PROCESS(walk)->layout)
#define LUAJIT_STACK_VIEW(walk) (&(walk)->views[0])
#define LUAJIT_OBJECT_VIEW(walk) (&(walk)->views[1])

/* Of the prototype in view. */
WALK_INLINE uint64_t luajit_fingerprint(ScriptWalk *walk, uint64_t proto)
{
    const LuajitLayout *layout = LUAJIT_LAYOUT(walk);
    const WalkView *view = LUAJIT_OBJECT_VIEW(walk);
    uint64_t source = walk_field(view, proto + layout->proto_source);
    uint64_t hash = walk_mix(source, walk_word(walk, source + layout->string_hash));
    hash = walk_mix(hash, (uint32_t)walk_field(view, proto + layout->proto_code_count));
    return walk_mix(hash, walk_field(view, proto + layout->proto_first_line));
}

WALK_INLINE void luajit_meet_proto(ScriptWalk *walk, LuajitWalk *state, uint64_t proto)
{
    const LuajitLayout *layout = LUAJIT_LAYOUT(walk);
    const WalkView *view = LUAJIT_OBJECT_VIEW(walk);
    if (proto == state->proto)
        return;
    state->proto = proto;
    state->fingerprint = luajit_fingerprint(walk, proto);
    if (!walk_is_new(walk, proto, state->fingerprint))
        return;
    uint64_t source = walk_field(view, proto + layout->proto_source);
    uint64_t count = (uint32_t)walk_field(view, proto + layout->proto_code_count);
    walk_keep(walk, proto, layout->proto_size);
    walk_keep(walk, source,
              layout->string_data + (uint32_t)walk_word(walk, source + layout->string_length));
    walk_keep(walk, walk_field(view, proto + layout->proto_lines), count * sizeof(uint32_t));
}

/* The instruction before `pc`. A call's second byte is the slot of the function. */
WALK_INLINE uint32_t luajit_instruction(ScriptWalk *walk, uint64_t pc)
{
    uint32_t instruction = 0;
    return walk_read(walk, pc - sizeof instruction, &instruction, sizeof instruction) ? instruction
                                                                                      : 0;
}

WALK_INLINE uint64_t luajit_caller_base(uint64_t base, uint32_t call)
{
    return base - LUAJIT_FRAME_BYTES - 8 * (uint64_t)(uint8_t)(call >> 8);
}

WALK_INLINE void luajit_seek_thread(ScriptWalk *walk, LuajitWalk *state, uint64_t lowest_entry)
{
    state->search = search_from(walk, lowest_entry + LUAJIT_LAYOUT(walk)->entry_thread);
    state->phase = LUAJIT_FIND_THREAD;
}

WALK_INLINE ScriptEnd luajit_follow_link(ScriptWalk *walk, LuajitWalk *state, uint64_t link)
{
    const WalkView *view = LUAJIT_STACK_VIEW(walk);
    uint64_t base = state->base, type = link & LUAJIT_LINK_TYPES;
    state->must_hold_pc = link % 4 == 0;
    if (state->must_hold_pc) {
        state->base = luajit_caller_base(base, luajit_instruction(walk, link));
        state->pc = link;
        return SCRIPT_CONTINUE;
    }
    state->base -= link - type;
    if (state->base >= base)
        return SCRIPT_BROKEN;
    bool is_from_c = link % 4 == LUAJIT_LINK_FROM_C;
    if (type == LUAJIT_LINK_CONTINUATION) {
        state->pc = walk_field(view, base - 24);
        is_from_c = walk_field(view, base - 32) == LUAJIT_FFI_CALLBACK;
    }
    if (!is_from_c)
        return SCRIPT_CONTINUE;

    uint64_t entry = state->entry;
    walk_emit(walk, (ScriptFrame){.anchor = entry});
    state->entry =
        walk_word(walk, entry + LUAJIT_LAYOUT(walk)->entry_previous) & ~LUAJIT_ENTRY_FLAGS;
    state->phase = LUAJIT_FIND_ENTRY;
    if (state->base <= state->stack + LUAJIT_FRAME_BYTES)
        luajit_seek_thread(walk, state, entry + 8);
    /* An entry is linked a moment before its first frame is, and unlinked a moment after. */
    else if (state->entry <= entry)
        state->entry = entry;
    return SCRIPT_CONTINUE;
}

/* Emits the frame at state->base if it is of a script, and gives its link; 0 if it is no frame. */
WALK_INLINE uint64_t luajit_meet_frame(ScriptWalk *walk, LuajitWalk *state)
{
    const LuajitLayout *layout = LUAJIT_LAYOUT(walk);
    WalkView *stack = LUAJIT_STACK_VIEW(walk), *view = LUAJIT_OBJECT_VIEW(walk);
    uint64_t base = state->base, slots = base - 2 * LUAJIT_FRAME_BYTES;
    if (base % 8 || slots - state->stack > state->stack_end - state->stack ||
        !walk_view(walk, stack, slots, 2 * LUAJIT_FRAME_BYTES, WALK_VIEW_BYTES / 2))
        return 0;
    uint64_t link = walk_field(stack, base - 8);
    uint64_t function = walk_field(stack, base - LUAJIT_FRAME_BYTES) & LUAJIT_ADDRESS_BITS;
    if (link > (link % 4 ? LUAJIT_MAX_DISTANCE_BYTES : LUAJIT_ADDRESS_BITS) ||
        !walk_view(walk, view, function, layout->function_code + 8, 0))
        return 0;
    /* While an error is raised, a frame may hold the thread. */
    uint8_t tag = walk_field(view, function + layout->object_tag);
    if (tag != layout->function_tag)
        return tag == layout->thread_tag && !state->guess ? link : 0;
    if ((uint8_t)walk_field(view, function + layout->function_builtin))
        return state->must_hold_pc ? 0 : link;

    uint64_t code = walk_field(view, function + layout->function_code);
    uint64_t proto = code - layout->proto_size, position = (state->pc - code) / 4 - 1;
    if (!link || !walk_view(walk, view, proto, layout->proto_size, 0))
        return 0;
    if (position >= (uint32_t)walk_field(view, proto + layout->proto_code_count)) {
        if (state->must_hold_pc)
            return 0;
        position = LUAJIT_UNKNOWN_POSITION;
    }
    /* A function with varargs has a second frame above them. */
    if ((link & LUAJIT_LINK_TYPES) != LUAJIT_LINK_VARARG) {
        luajit_meet_proto(walk, state, proto);
        walk_emit(walk, (ScriptFrame){proto, state->fingerprint, 0, position, 0, 0});
        state->pc = 0;
    }
    return link;
}

WALK_INLINE ScriptEnd luajit_step_frame(ScriptWalk *walk, LuajitWalk *state)
{
    if (!state->guess && state->base == state->stack + LUAJIT_FRAME_BYTES) {
        luajit_seek_thread(walk, state, state->entry + 8);
        return SCRIPT_CONTINUE;
    }
    uint64_t link = luajit_meet_frame(walk, state);
    if (link) {
        state->guess = LUAJIT_CERTAIN;
        return luajit_follow_link(walk, state, link);
    }
    if (state->guess == LUAJIT_CERTAIN || state->guess == LUAJIT_GUESS_LAST)
        return SCRIPT_BROKEN;
    state->guess += state->guess != LUAJIT_GUESS_PUSHED;
    state->phase = LUAJIT_FIND_BASE;
    return SCRIPT_CONTINUE;
}

WALK_INLINE int32_t luajit_state(ScriptWalk *walk, const LuajitWalk *state)
{
    return (int32_t)walk_word(walk, state->global + LUAJIT_LAYOUT(walk)->global_state);
}

WALK_INLINE void luajit_guess_base(ScriptWalk *walk, LuajitWalk *state)
{
    const LuajitLayout *layout = LUAJIT_LAYOUT(walk);
    const uint64_t *registers = walk->registers.registers;
    uint64_t base = registers[LUAJIT_BASE_REGISTER], pc = registers[LUAJIT_PC_REGISTER];
    state->pc = pc;
    state->must_hold_pc = state->guess <= LUAJIT_GUESS_KEPT;
    state->phase = LUAJIT_WALK_FRAMES;
    if (state->guess == LUAJIT_GUESS_CALLER) {
        uint32_t instruction = pc > LUAJIT_MAX_DISTANCE_BYTES ? luajit_instruction(walk, pc) : 0;
        bool is_call = (uint8_t)instruction >= layout->first_call_opcode &&
                       (uint8_t)instruction <= layout->last_call_opcode;
        base = is_call ? luajit_caller_base(base, instruction) : 0;
    } else if (state->guess == LUAJIT_GUESS_SAVED) {
        base = state->saved_base;
    } else if (state->guess == LUAJIT_GUESS_KEPT || state->guess == LUAJIT_GUESS_IN_HELPER) {
        base = registers[LUAJIT_KEPT_BASE_REGISTER];
    } else if (state->guess == LUAJIT_GUESS_LINKED) {
        base -= pc & ~LUAJIT_LINK_TYPES;
    } else if (state->guess == LUAJIT_GUESS_LAST) {
        /* The saved base is only up to date around a C function, and around an entry. */
        bool is_saved = ~luajit_state(walk, state) == layout->c_function_state ||
                        pc < LUAJIT_MAX_DISTANCE_BYTES;
        base = is_saved ? state->saved_base : 0;
    } else if (state->guess == LUAJIT_GUESS_PUSHED) {
        state->pushed -= 8;
        base = walk_word(walk, state->pushed);
        if (state->pushed < walk_stack_pointer(walk) ||
            state->pushed < state->entry - LUAJIT_MAX_HELPER_BYTES) {
            base = state->saved_base;
            state->guess = LUAJIT_CERTAIN;
        }
    }
    state->base = base;
}

/* Helpers that cannot fail, such as sin(), are called without saving the base. On x86-64 the code
 * after such a call takes it back from rbp, at once or after one instruction of four bytes. */
WALK_INLINE bool luajit_is_in_helper(ScriptWalk *walk, const LuajitWalk *state)
{
    if (ARCH_HAS_LINK_REGISTER)
        return ~luajit_state(walk, state) == LUAJIT_LAYOUT(walk)->interpreting_state;
    uint64_t code = walk_word(walk, walk_word(walk, state->entry - 8));
    return (code & 0xffffff) == 0xea8948 || (code >> 32 & 0xffffff) == 0xea8948;
}

/* A trace keeps no frames for the functions that it has inlined, and has no CFI. */
WALK_INLINE void luajit_meet_innermost(ScriptWalk *walk, LuajitWalk *state)
{
    const LuajitProcess *process = LUAJIT_PROCESS(walk);
    UnwindBridge *bridge = &walk->registers.bridge;
    uint64_t entry = state->entry, below_bytes = entry - walk_stack_pointer(walk);
    uint64_t lowest = entry - LUAJIT_MAX_TRACE_FRAME_BYTES;
    *bridge = (UnwindBridge){state->floor > lowest ? state->floor : lowest, entry,
                             process->trace_entry, process->machine, process->machine_bytes};
    state->is_innermost = false;

    uint64_t trace_base = walk_word(walk, state->global + process->global_trace_base);
    if (trace_base) {
        int32_t number = luajit_state(walk, state);
        uint64_t traces = walk_word(walk, state->global + process->global_traces);
        uint64_t trace = number > 0 ? walk_word(walk, traces + 8 * (uint64_t)number) : 0;
        state->base = trace_base;
        state->pc = trace ? walk_word(walk, trace + process->layout.trace_pc) + 4 : 0;
        if (below_bytes)
            walk_emit(walk, (ScriptFrame){.anchor = entry - 8, .flags = SCRIPT_FRAME_REPLACES});
    } else if (walk->registers.pc - process->machine < process->machine_bytes &&
               below_bytes <= LUAJIT_MAX_SUBROUTINE_BYTES) {
        state->guess = LUAJIT_GUESS_CALLER;
        state->phase = LUAJIT_FIND_BASE;
    } else if (!state->floor && luajit_is_in_helper(walk, state)) {
        state->pushed = entry;
        state->guess = LUAJIT_GUESS_IN_HELPER;
        state->phase = LUAJIT_FIND_BASE;
    }
}

/* An entry with a negative count of results only protects C code, and runs no frames. */
WALK_INLINE ScriptEnd luajit_step_entry(ScriptWalk *walk, LuajitWalk *state)
{
    const LuajitLayout *layout = LUAJIT_LAYOUT(walk);
    WalkView *view = LUAJIT_OBJECT_VIEW(walk);
    uint64_t entry = state->entry;
    if (!walk_view(walk, view, entry, 64, 0))
        return SCRIPT_BROKEN;
    uint64_t outer = walk_field(view, entry + layout->entry_previous) & ~LUAJIT_ENTRY_FLAGS;
    if ((int32_t)walk_field(view, entry + layout->entry_result_count) < 0 && outer > entry) {
        state->floor = entry + 8;
        state->entry = outer;
        return SCRIPT_CONTINUE;
    }
    state->pc = walk_field(view, entry + layout->entry_pc);
    state->must_hold_pc = false;
    state->phase = LUAJIT_WALK_FRAMES;
    if (state->is_innermost)
        luajit_meet_innermost(walk, state);
    return SCRIPT_CONTINUE;
}

WALK_INLINE void luajit_meet_thread(ScriptWalk *walk, LuajitWalk *state, uint64_t thread)
{
    const LuajitLayout *layout = LUAJIT_LAYOUT(walk);
    const WalkView *stack = LUAJIT_STACK_VIEW(walk);
    WalkView *view = LUAJIT_OBJECT_VIEW(walk);
    uint64_t entry = state->search.next - 8 - layout->entry_thread;
    /* What is in view already spares most pointers a read. */
    uint64_t link = entry + layout->entry_previous;
    uint64_t outer = link - stack->range.address < WALK_VIEW_BYTES ? walk_field(stack, link) : 0;
    if ((outer && outer - entry > LUAJIT_MAX_NATIVE_BYTES) ||
        !walk_view(walk, view, thread, layout->thread_size, 0) ||
        (uint8_t)walk_field(view, thread + layout->object_tag) != layout->thread_tag ||
        (walk_field(view, thread + layout->thread_entry) & ~LUAJIT_ENTRY_FLAGS) != entry)
        return;
    state->global = walk_field(view, thread + layout->thread_global);
    state->base = state->saved_base = walk_field(view, thread + layout->thread_base);
    state->stack = walk_field(view, thread + layout->thread_stack);
    state->stack_end = walk_field(view, thread + layout->thread_stack_end);
    state->entry = entry;
    state->phase = LUAJIT_FIND_ENTRY;
}

WALK_INLINE ScriptEnd luajit_walk_step(ScriptWalk *walk)
{
    LuajitWalk *state = (LuajitWalk *)walk->state;
    StackSearch *search = &state->search;
    switch (state->phase) {
    case LUAJIT_START:
        state->is_innermost = true;
        luajit_seek_thread(walk, state, walk_stack_pointer(walk));
        return SCRIPT_CONTINUE;
    case LUAJIT_FIND_THREAD:
        if (search->found) {
            luajit_meet_thread(walk, state, search->found);
            search->found = 0;
        } else if (search->next < search->end) {
            search_object(walk, search);
        } else {
            bool is_running = walk->registers.pc - LUAJIT_PROCESS(walk)->machine <
                              LUAJIT_PROCESS(walk)->machine_bytes;
            return state->is_innermost && is_running ? SCRIPT_UNREADABLE : SCRIPT_WHOLE;
        }
        return SCRIPT_CONTINUE;
    case LUAJIT_FIND_ENTRY:
        return luajit_step_entry(walk, state);
    case LUAJIT_FIND_BASE:
        luajit_guess_base(walk, state);
        return SCRIPT_CONTINUE;
    default:
        return luajit_step_frame(walk, state);
    }
}
