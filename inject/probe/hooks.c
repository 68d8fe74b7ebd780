/* The functions that -finstrument-functions calls around every other.
 *
 * Each thread keeps a stack of its calls, recorded or not. A function can be left with no exit
 * hook, by longjmp() or by an exception in clang's code, so a call is known by its function and its
 * stack address: those deeper than the present address are over. */
#include "probe/functions.h"
#include "probe/spans.h"

#define HOOK __attribute__((visibility("default"), no_instrument_function))
HOOK void __cyg_profile_func_enter(void *function, void *call_site);
HOOK void __cyg_profile_func_exit(void *function, void *call_site);

static inline bool hooks_are_on(void)
{
    return shared_load(channel_header->invitation.settings[SETTING_HOOKS]);
}

static void abandon_calls_above(RingWriter *writer, ThreadState *state, uint32_t depth)
{
    while (state->depth > depth) {
        sonde_span span = state->calls[--state->depth].span;
        if (span.private_token)
            spans_end(writer, RECORD_ABANDON, span);
    }
}

/* Calls at this very address are live if we are inlined into them, but not from our own place. */
static uint32_t live_depth(const ThreadState *state, uintptr_t stack_address, uintptr_t hook_return)
{
    uint32_t depth = state->depth;
    while (depth && state->calls[depth - 1].stack_address < stack_address)
        depth--;
    for (uint32_t i = depth; i && state->calls[i - 1].stack_address == stack_address; i--) {
        if (state->calls[i - 1].hook_return == hook_return)
            depth = i - 1;
    }
    return depth;
}

/* The last place stands for all the calls past the limit, which are not recorded. */
static bool is_past_limit(const ThreadState *state)
{
    return state->depth == CALL_DEPTH_LIMIT;
}

static void push(RingWriter *writer, ThreadState *state, Call call)
{
    uint32_t depth = live_depth(state, call.stack_address, call.hook_return);
    if (depth < state->depth && !ring_is_on_signal_stack())
        abandon_calls_above(writer, state, depth);
    uint32_t probe = functions_find(call.function);
    if (!probe)
        probe = functions_describe(state, call.function);
    if (probe && state->depth < CALL_DEPTH_LIMIT - 1)
        call.span = spans_begin(writer, &(Beginning){.probe = probe});
    else if (probe && catalog_control(probe) != CONTROL_OFF)
        ring_count_unplaced();
    if (!is_past_limit(state))
        state->calls[state->depth++] = call;
}

static __attribute__((noinline)) void enter_generally(uintptr_t function, uintptr_t stack_address,
                                                      uintptr_t hook_return)
{
    RingWriter *writer = ring_enter();
    if (!writer)
        return;
    ThreadState *state = thread_state(writer);
    if (state)
        push(writer, state, (Call){function, stack_address, hook_return, NO_SPAN});
    ring_leave(writer);
}

static inline bool try_push(RingWriter *writer, uintptr_t function, uintptr_t stack_address,
                            uintptr_t hook_return)
{
    ThreadState *state = writer->extension;
    uint32_t probe = functions_find(function);
    if (unlikely(!state || !probe || state->depth >= CALL_DEPTH_LIMIT - 1) ||
        unlikely(live_depth(state, stack_address, hook_return) != state->depth))
        return false;
    sonde_span span = NO_SPAN;
    uint32_t control = catalog_control(probe);
    if (!(control ? (control == CONTROL_OFF || thread_state_pass_over(state, probe)) &&
                        ring_is_open(writer)
                  : spans_try_begin(writer, probe, NULL, &span)))
        return false;
    state->calls[state->depth++] = (Call){function, stack_address, hook_return, span};
    return true;
}

void __cyg_profile_func_enter(void *function, void *call_site)
{
    (void)call_site;
    if (!hooks_are_on())
        return;
    uintptr_t hook_return = (uintptr_t)__builtin_return_address(0);
    RingWriter *writer = ring_writers;
    if (ring_try_enter(writer)) {
        bool is_pushed = try_push(writer, (uintptr_t)function, ring_stack_address(), hook_return);
        ring_leave(writer);
        if (likely(is_pushed))
            return;
    }
    enter_generally((uintptr_t)function, ring_stack_address(), hook_return);
}

/* The depth of the call that is returning, or 0 if it began before the hooks were on. A function
 * may jump to the hook after giving up its frame; it is then the outermost call below the present
 * address. Otherwise it is the innermost that is not below. */
static uint32_t returning_depth(const ThreadState *state, uintptr_t function,
                                uintptr_t stack_address, bool is_frame_gone)
{
    uint32_t depth = state->depth, found = 0;
    if (is_past_limit(state) && stack_address < state->calls[depth - 1].stack_address)
        return 0;
    for (; depth && state->calls[depth - 1].stack_address < stack_address; depth--) {
        if (state->calls[depth - 1].function == function)
            found = depth;
    }
    if (is_frame_gone)
        return found;
    while (depth && state->calls[depth - 1].function != function)
        depth--;
    return depth;
}

static __attribute__((noinline)) void exit_generally(uintptr_t function, uintptr_t stack_address,
                                                     bool is_frame_gone)
{
    RingWriter *writer = ring_enter();
    if (!writer)
        return;
    ThreadState *state = writer->extension;
    uint32_t depth = state ? returning_depth(state, function, stack_address, is_frame_gone) : 0;
    if (depth) {
        abandon_calls_above(writer, state, depth);
        sonde_span span = state->calls[--state->depth].span;
        if (span.private_token)
            spans_end(writer, RECORD_END, span);
    }
    ring_leave(writer);
}

static inline bool try_pop(RingWriter *writer, uintptr_t function, uintptr_t stack_address,
                           bool is_frame_gone)
{
    ThreadState *state = writer->extension;
    if (unlikely(!state || !state->depth) ||
        unlikely(returning_depth(state, function, stack_address, is_frame_gone) != state->depth))
        return false;
    sonde_span span = state->calls[state->depth - 1].span;
    if (span.private_token && !spans_try_end(writer, span))
        return false;
    state->depth--;
    return true;
}

void __cyg_profile_func_exit(void *function, void *call_site)
{
    if (!hooks_are_on())
        return;
    bool is_frame_gone = __builtin_return_address(0) == call_site;
    RingWriter *writer = ring_writers;
    if (ring_try_enter(writer)) {
        bool is_popped = try_pop(writer, (uintptr_t)function, ring_stack_address(), is_frame_gone);
        ring_leave(writer);
        if (likely(is_popped))
            return;
    }
    exit_generally((uintptr_t)function, ring_stack_address(), is_frame_gone);
}
