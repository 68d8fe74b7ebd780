/* A stretch of code that has no CFI, with what is known of the code around it. */
#pragma once

#include "elf/frame_index.h"
#include "unwind/instruction.h"

typedef struct {
    ImageRange code;
    const ImageRange *text; /* the section that it is in */
    const FrameIndex *frames;
    const GArray *stubs; /* ImageRange: the PLT sections */
} Gap;

static inline void gap_decode(const Gap *gap, uint32_t position, Instruction *instruction)
{
    Cursor code = gap->code.bytes;
    cursor_seek(&code, position);
    instruction_decode(code, instruction);
}

/* The first position from there on that is not padding, or the gap's size. */
uint32_t gap_skip_padding(const Gap *gap, uint32_t position);

/* Whether a jump without a frame, to an address outside the gap, is sure to be a tail call. */
bool gap_is_tail_call(const Gap *gap, uint64_t address);

/* Whether the address starts a subroutine of assembly code: one with neither CFI nor a prologue. */
bool gap_is_subroutine(const Gap *gap, uint64_t address);
