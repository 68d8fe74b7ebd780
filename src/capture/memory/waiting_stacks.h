/* Stacks that the kernel has unwound, until the allocations that they belong to are handled. Those
 * come apart, so that one whose stack is lost still counts. It belongs to the sequencer's thread.
 */
#pragma once

#include "capture/tasks.h"

typedef struct WaitingStacks WaitingStacks;

WaitingStacks *waiting_stacks_new(void);
void waiting_stacks_free(WaitingStacks *stacks);

/* Copies the stack. The one that has waited longest may have to make room. */
void waiting_stacks_add(WaitingStacks *stacks, int32_t pid, uint64_t number, const Stack *stack);

/* For the caller to free with stack_free(); NULL if there is none. */
Stack *waiting_stacks_take(WaitingStacks *stacks, int32_t pid, uint64_t number);
