/* The encodings are in the Arm Architecture Reference Manual for A-profile, chapter C4. */
#include "unwind/instruction.h"

#include "unwind/arm64/registers.h"

/* Register 31 is the stack pointer or zero, depending on the instruction. */
#define SP ARCH_STACK_POINTER
#define ZERO 31
#define NOP 0xd503201f

/* x0 to x18, and x30 */
const uint32_t instruction_volatile_registers = 0x4007ffff;

static uint32_t field(uint32_t word, int low, int width)
{
    return word >> low & ((1u << width) - 1);
}

static int32_t signed_field(uint32_t word, int low, int width)
{
    return (int32_t)(word << (32 - low - width)) >> (32 - width);
}

static void overwrite(Instruction *instruction, uint32_t number, bool may_be_stack_pointer)
{
    if (number != ZERO || may_be_stack_pointer)
        instruction->overwritten |= 1u << number;
}

static void transfer(Instruction *instruction, Control control, int32_t words)
{
    instruction->control = control;
    instruction->distance = (int64_t)words * 4;
}

static void classify_control(Instruction *instruction, uint32_t word)
{
    if ((word & 0x7c000000) == 0x14000000) { /* b, bl */
        transfer(instruction, word >> 31 ? CONTROL_CALL : CONTROL_JUMP, signed_field(word, 0, 26));
    } else if (word >> 24 == 0x54 || (word & 0x7e000000) == 0x34000000) { /* b.cond, cbz, cbnz */
        transfer(instruction, CONTROL_BRANCH, signed_field(word, 5, 19));
    } else if ((word & 0x7e000000) == 0x36000000) { /* tbz, tbnz */
        transfer(instruction, CONTROL_BRANCH, signed_field(word, 5, 14));
    } else if (word >> 25 == 0x6b) { /* br, blr and ret, with or without authentication */
        static const Control controls[] = {CONTROL_INDIRECT_JUMP, CONTROL_INDIRECT_CALL,
                                           CONTROL_RETURN, CONTROL_INVALID};
        instruction->control = controls[field(word, 21, 2)];
        instruction->return_register = field(word, 11, 1) ? ARCH_LINK_REGISTER : field(word, 5, 5);
    } else if (word >> 21 == 0x6a1 || word >> 21 == 0x6a2) { /* brk, hlt */
        instruction->control = CONTROL_TRAP;
    } else if (word >> 21 == 0x6a9) { /* mrs */
        overwrite(instruction, field(word, 0, 5), false);
    } else if (word == NOP) {
        instruction->control = CONTROL_PADDING;
    }
}

static void classify_immediate(Instruction *instruction, uint32_t word)
{
    uint32_t destination = field(word, 0, 5), group = field(word, 23, 3);
    bool is_sum = group == 2, is_logical = group == 4;
    bool sets_flags = is_sum ? field(word, 29, 1) : field(word, 29, 2) == 3;
    if (is_sum && word >> 31 && !sets_flags) {
        int32_t amount = (int32_t)field(word, 10, 12) << 12 * field(word, 22, 1);
        instruction_add_effect(instruction, EFFECT_ADD, destination, field(word, 5, 5),
                               field(word, 30, 1) ? -amount : amount);
    } else if (word >> 21 == 0x694 && destination >= 12 && destination <= 16) {
        /* movz, into the registers through which gcc passes the size of a large frame */
        instruction_add_effect(instruction, EFFECT_SET, destination, 0, field(word, 5, 16));
    } else if (is_logical && !sets_flags && destination == SP) {
        instruction_add_effect(instruction, EFFECT_REALIGN, SP, SP, 0);
    } else {
        overwrite(instruction, destination, is_sum && !sets_flags);
    }
}

static void classify_register(Instruction *instruction, uint32_t word)
{
    uint32_t destination = field(word, 0, 5), source = field(word, 16, 5);
    bool is_move = (word & 0xffe0ffe0) == 0xaa0003e0;
    bool is_extended_sum = (word & 0x3fe00000) == 0x0b200000;
    bool is_conditional_compare = (word & 0x1fe00000) == 0x1a400000;
    if (is_move && source != ZERO && destination != ZERO)
        instruction_add_effect(instruction, EFFECT_ADD, destination, source, 0);
    else if ((word & 0xbfe0ffff) == 0x8b2063ff && source != ZERO) /* add or sub sp, sp, xN */
        instruction_add_effect(instruction, EFFECT_MOVE_STACK, source, SP,
                               field(word, 30, 1) ? -1 : 1);
    else if (!is_conditional_compare)
        overwrite(instruction, destination, is_extended_sum);
}

