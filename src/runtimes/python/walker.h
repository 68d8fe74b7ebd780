/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* Walks a CPython thread's frames.
 *
 * The thread's state is found in the interpreter's list by its pthread_t, which lies at the thread
 * pointer or just below. That needs neither the GIL nor knowledge of any libc. */
#pragma once

#include "runtimes/python/layout.h"
#include "runtimes/walk.h"

#define PYTHON_MAX_PTHREAD_BYTES 4096
#define PYTHON_REFERENCE_TAGS 7 /* from 3.14, a frame's references have flags in their low bits */
#define PYTHON_MAX_CHARACTERS 1024
#define PYTHON_STRING_HEAD_BYTES 96

typedef struct SCRIPT_OVERLAY {
    uint64_t interpreter;
    uint64_t next_interpreter;
    uint64_t thread; /* the next to look at */
    uint64_t frame;  /* the next to walk */
    uint64_t cframe;
    uint64_t code_type; /* once one code object has been checked */
    uint64_t code;      /* the last one read, and its fingerprint */
    uint64_t fingerprint;
} PythonWalk;

_Static_assert(sizeof(PythonProcess) <= sizeof((ScriptProcess *)0)->data, "it fits");
_Static_assert(sizeof(PythonWalk) <= sizeof((ScriptWalk *)0)->state, "it fits");

#define PYTHON_LAYOUT(walk) (&((const PythonProcess *)(walk)->process.data)->layout)
#define PYTHON_FRAME_VIEW(walk) (&(walk)->views[0])
#define PYTHON_CODE_VIEW(walk) (&(walk)->views[1])

/* Of the code object in view. An allocator soon gives a dead function's addresses to the next one,
 * so this includes a serial number or, before 3.12 had those, the hash of the name. */
WALK_INLINE uint64_t python_fingerprint(ScriptWalk *walk, uint64_t code)
{
    const PythonLayout *layout = PYTHON_LAYOUT(walk);
    const WalkView *view = PYTHON_CODE_VIEW(walk);
    uint64_t hash =
        layout->code_version
            ? (uint32_t)walk_field(view, code + layout->code_version)
            : walk_word(walk, walk_field(view, code + layout->code_name) + layout->string_hash);
    hash = walk_mix(hash, walk_field(view, code + layout->code_qualified_name));
    hash = walk_mix(hash, walk_field(view, code + layout->code_file));
    hash = walk_mix(hash, walk_field(view, code + layout->code_lines));
    return walk_mix(hash, (uint32_t)walk_field(view, code + layout->code_first_line));
}

WALK_INLINE void python_keep_string(ScriptWalk *walk, uint64_t string)
{
    uint64_t length = walk_word(walk, string + PYTHON_LAYOUT(walk)->string_length);
    walk_keep(walk, string, PYTHON_STRING_HEAD_BYTES + 4 * (length % PYTHON_MAX_CHARACTERS));
}

WALK_INLINE void python_keep_code(ScriptWalk *walk, uint64_t code)
{
    const PythonLayout *layout = PYTHON_LAYOUT(walk);
    const WalkView *view = PYTHON_CODE_VIEW(walk);
    uint64_t lines = walk_field(view, code + layout->code_lines);
    walk_keep(walk, code, layout->code_size);
    walk_keep(walk, walk_field(view, code + layout->code_name) + layout->string_hash, 8);
    python_keep_string(walk, walk_field(view, code + layout->code_qualified_name));
    python_keep_string(walk, walk_field(view, code + layout->code_file));
    walk_keep(walk, lines, layout->bytes_data + walk_word(walk, lines + layout->object_length));
}

/* Brings it into view, and returns false if it is no code object. */
WALK_INLINE bool python_meet_code(ScriptWalk *walk, PythonWalk *state, uint64_t code)
{
    const PythonLayout *layout = PYTHON_LAYOUT(walk);
    if (!code || !walk_view(walk, PYTHON_CODE_VIEW(walk), code, layout->code_size, 0))
        return false;
    if (code == state->code)
        return true;
    uint64_t type = walk_field(PYTHON_CODE_VIEW(walk), code + layout->object_type);
    if (state->code_type ? type != state->code_type
                         : walk_word(walk, type + layout->type_basic_size) != layout->code_size)
        return false;
    state->code_type = type;
    state->code = code;
    state->fingerprint = python_fingerprint(walk, code);
    if (walk_is_new(walk, code, state->fingerprint))
        python_keep_code(walk, code);
    return true;
}

/* The offset in bytes of the frame's instruction; negative before its first. */
WALK_INLINE int64_t python_position(ScriptWalk *walk, uint64_t frame, uint64_t code)
{
    const PythonLayout *layout = PYTHON_LAYOUT(walk);
    uint64_t instruction = walk_field(PYTHON_FRAME_VIEW(walk), frame + layout->frame_instruction);
    if (layout->minor <= 10)
        return (int64_t)(int32_t)instruction * (layout->minor == 10 ? 2 : 1);
    uint64_t bytecode = code + layout->code_size;
    uint32_t copy = walk_field(PYTHON_FRAME_VIEW(walk), frame + layout->frame_copy);
    if (layout->frame_copy && copy) {
        uint64_t copies = walk_field(PYTHON_CODE_VIEW(walk), code + layout->code_copies);
        bytecode = walk_word(walk, copies + layout->copies_entries + 8 * (uint64_t)copy);
    }
    return (int64_t)(instruction - bytecode);
}

