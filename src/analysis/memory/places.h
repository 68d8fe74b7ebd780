/* Names the place that a stack allocates from, or launches a kernel from. */
#pragma once

#include "store/recording.h"

/* A new array of a few printable functions, innermost first. They are script functions if the stack
 * has any, and otherwise those above the allocator, the standard library and CUDA. */
GPtrArray *memory_place_functions(const Recording *recording, uint32_t stack_id);

bool stack_has_script_frames(const Recording *recording, const RecordedStack *stack);

/* "grow < load < main", as a new string. */
char *memory_place_text(const GPtrArray *functions);
