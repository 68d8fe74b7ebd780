/* Places the frames of a runtime that keeps nothing on the native stack to anchor them by. They are
 * matched, in order, with the native frames of its interpreter's loop. */
#pragma once

#include "runtimes/runtime.h"

typedef struct SCRIPT_OVERLAY {
    uint64_t start;
    uint64_t end;
} CodeRange;

/* In link-time addresses. */
typedef struct SCRIPT_OVERLAY {
    CodeRange hot;
    CodeRange cold; /* empty unless the compiler split the function */
} Loop;

/* In a worker. */
Loop loop_at(const Inspected *binary, CodeRange function);

/* The first native frame from `first` on that is of the loop, or native_count. */
uint32_t loop_find_call(const Loop *loop, uint64_t load_bias, const ScriptStacks *stacks,
                        uint32_t first);

/* As Runtime.place. SCRIPT_FRAME_ENTERS_LOOP ends the frames of one call of the loop. An anchor
 * ends those of a coroutine, and lies in the outermost native frame that belongs to it. */
void loop_place_frames(const Loop *loop, uint64_t load_bias, const ScriptStacks *stacks,
                       uint32_t *hosts);
