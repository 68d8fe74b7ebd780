/* What is known of a function's frame before one of its instructions: which registers point into
 * it, and where the caller's values are. */
#pragma once

#include "unwind/instruction.h"
#include "unwind/rule.h"

/* 0 stands for an unknown value. The rest is private to layout.c. */
typedef int32_t LayoutValue;

/* It has no padding, so layouts compare as bytes. */
typedef struct {
    LayoutValue registers[ARCH_REGISTER_COUNT];
    LayoutValue slots[SAVED_COUNT]; /* the addresses at which the caller's values are saved */
    /* A realigned frame may keep the old stack pointer in memory: its address and its value. */
    LayoutValue link_slot;
    LayoutValue link;
} Layout;

Layout layout_at_entry(void);

/* Moves past an instruction. False if no function that started with this frame would run it. */
bool layout_apply(Layout *layout, const Instruction *instruction);

/* Moves past a call. False if that loses the return address. */
bool layout_apply_call(Layout *layout);

/* Keeps what is also true of `other`. False if the two cannot be the same frame. */
bool layout_merge(Layout *layout, const Layout *other);

/* Whether the frame is gone, so that a return through that link register would reach the caller. */
bool layout_can_return(const Layout *layout, uint8_t return_register);

/* Whether the ABI allows a call: the stack is aligned and the return address is safe. */
bool layout_can_call(const Layout *layout);

/* Whether the frame pointer points at the caller's, with the return address above it. */
bool layout_has_record(const Layout *layout);

/* RULE_NONE if too little is known. */
UnwindRule layout_rule(const Layout *layout);
