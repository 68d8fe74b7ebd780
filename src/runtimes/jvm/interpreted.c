/* The interpreter's frames, which are found from the frame pointer. */
#include "runtimes/jvm/conventions.h"
#include "runtimes/jvm/instructions.h"
#include "runtimes/jvm/steps.h"
#include "unwind/state.h"

#define SP ARCH_STACK_POINTER
#define FP ARCH_FRAME_POINTER
#define WORD_BYTES 8
#define MAX_ENTRY_INSTRUCTIONS 64
#define MAX_FRAME_WORDS 4096

static uint64_t slot_address(const JvmWalk *walk, int slot)
{
    return walk->state.registers[FP] + (int64_t)slot * WORD_BYTES;
}

/* While a frame is being made, what has yet to be pushed is still in its register. */
static bool read_slot(JvmWalk *walk, int slot, unsigned number, uint64_t *value)
{
    const UnwindState *state = &walk->state;
    return state->is_interrupted && slot_address(walk, slot) < state->registers[SP]
               ? unwind_register(state, number, value)
               : jvm_walk_read(walk, slot_address(walk, slot), value);
}

/* True at a method's entry, up to the instruction that gives it a frame pointer of its own. */
static bool is_before_frame(const JvmWalk *walk, const Blob *blob)
{
    CodeWindow window = {.hotspot = walk->hotspot, .blob = blob};
    uint64_t address = walk->state.pc;
    Instruction next;
    for (int i = 0; i < MAX_ENTRY_INSTRUCTIONS && code_window_decode(&window, address, &next) &&
                    next.control <= CONTROL_JUMP;
         i++, address += next.size) {
        const Effect *effect = &next.effects[0];
        if (next.effect_count && effect->kind == EFFECT_ADD && effect->operand == FP &&
            effect->base == SP)
            return true;
    }
    return false;
}

/* The return address is on top, in a register, or under the frame pointer that was just pushed. */
static bool leave_before_frame(JvmWalk *walk, Frame *frame)
{
    const UnwindState *state = &walk->state;
    uint64_t address, top, pc;
    if (!unwind_register(state, REGISTER_METHOD, &address) ||
        !unwind_register(state, REGISTER_SENDER_STACK(walk->hotspot->version), &top))
        return false;
    const KnownMethod *method = code_cache_method(walk->code, address);
    if (!method)
        return false;
    *frame = jvm_method_frame(method->names, walk->names, 0);
    return (!ARCH_HAS_LINK_REGISTER && jvm_walk_read(walk, state->registers[SP], &pc) &&
            jvm_walk_enter(walk, pc, top, state->registers[FP], true)) ||
           (unwind_register(state, REGISTER_RETURN, &pc) &&
            jvm_walk_enter(walk, pc, top, state->registers[FP], true));
}

/* Just after a method has left its frame, the frame pointer is of the nearest interpreted caller.
 * If compiled frames lie between, so do their return addresses. */
static bool is_top_frame(JvmWalk *walk)
{
    const UnwindState *state = &walk->state;
    uint64_t word, end = slot_address(walk, SLOT_LAST_STACK);
    if (!(state->known & UNWIND_BIT(SP)) || end < state->registers[SP] ||
        (jvm_walk_read(walk, end, &word) && !word))
        return true;
    if (end - state->registers[SP] > MAX_FRAME_WORDS * WORD_BYTES)
        return false;
    for (uint64_t address = state->registers[SP] + WORD_BYTES; address < end;
         address += WORD_BYTES) {
        if (!jvm_walk_read(walk, address, &word) || code_cache_holds(walk->code, word))
            return false;
    }
    return true;
}

static int32_t bytecode_index(const KnownMethod *method, uint64_t pointer)
{
    uint64_t index = pointer - method->bytecodes;
    return index < method->bytecode_count ? (int32_t)index : -1;
}

/* A frame that calls has saved its place, which must then lie in the method that it names. */
static bool name_frame(JvmWalk *walk, Frame *frame)
{
    uint64_t address, pointer = 0;
    const KnownMethod *method = read_slot(walk, SLOT_METHOD, REGISTER_METHOD, &address)
                                    ? code_cache_method(walk->code, address)
                                    : NULL;
    if (!method)
        return false;
    if (walk->state.is_interrupted)
        unwind_register(&walk->state, REGISTER_BYTECODE, &pointer);
    else if (method->bytecode_count &&
             (!jvm_walk_read(walk, slot_address(walk, SLOT_BYTECODE), &pointer) ||
              bytecode_index(method, pointer) < 0))
        return false;
    *frame = jvm_method_frame(method->names, walk->names, bytecode_index(method, pointer));
    return true;
}

bool jvm_step_interpreted(JvmWalk *walk, const Blob *blob, Frame *frame)
{
    if (!(walk->state.known & UNWIND_BIT(FP)))
        return false;
    if (walk->state.is_interrupted && is_before_frame(walk, blob))
        return leave_before_frame(walk, frame);
    uint64_t pc, top, link;
    return (walk->callee_is_java || is_top_frame(walk)) && name_frame(walk, frame) &&
           jvm_walk_read(walk, slot_address(walk, SLOT_RETURN), &pc) &&
           jvm_walk_read(walk, slot_address(walk, SLOT_LINK), &link) &&
           read_slot(walk, SLOT_SENDER_STACK, REGISTER_SENDER_STACK(walk->hotspot->version),
                     &top) &&
           jvm_walk_enter(walk, pc, top, link, true);
}