/* `bytes` is the size of a general register, or 0 for a vector register or a prefetch. */
static void access_memory(Instruction *instruction, bool is_load, int bytes, uint32_t operand,
                          uint32_t base, int32_t offset)
{
    if (bytes == 8 && operand != ZERO && !(is_load && operand == base))
        instruction_add_effect(instruction, is_load ? EFFECT_LOAD : EFFECT_STORE, operand, base,
                               offset);
    else if (bytes && is_load)
        overwrite(instruction, operand, false);
}

/* In both kinds of access, mode 1 moves the base afterwards, and mode 3 beforehand. */
static void classify_pair(Instruction *instruction, uint32_t word)
{
    bool is_vector = field(word, 26, 1), is_load = field(word, 22, 1);
    uint32_t base = field(word, 5, 5), mode = field(word, 23, 2);
    int bytes = 4 << (is_vector ? word >> 30 : word >> 31);
    int32_t offset = signed_field(word, 15, 7) * bytes;
    for (int i = 0; i < 2; i++) {
        access_memory(instruction, is_load, is_vector ? 0 : bytes, field(word, 10 * i, 5), base,
                      (mode == 1 ? 0 : offset) + i * bytes);
    }
    if (mode & 1)
        instruction_add_effect(instruction, EFFECT_ADD, base, base, offset);
}

static void classify_single(Instruction *instruction, uint32_t word)
{
    uint32_t operand = field(word, 0, 5), base = field(word, 5, 5), mode = field(word, 10, 2);
    bool is_load = field(word, 22, 2), is_prefetch = word >> 30 == 3 && field(word, 23, 1);
    int bytes = field(word, 26, 1) || is_prefetch ? 0 : 1 << (word >> 30);
    if (field(word, 24, 1)) {
        access_memory(instruction, is_load, bytes, operand, base, field(word, 10, 12) * bytes);
    } else if (!field(word, 21, 1)) {
        int32_t offset = signed_field(word, 12, 9);
        access_memory(instruction, is_load, bytes, operand, base, mode == 1 ? 0 : offset);
        if (mode & 1)
            instruction_add_effect(instruction, EFFECT_ADD, base, base, offset);
    } else if (bytes && (is_load || mode != 2)) { /* indexed by a register, or atomic */
        overwrite(instruction, operand, false);
    }
}

/* ld1 to ld4 and st1 to st4 that move their base, by a register or by the bytes transferred. */
static void classify_structures(Instruction *instruction, uint32_t word)
{
    static const uint8_t register_counts[16] = {4, 0, 4, 0, 3, 0, 3, 1, 2, 0, 2};
    uint32_t base = field(word, 5, 5);
    if (field(word, 24, 1) || field(word, 16, 5) != ZERO)
        overwrite(instruction, base, true);
    else
        instruction_add_effect(instruction, EFFECT_ADD, base, base,
                               register_counts[field(word, 12, 4)] * (8 << field(word, 30, 1)));
}

void instruction_decode(Cursor code, Instruction *instruction)
{
    *instruction = (Instruction){.size = 4};
    uint32_t word = cursor_u32(&code);
    if (word >> 16 == 0) /* udf, which is also what a linker fills with */
        instruction->control = CONTROL_TRAP;
    else if ((word & 0x1c000000) == 0x14000000)
        classify_control(instruction, word);
    else if ((word & 0x1c000000) == 0x10000000)
        classify_immediate(instruction, word);
    else if ((word & 0x0e000000) == 0x0a000000)
        classify_register(instruction, word);
    else if ((word & 0x3a000000) == 0x28000000)
        classify_pair(instruction, word);
    else if ((word & 0x3a000000) == 0x38000000)
        classify_single(instruction, word);
    else if ((word & 0xbe800000) == 0x0c800000)
        classify_structures(instruction, word);
    else if ((word & 0xffa0f800) == 0x04205000) /* addvl, addpl */
        overwrite(instruction, field(word, 0, 5), true);
}
