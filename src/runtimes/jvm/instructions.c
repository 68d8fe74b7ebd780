#include "runtimes/jvm/instructions.h"

#include "unwind/state.h"

#define SP ARCH_STACK_POINTER
#define LONGEST_INSTRUCTION_BYTES 15

/* More instructions than lie between an nmethod's entry and its frame, or its frame and its return.
 */
#define MAX_QUIET_STEPS 24

bool code_window_decode(CodeWindow *window, uint64_t address, Instruction *instruction)
{
    const Blob *blob = window->blob;
    if (address < blob->code || address >= blob->end)
        return false;
    uint64_t end = MIN(address + LONGEST_INSTRUCTION_BYTES, blob->end);
    if (address < window->address || end > window->address + window->size) {
        size_t size = MIN(sizeof window->bytes, blob->end - address);
        bool is_read = script_memory_read(window->hotspot->memory, address, window->bytes, size);
        window->address = address;
        window->size = is_read ? size : 0;
        if (!is_read)
            return false;
    }
    instruction_decode(cursor_over(window->bytes + (address - window->address), end - address),
                       instruction);
    return true;
}

bool code_follows_call(const Hotspot *hotspot, uint64_t address)
{
    uint64_t bytes = script_memory_word(hotspot->memory, address - sizeof bytes);
    size_t step = ARCH_HAS_LINK_REGISTER ? 4 : 1;
    for (size_t size = step; size < sizeof bytes; size += step) {
        Instruction call;
        instruction_decode(cursor_over((const uint8_t *)(&bytes + 1) - size, size), &call);
        if (call.size == size &&
            (call.control == CONTROL_CALL || call.control == CONTROL_INDIRECT_CALL))
            return true;
    }
    return false;
}

bool ahead_read(const Ahead *ahead, uint64_t address, uint64_t *word)
{
    for (size_t i = ahead->store_count; i--;) {
        if (ahead->stores[i].address == address) {
            *word = ahead->stores[i].value;
            return true;
        }
    }
    return stack_copy_read(ahead->copy, address, word);
}

/* Only what is reached from the stack pointer can be the frame's return address or link. */
static void apply_effect(Ahead *ahead, const Effect *effect)
{
    UnwindState *state = &ahead->state;
    uint64_t value;
    bool is_known = unwind_register(state, effect->base, &value);
    value += effect->offset;
    if (effect->kind == EFFECT_STORE) {
        if (effect->base == SP && ahead->store_count < G_N_ELEMENTS(ahead->stores)) {
            ahead->stores[ahead->store_count].address = value;
            ahead->stores[ahead->store_count++].value =
                state->known & UNWIND_BIT(effect->operand) ? state->registers[effect->operand] : 0;
        }
        return;
    }
    if (effect->kind == EFFECT_LOAD)
        is_known = is_known && ahead_read(ahead, value, &value);
    else if (effect->kind == EFFECT_REALIGN)
        value &= -16;
    else if (effect->kind != EFFECT_ADD)
        is_known = false;
    uint8_t target = effect->kind == EFFECT_MOVE_STACK ? SP : effect->operand;
    state->registers[target] = value;
    state->known &= ~UNWIND_BIT(target);
    state->known |= is_known ? UNWIND_BIT(target) : 0;
}

/* False if the run ends at this instruction. */
static bool pass(Ahead *ahead, const Blob *blob, const Instruction *instruction)
{
    UnwindState *state = &ahead->state;
    if (instruction->control <= CONTROL_BRANCH) {
        for (int i = 0; i < instruction->effect_count; i++)
            apply_effect(ahead, &instruction->effects[i]);
        state->known &= ~instruction->overwritten;
        state->pc += instruction->size;
        return state->known & UNWIND_BIT(SP);
    }
    if (instruction->control == CONTROL_JUMP) {
        state->pc += instruction->distance;
        if (state->pc >= blob->code && state->pc < blob->end)
            return true;
        ahead->end = AHEAD_LEAVES;
    } else if (instruction->control == CONTROL_INDIRECT_JUMP) {
        ahead->end = AHEAD_JUMPS;
    } else if (instruction->control == CONTROL_RETURN) {
        ahead->end = AHEAD_RETURNS;
    }
    return false;
}

void ahead_run(Ahead *ahead, CodeWindow *window, const UnwindState *state, const StackCopy *copy)
{
    ahead->end = AHEAD_STAYS;
    ahead->state = *state;
    ahead->highest_stack_pointer = state->registers[SP];
    ahead->copy = copy;
    ahead->store_count = 0;
    const uint64_t *stack_pointer = &ahead->state.registers[SP];
    int patience = blob_is_nmethod(window->blob) ? MAX_QUIET_STEPS : MAX_STEPS_AHEAD;
    for (int step = 0, moved_at = 0; step < MIN(moved_at + patience, MAX_STEPS_AHEAD); step++) {
        uint64_t before = *stack_pointer;
        Instruction instruction;
        if (!code_window_decode(window, ahead->state.pc, &instruction) ||
            !pass(ahead, window->blob, &instruction))
            return;
        moved_at = *stack_pointer == before ? moved_at : step;
        ahead->highest_stack_pointer = MAX(ahead->highest_stack_pointer, *stack_pointer);
    }
}
