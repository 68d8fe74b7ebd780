/* Tests a guess about the frame at one instruction, by following all the code that it leads to.
 *
 * A walk leaves a layout on each instruction that it reaches. The caller keeps those or takes them
 * back, and later walks must agree with what was kept. */
#pragma once

#include "unwind/gap.h"
#include "unwind/layout.h"

typedef struct Walker Walker;

/* What a walk met, as bits. */
enum {
    MET_CONTRADICTION = 1 << 0,
    MET_RETURN = 1 << 1,     /* a return or tail call with the frame gone, or code that was kept */
    MET_CALL = 1 << 2,       /* a call that the ABI allows */
    MET_ODD_CALL = 1 << 3,   /* a call that it does not */
    MET_RECORD = 1 << 4,     /* a frame record */
    MET_STACK_MOVE = 1 << 5, /* a write to the stack pointer */
    MET_TABLE = 1 << 6,      /* an indirect jump without a frame, before code that returns */
    MET_BARE_JUMP = 1 << 7,  /* a jump without a frame, to code that is not known */
};

/* Borrows the gap. All walks together take time in proportion to its size. */
Walker *walker_new(const Gap *gap);
void walker_free(Walker *walker);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Walker, walker_free)

/* Positions count from the start of the gap. */
unsigned walker_walk(Walker *walker, uint32_t position, const Layout *guess);
void walker_keep(Walker *walker);
void walker_take_back(Walker *walker);

/* The layout before the instruction that starts there, or NULL. It lasts until the next walk. */
const Layout *walker_layout(const Walker *walker, uint32_t position);

/* Of an instruction that has a layout. */
uint8_t walker_size(const Walker *walker, uint32_t position);
Control walker_control(const Walker *walker, uint32_t position);
