/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* Walks PHP's frames, which hang from one global. A frame's position is its line. */
#pragma once

#include "runtimes/php/layout.h"
#include "runtimes/search.h"

#define PHP_MAX_NAME_BYTES 1024
#define PHP_MAX_FIBER_BYTES (8 << 20)
/* GCC keeps the current instruction in r15 or x28, and the frame has it only during calls. */
#define PHP_INSTRUCTION_REGISTER (ARCH_HAS_LINK_REGISTER ? 28 : 15)

typedef struct SCRIPT_OVERLAY {
    uint64_t frame; /* the next to walk */
    uint64_t last_frame;
    uint64_t placeholder; /* the frame that stands for a chain of `yield from` */
    uint64_t generator;   /* the next of those to look at */
    uint64_t function;    /* the last one read, and its fingerprint */
    uint64_t fingerprint;
    uint64_t ends_loop; /* the last frame was the outermost that its call of execute_ex() runs */
} PhpWalk;

/* The strings that name a function, each 0 if it has none. */
typedef struct {
    uint64_t function;
    uint64_t class;
    uint64_t file;
} PhpNames;

_Static_assert(sizeof(PhpProcess) <= sizeof((ScriptProcess *)0)->data, "it fits");
_Static_assert(sizeof(PhpWalk) <= sizeof((ScriptWalk *)0)->state, "it fits");

#define PHP_LAYOUT(walk) (&((const PhpProcess *)(walk)->process.data)->layout)
#define PHP_FRAME_VIEW(walk) (&(walk)->views[0])
#define PHP_FUNCTION_VIEW(walk) (&(walk)->views[1])

/* An internal function is shorter, and may end its page. */
WALK_INLINE bool php_view_function(ScriptWalk *walk, uint64_t function, bool *is_script)
{
    const PhpLayout *layout = PHP_LAYOUT(walk);
    WalkView *view = PHP_FUNCTION_VIEW(walk);
    bool is_whole = walk_view(walk, view, function, layout->function_size, 0);
    if (!is_whole && !walk_view(walk, view, function, layout->internal_size, 0))
        return false;
    uint8_t type = walk_field(view, function + layout->function_type);
    *is_script = type != layout->internal_type;
    return !*is_script || (is_whole && (type == layout->user_type || type == layout->eval_type));
}

WALK_INLINE PhpNames php_names(ScriptWalk *walk, uint64_t function, bool is_script)
{
    const PhpLayout *layout = PHP_LAYOUT(walk);
    const WalkView *view = PHP_FUNCTION_VIEW(walk);
    uint64_t class = walk_field(view, function + layout->function_class);
    return (PhpNames){walk_field(view, function + layout->function_name),
                      class ? walk_word(walk, class + layout->class_name) : 0,
                      is_script ? walk_field(view, function + layout->function_file) : 0};
}

WALK_INLINE uint64_t php_mix_string(ScriptWalk *walk, uint64_t hash, uint64_t string)
{
    uint64_t own = string ? walk_word(walk, string + PHP_LAYOUT(walk)->string_hash) : 0;
    return walk_mix(hash, own ?: string);
}

/* Each request starts with an empty heap, so other functions come to lie at the same addresses. */
WALK_INLINE uint64_t php_fingerprint(ScriptWalk *walk, uint64_t function, const PhpNames *names)
{
    uint32_t first_line =
        walk_field(PHP_FUNCTION_VIEW(walk), function + PHP_LAYOUT(walk)->function_first_line);
    uint64_t hash = php_mix_string(walk, names->file ? first_line : 0, names->function);
    return php_mix_string(walk, php_mix_string(walk, hash, names->class), names->file);
}

WALK_INLINE void php_keep_string(ScriptWalk *walk, uint64_t string)
{
    const PhpLayout *layout = PHP_LAYOUT(walk);
    if (string)
        walk_keep(walk, string,
                  layout->string_data +
                      walk_word(walk, string + layout->string_length) % PHP_MAX_NAME_BYTES);
}

WALK_INLINE void php_meet_function(ScriptWalk *walk, PhpWalk *state, uint64_t function,
                                   bool is_script)
{
    const PhpLayout *layout = PHP_LAYOUT(walk);
    if (function == state->function)
        return;
    PhpNames names = php_names(walk, function, is_script);
    state->function = function;
    state->fingerprint = php_fingerprint(walk, function, &names);
    if (!walk_is_new(walk, function, state->fingerprint))
        return;
    uint64_t class = walk_field(PHP_FUNCTION_VIEW(walk), function + layout->function_class);
    walk_keep(walk, function, layout->function_size);
    walk_keep(walk, class, class ? layout->class_name + 8 : 0);
    php_keep_string(walk, names.function);
    php_keep_string(walk, names.class);
    php_keep_string(walk, names.file);
}

/* 0 where the frame is yet to be started, or handles an exception. */
WALK_INLINE uint32_t php_line(ScriptWalk *walk, const PhpWalk *state, uint64_t frame)
{
    const PhpLayout *layout = PHP_LAYOUT(walk);
    const WalkView *view = PHP_FUNCTION_VIEW(walk);
    uint64_t code = walk_field(view, state->function + layout->function_code);
    uint64_t size_bytes =
        (uint32_t)walk_field(view, state->function + layout->function_code_count) *
        (uint64_t)layout->instruction_size;
    uint64_t instruction = walk->registers.registers[PHP_INSTRUCTION_REGISTER];
    if (state->last_frame || instruction - code >= size_bytes)
        instruction = walk_field(PHP_FRAME_VIEW(walk), frame + layout->frame_instruction);
    return instruction - code < size_bytes ? walk_word(walk, instruction + layout->instruction_line)
                                           : 0;
}

