#include "runtimes/jvm/jvm.h"

#include "runtimes/jvm/steps.h"
#include "unwind/arch.h"

struct Jvm {
    Hotspot hotspot;
    Binary *names;
    CodeCache *code;
    uint64_t call_stub_return;
};

Jvm *jvm_new(ScriptMemory *memory, const uint64_t *addresses, Binary *names, JvmSymbolLimits limits,
             GError **error)
{
    g_autofree Jvm *jvm = g_new0(Jvm, 1);
    if (!hotspot_open(&jvm->hotspot, memory, addresses, error))
        return NULL;
    jvm->names = names;
    jvm->code = code_cache_new(&jvm->hotspot, names, limits);
    return g_steal_pointer(&jvm);
}

void jvm_free(Jvm *jvm)
{
    code_cache_free(jvm->code);
    g_free(jvm);
}

bool jvm_holds_code(const Jvm *jvm, uint64_t address)
{
    return code_cache_holds(jvm->code, address);
}

bool jvm_is_full(const Jvm *jvm)
{
    return code_cache_is_full(jvm->code);
}

/* To deoptimise a frame, the JVM changes the address at which it will go on. */
static bool restore_pc(JvmWalk *walk, const Blob *blob)
{
    UnwindState *state = &walk->state;
    if (state->is_interrupted ||
        (state->pc != blob->deoptimisers[0] && state->pc != blob->deoptimisers[1]))
        return true;
    return jvm_walk_read(walk, state->registers[ARCH_STACK_POINTER] + blob->original_pc_offset,
                         &state->pc) &&
           state->pc >= blob->code && state->pc < blob->end;
}

/* Sets *is_sure to whether the caller was found by a rule that holds without fail. */
static bool step(JvmWalk *walk, GArray *frames, bool *is_sure)
{
    const UnwindState *state = &walk->state;
    *is_sure = !state->is_interrupted && !state->is_guessed;
    if (*is_sure && state->pc == walk->call_stub_return)
        return jvm_step_call_stub(walk);
    const Blob *blob = code_cache_blob(walk->code, state->pc);
    if (!blob || !restore_pc(walk, blob))
        return false;
    if (blob->kind == BLOB_INTERPRETER) {
        Frame frame = {0};
        bool has_caller = jvm_step_interpreted(walk, blob, &frame);
        if (frame.binary)
            g_array_append_val(frames, frame);
        return has_caller;
    }
    const Site *site = code_cache_site(walk->code, blob, state->pc, !state->is_interrupted);
    if (!site)
        return false;
    g_array_append_vals(frames, site->frames, site->frame_count);
    *is_sure &= site->has_own_place || (blob->kind != BLOB_COMPILED && blob->frame_bytes);
    return jvm_step_generated(walk, blob, site);
}

/* A wrong step may find an old return address, and old frames beyond it. So if the walk breaks down
 * soon after a step that was not sure, what that step led to is given up. */
#define STEPS_FOR_CONFIDENCE 3

bool jvm_unwind(Jvm *jvm, int64_t time_ns, UnwindState *state, const StackCopy *copy,
                GArray *frames, StackEnd *end)
{
    if (!jvm->call_stub_return)
        jvm->call_stub_return = hotspot_read(&jvm->hotspot, 0, FIELD_CALL_STUB_RETURN);
    code_cache_begin(jvm->code, time_ns);
    JvmWalk walk = {&jvm->hotspot,         jvm->code, jvm->names,
                    jvm->call_stub_return, copy,      .state = *state};
    guint sure_count = 0;
    for (int steps = 0, doubted_until = 0; jvm_holds_code(jvm, walk.state.pc); steps++) {
        bool is_sure;
        walk.has_left_copy = false;
        bool has_caller = step(&walk, frames, &is_sure);
        if (steps >= doubted_until || walk.has_met_frozen_frames)
            sure_count = frames->len;
        if (!is_sure)
            doubted_until = steps + 1 + STEPS_FOR_CONFIDENCE;
        if (has_caller && steps < UNWIND_MAX_FRAMES && frames->len < UNWIND_MAX_FRAMES)
            continue;
        *end = walk.has_met_frozen_frames ? STACK_JAVA_FROZEN
               : has_caller               ? STACK_TOO_DEEP
               : walk.has_left_copy       ? STACK_COPY_ENDED
                                          : STACK_JAVA_FRAME;
        g_array_set_size(frames, sure_count);
        return false;
    }
    *state = walk.state;
    return true;
}
