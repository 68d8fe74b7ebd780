/* Follows every way in which compilers and assembly macros write the stack pointer. Of the writes
 * to other registers it sees the common ones, which is enough: a function must save a register
 * that it overwrites, and must keep the one from which it will restore the stack pointer. */
#include "unwind/instruction.h"

#include "unwind/x86_64/encoding.h"
#include "unwind/x86_64/registers.h"

#define SP ARCH_STACK_POINTER

/* rax, rdx, rcx, rsi, rdi, and r8 to r11 */
const uint32_t instruction_volatile_registers = 0x0f37;

static const uint8_t dwarf_numbers[] = {0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15};

static void overwrite(Instruction *instruction, uint8_t number)
{
    instruction->overwritten |= 1u << dwarf_numbers[number];
}

/* Without a REX prefix, byte registers 4 to 7 are the second bytes of registers 0 to 3. */
static void overwrite_sized(Instruction *instruction, const Encoding *encoding, uint8_t number)
{
    bool is_byte = !(encoding->opcode & 1);
    overwrite(instruction, is_byte && !encoding->rex ? number & 3 : number);
}

static void overwrite_rm(Instruction *instruction, const Encoding *encoding)
{
    if (!encoding->has_memory)
        overwrite_sized(instruction, encoding, encoding->rm);
}

static void move_stack(Instruction *instruction, int32_t bytes)
{
    instruction_add_effect(instruction, EFFECT_ADD, SP, SP, bytes);
}

static void pop(Instruction *instruction, uint8_t operand)
{
    instruction_add_effect(instruction, EFFECT_LOAD, operand, SP, 0);
    move_stack(instruction, 8);
}

static void transfer(Instruction *instruction, Control control, const Encoding *encoding)
{
    instruction->control = control;
    instruction->distance = instruction->size + encoding->immediate;
}

enum {
    OPERATION_ADD = 0,
    OPERATION_AND = 4,
    OPERATION_SUB = 5,
    OPERATION_CMP = 7
};

static void classify_arithmetic(Instruction *instruction, const Encoding *encoding)
{
    bool has_immediate = encoding->opcode >= 0x80;
    int operation = has_immediate ? encoding->reg & 7 : encoding->opcode >> 3;
    bool writes_rm = has_immediate || !(encoding->opcode & 2);
    if (operation == OPERATION_CMP || (writes_rm && encoding->has_memory))
        return;
    uint8_t number = writes_rm ? encoding->rm : encoding->reg, operand = dwarf_numbers[number];

    bool is_sum = operation == OPERATION_ADD || operation == OPERATION_SUB;
    if (encoding->is_wide && has_immediate && is_sum) {
        int64_t amount = operation == OPERATION_ADD ? encoding->immediate : -encoding->immediate;
        instruction_add_effect(instruction, EFFECT_ADD, operand, operand, (int32_t)amount);
    } else if (encoding->is_wide && operand == SP && operation == OPERATION_AND) {
        instruction_add_effect(instruction, EFFECT_REALIGN, SP, SP, 0);
    } else {
        overwrite_sized(instruction, encoding, number);
    }
}

/* MOV in either direction, and LEA. */
static void classify_move(Instruction *instruction, const Encoding *encoding)
{
    uint8_t reg = dwarf_numbers[encoding->reg], rm = dwarf_numbers[encoding->rm];
    bool writes_rm = encoding->opcode < 0x8a;
    bool is_whole = encoding->is_wide && encoding->opcode & 1;
    if (is_whole && !encoding->has_memory) {
        instruction_add_effect(instruction, EFFECT_ADD, writes_rm ? rm : reg, writes_rm ? reg : rm,
                               0);
    } else if (is_whole && encoding->base != ENCODING_NO_BASE) {
        EffectKind kind = encoding->opcode == 0x8d ? EFFECT_ADD : EFFECT_LOAD;
        instruction_add_effect(instruction, writes_rm ? EFFECT_STORE : kind, reg,
                               dwarf_numbers[encoding->base], encoding->displacement);
    } else if (writes_rm) {
        overwrite_rm(instruction, encoding);
    } else {
        overwrite_sized(instruction, encoding, encoding->reg);
    }
}

/* Opcodes FE and FF. */
static void classify_indirect(Instruction *instruction, const Encoding *encoding)
{
    int operation = encoding->reg & 7;
    if (operation < 2)
        overwrite_rm(instruction, encoding);
    else if (operation == 2)
        instruction->control = CONTROL_INDIRECT_CALL;
    else if (operation == 4)
        instruction->control = encoding->is_pc_relative ? CONTROL_RETURN : CONTROL_INDIRECT_JUMP;
    else if (operation == 6)
        move_stack(instruction, -8);
    else
        instruction->control = CONTROL_INVALID;
}