WALK_INLINE ScriptEnd php_failure(const PhpWalk *state)
{
    return state->last_frame ? SCRIPT_BROKEN : SCRIPT_UNREADABLE;
}

/* Generators that wait for the last frame are shown in its call. */
WALK_INLINE void php_end_loop(ScriptWalk *walk, PhpWalk *state)
{
    if (!state->ends_loop || state->placeholder)
        return;
    walk_emit(walk, (ScriptFrame){.flags = SCRIPT_FRAME_ENTERS_LOOP});
    state->ends_loop = false;
}

WALK_INLINE ScriptEnd php_emit_frame(ScriptWalk *walk, PhpWalk *state, uint64_t frame)
{
    const PhpLayout *layout = PHP_LAYOUT(walk);
    uint64_t function = walk_field(PHP_FRAME_VIEW(walk), frame + layout->frame_function);
    bool is_script;
    if (!php_view_function(walk, function, &is_script))
        return php_failure(state);
    php_end_loop(walk, state);
    /* A fiber has a stack of its own, at whose bottom is an internal function with no name. */
    if (!is_script && !walk_field(PHP_FUNCTION_VIEW(walk), function + layout->function_name)) {
        walk_emit(walk, (ScriptFrame){.anchor = UINT64_MAX});
        return SCRIPT_CONTINUE;
    }
    php_meet_function(walk, state, function, is_script);
    ScriptFrame found = {.object = function, .fingerprint = state->fingerprint};
    if (is_script) {
        uint64_t flags = walk_field(PHP_FRAME_VIEW(walk), frame + layout->frame_flags);
        state->ends_loop = flags >> layout->top_frame_bit % 32 & 1;
        found.position = php_line(walk, state, frame);
        found.flags = SCRIPT_FRAME_MAY_WAIT;
    }
    walk_emit(walk, found);
    state->last_frame = frame;
    return SCRIPT_CONTINUE;
}

/* Generators that wait in `yield from` are linked from the outermost inward, so each is found as
 * the one that delegates to the last frame. */
WALK_INLINE ScriptEnd php_step_generator(ScriptWalk *walk, PhpWalk *state)
{
    const PhpLayout *layout = PHP_LAYOUT(walk);
    uint64_t delegate = walk_word(walk, state->generator + layout->generator_delegate);
    if (!delegate)
        return SCRIPT_BROKEN;
    if (walk_word(walk, delegate + layout->generator_frame) != state->last_frame) {
        state->generator = delegate;
        return SCRIPT_CONTINUE;
    }
    state->frame = walk_word(walk, state->generator + layout->generator_frame);
    state->generator = 0;
    return state->frame ? SCRIPT_CONTINUE : SCRIPT_BROKEN;
}

WALK_INLINE ScriptEnd php_step_frame(ScriptWalk *walk, PhpWalk *state)
{
    const PhpLayout *layout = PHP_LAYOUT(walk);
    WalkView *view = PHP_FRAME_VIEW(walk);
    uint64_t frame = state->frame;
    if (walk_is_cycle(walk, frame))
        return state->last_frame ? SCRIPT_CYCLIC : SCRIPT_UNREADABLE;
    if (!walk_view(walk, view, frame, layout->frame_size, WALK_VIEW_BYTES - layout->frame_size))
        return php_failure(state);
    state->frame = walk_field(view, frame + layout->frame_previous);

    ScriptEnd end = SCRIPT_CONTINUE;
    if (walk_field(view, frame + layout->frame_function))
        end = php_emit_frame(walk, state, frame);
    else if (walk_field(view, frame + layout->frame_this) + layout->generator_placeholder == frame)
        state->placeholder = frame;

    uint64_t outermost = state->placeholder - layout->generator_placeholder;
    if (state->placeholder && walk_word(walk, outermost + layout->generator_frame) != frame) {
        state->generator = outermost;
    } else if (state->placeholder) {
        state->frame = walk_word(walk, state->placeholder + layout->frame_previous);
        state->placeholder = 0;
    }
    if (end != SCRIPT_CONTINUE || state->frame || state->generator)
        return end;
    php_end_loop(walk, state);
    return SCRIPT_WHOLE;
}

/* Libraries start threads of their own. PHP's is the one on whose stack its jmp_buf lies. */
WALK_INLINE ScriptEnd php_step_globals(ScriptWalk *walk, PhpWalk *state)
{
    const PhpProcess *process = (const PhpProcess *)walk->process.data;
    /* Their page cannot be read until PHP has first written to it. */
    state->frame = walk_word(walk, process->globals + process->layout.globals_frame);
    uint64_t handler = walk_word(walk, process->globals + process->layout.globals_handler);
    bool is_ours = walk->stack_top ? walk_is_on_stack(walk, handler)
                                   : handler - walk_stack_pointer(walk) < PHP_MAX_FIBER_BYTES;
    if (!handler)
        is_ours = walk->stack_top != walk->thread_pointer;
    return is_ours && state->frame ? SCRIPT_CONTINUE : SCRIPT_WHOLE;
}

WALK_INLINE ScriptEnd php_walk_step(ScriptWalk *walk)
{
    PhpWalk *state = (PhpWalk *)walk->state;
    if (state->generator)
        return php_step_generator(walk, state);
    return state->frame ? php_step_frame(walk, state) : php_step_globals(walk, state);
}
