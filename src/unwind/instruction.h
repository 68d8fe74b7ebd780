/* What the flow analysis needs to know of a machine instruction. x86_64/ and arm64/ each provide
 * the decoder. Registers go by their DWARF numbers. */
#pragma once

#include "base/cursor.h"

/* Up to CONTROL_BRANCH, the next instruction is sure to belong to the same function. */
typedef enum {
    CONTROL_NEXT,
    CONTROL_PADDING, /* does nothing, and is what fills the space between functions */
    CONTROL_BRANCH,  /* to the target or to the next instruction */
    CONTROL_JUMP,
    CONTROL_INDIRECT_JUMP,
    CONTROL_CALL,
    CONTROL_INDIRECT_CALL,
    CONTROL_RETURN, /* or a jump that can only be a tail call */
    CONTROL_TRAP,
    CONTROL_INVALID,
} Control;

typedef enum {
    EFFECT_ADD,        /* operand = base + offset */
    EFFECT_SET,        /* operand = offset */
    EFFECT_MOVE_STACK, /* stack pointer += operand * offset */
    EFFECT_LOAD,       /* operand = *(base + offset) */
    EFFECT_STORE,      /* *(base + offset) = operand */
    EFFECT_REALIGN, /* the stack pointer moves by an amount that only the running program knows */
} EffectKind;

typedef struct {
    uint8_t kind;
    uint8_t operand;
    uint8_t base;
    int32_t offset;
} Effect;

typedef struct {
    uint8_t size;
    uint8_t control;
    uint8_t return_register; /* where a return finds its address, given a link register */
    uint8_t effect_count;
    uint32_t overwritten; /* a bit for each register that then gets some other value */
    int64_t distance;     /* of the target, from this instruction's first byte */
    Effect effects[3];    /* in order */
} Instruction;

/* The registers that a call may overwrite. */
extern const uint32_t instruction_volatile_registers;

/* Decodes the instruction at the cursor. Even an invalid one has a size. */
void instruction_decode(Cursor code, Instruction *instruction);

static inline void instruction_add_effect(Instruction *instruction, EffectKind kind,
                                          uint8_t operand, uint8_t base, int32_t offset)
{
    instruction->effects[instruction->effect_count++] = (Effect){kind, operand, base, offset};
}