static bool classify_stack_or_control(Instruction *instruction, const Encoding *encoding)
{
    uint8_t named = dwarf_numbers[(encoding->opcode & 7) | (encoding->rex & 1) << 3];
    switch (encoding->opcode) {
    case 0x50 ... 0x57:
        move_stack(instruction, -8);
        instruction_add_effect(instruction, EFFECT_STORE, named, SP, 0);
        return true;
    case 0x58 ... 0x5f:
        pop(instruction, named);
        return true;
    case 0x68: /* push immediate, pushf */
    case 0x6a:
    case 0x9c:
        move_stack(instruction, -8);
        return true;
    case 0x8f: /* pop to memory, popf */
    case 0x9d:
        move_stack(instruction, 8);
        return true;
    case 0xc9: /* leave */
        instruction_add_effect(instruction, EFFECT_ADD, SP, ARCH_FRAME_POINTER, 0);
        pop(instruction, ARCH_FRAME_POINTER);
        return true;
    case 0x70 ... 0x7f:
    case 0xe0 ... 0xe3:
        transfer(instruction, CONTROL_BRANCH, encoding);
        return true;
    case 0xe8:
        transfer(instruction, CONTROL_CALL, encoding);
        return true;
    case 0xe9:
    case 0xeb:
        transfer(instruction, CONTROL_JUMP, encoding);
        return true;
    case 0xc3:
        instruction->control = CONTROL_RETURN;
        return true;
    case 0xcc: /* int3, hlt */
    case 0xf4:
        instruction->control = CONTROL_TRAP;
        return true;
    case 0xc2: /* enter, and returns that no function of the ABI uses */
    case 0xc8:
    case 0xca:
    case 0xcb:
    case 0xcf:
        instruction->control = CONTROL_INVALID;
        return true;
    default:
        return false;
    }
}

static void classify_one_byte(Instruction *instruction, const Encoding *encoding)
{
    uint8_t opcode = encoding->opcode;
    switch (opcode) {
    case 0x00 ... 0x3f:
    case 0x80 ... 0x83:
        if ((opcode & 7) < 4)
            classify_arithmetic(instruction, encoding);
        break;
    case 0x88 ... 0x8b:
    case 0x8d:
        classify_move(instruction, encoding);
        break;
    case 0x87: /* xchg */
        overwrite_rm(instruction, encoding);
        overwrite(instruction, encoding->reg);
        break;
    case 0x63: /* movsxd, imul */
    case 0x69:
    case 0x6b:
        overwrite(instruction, encoding->reg);
        break;
    case 0x90:
        instruction->control = encoding->rex & 1 ? CONTROL_NEXT : CONTROL_PADDING;
        break;
    case 0xb8 ... 0xbf: /* mov immediate */
        overwrite(instruction, (opcode & 7) | (encoding->rex & 1) << 3);
        break;
    case 0xc1: /* shifts, mov immediate */
    case 0xc7:
    case 0xd1:
    case 0xd3:
        overwrite_rm(instruction, encoding);
        break;
    case 0xfe:
    case 0xff:
        classify_indirect(instruction, encoding);
        break;
    default:
        break;
    }
}

static void classify_two_byte(Instruction *instruction, const Encoding *encoding)
{
    switch (encoding->opcode) {
    case 0x0b: /* ud2, ud1 */
    case 0xb9:
        instruction->control = CONTROL_TRAP;
        break;
    case 0x1f:
        instruction->control = CONTROL_PADDING;
        break;
    case 0x80 ... 0x8f:
        transfer(instruction, CONTROL_BRANCH, encoding);
        break;
    case 0x40 ... 0x4f: /* cmov, imul, movzx, popcnt, bsf, bsr, movsx */
    case 0xaf:
    case 0xb6 ... 0xb8:
    case 0xbc ... 0xbf:
        overwrite(instruction, encoding->reg);
        break;
    default:
        break;
    }
}

void instruction_decode(Cursor code, Instruction *instruction)
{
    size_t start = code.position;
    Encoding encoding;
    if (!encoding_read(&code, &encoding)) {
        *instruction = (Instruction){.size = 1, .control = CONTROL_INVALID};
        return;
    }
    *instruction = (Instruction){.size = code.position - start};
    if (encoding.is_vector)
        return;
    if (encoding.map == 1)
        classify_two_byte(instruction, &encoding);
    else if (encoding.map == 0 && !classify_stack_or_control(instruction, &encoding))
        classify_one_byte(instruction, &encoding);
}
