#include "runtimes/jvm/steps.h"

#include "runtimes/jvm/conventions.h"
#include "runtimes/jvm/instructions.h"
#include "unwind/machine.h"
#include "unwind/state.h"

#define SP ARCH_STACK_POINTER
#define FP ARCH_FRAME_POINTER
#define RECORD_BYTES 16 /* a saved frame pointer and a return address */
#define MAX_FRAME_BYTES (1 << 20)

bool jvm_walk_read(JvmWalk *walk, uint64_t address, uint64_t *word)
{
    if (stack_copy_read(walk->copy, address, word))
        return true;
    walk->has_left_copy |= address - (walk->copy->address + walk->copy->size) < MAX_FRAME_BYTES;
    return false;
}

/* The interpreter pushes its return addresses itself, and its frames have a check of their own. */
static bool may_have_called(JvmWalk *walk, uint64_t pc, bool callee_is_java)
{
    if (!code_cache_holds(walk->code, pc))
        return walk->state.pc == walk->call_stub_return ||
               (!callee_is_java && code_follows_call(walk->hotspot, pc));
    const Blob *blob = code_cache_blob(walk->code, pc);
    if (!blob)
        return false;
    walk->has_met_frozen_frames |= callee_is_java && blob->kind == BLOB_CONTINUATION;
    if (blob->kind == BLOB_INTERPRETER || pc == walk->call_stub_return ||
        pc == blob->deoptimisers[0] || pc == blob->deoptimisers[1])
        return true;
    const Site *site = code_cache_site(walk->code, blob, pc, true);
    bool calls_java = blob->kind == BLOB_UPCALL || blob->kind == BLOB_NATIVE_WRAPPER;
    return site && (site->has_own_place || (site->follows_call && (calls_java || !callee_is_java)));
}

bool jvm_walk_enter(JvmWalk *walk, uint64_t pc, uint64_t stack_pointer, uint64_t frame_pointer,
                    bool callee_is_java)
{
    UnwindState *state = &walk->state;
    pc &= machine_address_mask();
    bool rises = !(state->known & UNWIND_BIT(SP)) ||
                 stack_pointer - state->registers[SP] - !state->is_interrupted < MAX_FRAME_BYTES;
    if (!rises || !may_have_called(walk, pc, callee_is_java))
        return false;
    state->pc = pc;
    state->registers[SP] = stack_pointer;
    state->registers[FP] = frame_pointer;
    state->known = UNWIND_BIT(SP) | UNWIND_BIT(FP);
    state->is_interrupted = state->is_guessed = false;
    walk->callee_is_java = callee_is_java;
    return true;
}

/* Every frame ends with a record, just below its caller's stack pointer. */
static bool leave_whole_frame(JvmWalk *walk, const Ahead *ahead, uint64_t top, bool is_java)
{
    uint64_t record[2];
    for (size_t i = 0; i < G_N_ELEMENTS(record); i++) {
        uint64_t address = top - RECORD_BYTES + i * sizeof *record;
        if (!(ahead && ahead_read(ahead, address, &record[i])) &&
            !jvm_walk_read(walk, address, &record[i]))
            return false;
    }
    return jvm_walk_enter(walk, record[1], top, record[0], is_java);
}

static bool leave_by_frame_pointer(JvmWalk *walk)
{
    uint64_t record, link, pc;
    if (!unwind_register(&walk->state, FP, &record) || !jvm_walk_read(walk, record, &link))
        return false;
    /* The stub for an nmethod's entry barrier keeps a word between the two. */
    for (uint64_t top = record + RECORD_BYTES; top <= record + RECORD_BYTES + sizeof pc;
         top += sizeof pc) {
        if (jvm_walk_read(walk, top - sizeof pc, &pc) && jvm_walk_enter(walk, pc, top, link, false))
            return true;
    }
    return false;
}

/* An adapter moves the stack pointer, and passes the caller's in a register. */
static bool leave_no_frame(JvmWalk *walk, const Blob *blob, const Ahead *ahead)
{
    const UnwindState *state = &ahead->state;
    uint64_t pc, top = state->registers[SP] + (ARCH_HAS_LINK_REGISTER ? 0 : sizeof pc);
    if (!(ARCH_HAS_LINK_REGISTER ? unwind_register(state, ARCH_LINK_REGISTER, &pc)
                                 : ahead_read(ahead, state->registers[SP], &pc)))
        return false;
    if (blob->kind == BLOB_ADAPTER && ahead->end == AHEAD_JUMPS &&
        !unwind_register(state, REGISTER_SENDER_STACK(walk->hotspot->version), &top))
        return false;
    return jvm_walk_enter(walk, pc, top, state->known & UNWIND_BIT(FP) ? state->registers[FP] : 0,
                          blob_is_nmethod(blob));
}

/* Of stubs whose frames have no fixed size, some have a record and some no frame at all. */
static bool leave_stub(JvmWalk *walk, const Blob *blob)
{
    const UnwindState *state = &walk->state;
    Ahead here = {.end = AHEAD_STAYS, .state = *state, .copy = walk->copy};
    bool may_have_none = state->is_interrupted && state->registers[FP] != state->registers[SP];
    return (may_have_none && leave_no_frame(walk, blob, &here)) || leave_by_frame_pointer(walk);
}

/* Away from a safepoint the frame may be half made, half gone, or have more pushed on it. */
static bool leave_any_instruction(JvmWalk *walk, const Blob *blob)
{
    Ahead ahead;
    ahead_run(&ahead, &(CodeWindow){.hotspot = walk->hotspot, .blob = blob}, &walk->state,
              walk->copy);
    bool is_nmethod = blob_is_nmethod(blob);
    bool may_switch = is_nmethod && blob->frame_bytes && !blob_is_in_stubs(blob, walk->state.pc);
    bool is_gone = ahead.end != AHEAD_STAYS && !(ahead.end == AHEAD_JUMPS && may_switch);
    if (is_gone && leave_no_frame(walk, blob, &ahead))
        return true;
    if (!blob->frame_bytes)
        return leave_stub(walk, blob);
    uint64_t bottom = walk->state.pc < blob->prologue_end ? ahead.state.registers[SP]
                                                          : ahead.highest_stack_pointer;
    return !is_gone && leave_whole_frame(walk, &ahead, bottom + blob->frame_bytes, is_nmethod);
}

bool jvm_step_generated(JvmWalk *walk, const Blob *blob, const Site *site)
{
    const UnwindState *state = &walk->state;
    if (!(state->known & UNWIND_BIT(SP)))
        return !blob_is_nmethod(blob) && leave_by_frame_pointer(walk);
    if (state->is_interrupted || (blob->kind == BLOB_COMPILED && !site->has_own_place))
        return leave_any_instruction(walk, blob);
    if (blob->frame_bytes && blob->kind != BLOB_UPCALL &&
        leave_whole_frame(walk, NULL, state->registers[SP] + blob->frame_bytes,
                          blob_is_nmethod(blob)))
        return true;
    return !blob_is_nmethod(blob) && leave_by_frame_pointer(walk);
}

bool jvm_step_call_stub(JvmWalk *walk)
{
    return leave_whole_frame(walk, NULL, walk->state.registers[FP] + RECORD_BYTES, false);
}