/* A failure before any code was seen is more likely of our layout than of this one chain. */
WALK_INLINE ScriptEnd python_failure(const PythonWalk *state)
{
    return state->code ? SCRIPT_BROKEN : SCRIPT_UNREADABLE;
}

/* One call of the evaluation loop runs many frames. It keeps a frame of its own on the C stack from
 * 3.12, and in 3.11 a _PyCFrame; either is their anchor. Before that, it ran one frame each. */
WALK_INLINE ScriptEnd python_step_frame(ScriptWalk *walk, PythonWalk *state)
{
    const PythonLayout *layout = PYTHON_LAYOUT(walk);
    WalkView *view = PYTHON_FRAME_VIEW(walk);
    uint64_t frame = state->frame;
    uint64_t behind_bytes = layout->minor > 10 ? WALK_VIEW_BYTES - layout->frame_size : 0;
    if (walk_is_cycle(walk, frame))
        return state->code ? SCRIPT_CYCLIC : SCRIPT_UNREADABLE;
    if (!walk_view(walk, view, frame, layout->frame_size, behind_bytes))
        return python_failure(state);
    state->frame = walk_field(view, frame + layout->frame_previous);
    uint8_t entry = walk_field(view, frame + layout->frame_entry);
    if (layout->minor >= 12 && entry >= layout->least_entry_owner) {
        walk_emit(walk, (ScriptFrame){.anchor = frame});
        return SCRIPT_CONTINUE;
    }

    uint64_t code = walk_field(view, frame + layout->frame_code) & ~PYTHON_REFERENCE_TAGS;
    if (!python_meet_code(walk, state, code))
        return python_failure(state);
    int64_t position = python_position(walk, frame, code);
    uint64_t anchor = layout->minor == 11 && entry ? state->cframe : 0;
    walk_emit(walk,
              (ScriptFrame){code, state->fingerprint, anchor, position < 0 ? 0 : position, 0, 0});
    if (!anchor)
        return SCRIPT_CONTINUE;
    /* A new _PyCFrame is linked in a moment before it is filled in. */
    state->cframe = walk_word(walk, anchor + layout->cframe_previous);
    return walk_word(walk, state->cframe + layout->cframe_frame) == state->frame ? SCRIPT_CONTINUE
                                                                                 : SCRIPT_BROKEN;
}

/* Takes up the frames of this thread state, if it is ours, and notes the next state. */
WALK_INLINE bool python_meet_thread(ScriptWalk *walk, PythonWalk *state, uint64_t thread)
{
    const PythonLayout *layout = PYTHON_LAYOUT(walk);
    WalkView *view = PYTHON_FRAME_VIEW(walk);
    if (!walk_view(walk, view, thread, layout->thread_size, 0) ||
        walk_field(view, thread + layout->thread_interpreter) != state->interpreter)
        return false;
    state->thread = walk_field(view, thread + layout->thread_next);
    if (walk->thread_pointer - walk_field(view, thread + layout->thread_id) >=
        PYTHON_MAX_PTHREAD_BYTES)
        return true;
    state->frame = state->cframe = walk_field(view, thread + layout->thread_frame);
    if (layout->cframe_previous)
        state->frame = walk_word(walk, state->cframe + layout->cframe_frame);
    if (state->frame) {
        state->thread = 0;
        walk->hint = thread;
    }
    return true;
}

/* The newest interpreter comes first, and a thread that is in two has mostly entered that last. */
WALK_INLINE ScriptEnd python_step_interpreter(ScriptWalk *walk, PythonWalk *state)
{
    const PythonProcess *process = (const PythonProcess *)walk->process.data;
    const PythonLayout *layout = &process->layout;
    state->interpreter = state->interpreter
                             ? state->next_interpreter
                             : walk_word(walk, process->runtime + layout->runtime_interpreters);
    if (!state->interpreter)
        return SCRIPT_WHOLE;
    if (!walk_read(walk, state->interpreter + layout->interpreter_next, &state->next_interpreter,
                   8))
        return python_failure(state);
    if (!walk->hint || !python_meet_thread(walk, state, walk->hint) || !state->frame)
        state->thread = walk_word(walk, state->interpreter + layout->interpreter_threads);
    return SCRIPT_CONTINUE;
}

WALK_INLINE ScriptEnd python_walk_step(ScriptWalk *walk)
{
    PythonWalk *state = (PythonWalk *)walk->state;
    if (state->frame)
        return python_step_frame(walk, state);
    if (!state->thread)
        return python_step_interpreter(walk, state);
    return !walk_is_cycle(walk, state->thread) && python_meet_thread(walk, state, state->thread)
               ? SCRIPT_CONTINUE
               : python_failure(state);
}
