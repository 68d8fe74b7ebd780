/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* Says where a thread really is while the kernel takes it through a uprobe. */
#pragma once

#include "capture/bpf/registers.bpf.h"

#define BREAKPOINT_BITS 11
#define MAX_INSTRUCTION_BYTES 16

/* The addresses of recent hits. */
volatile uint64_t breakpoints[1 << BREAKPOINT_BITS];

static __always_inline volatile uint64_t *breakpoint_slot(uint64_t address)
{
    return &breakpoints[address * 0x9e3779b97f4a7c15 >> (64 - BREAKPOINT_BITS)];
}

static __always_inline void step_out_of_breakpoint(UnwindState *state)
{
    struct task_struct *task = (void *)bpf_get_current_task();
    if (!bpf_core_field_exists(task->utask))
        return;
    struct uprobe_task *probing = BPF_CORE_READ(task, utask);
    if (!probing)
        return;
    /* The probed instruction runs as a copy, in the page that /proc calls [uprobes]. */
    uint64_t into_copy = state->pc - BPF_CORE_READ(probing, xol_vaddr);
    if (into_copy < MAX_INSTRUCTION_BYTES) {
        state->pc = BPF_CORE_READ(probing, vaddr) + into_copy;
        return;
    }
#ifdef ARCH_X86_64
    /* A trap leaves the address of the byte after it. Entries and exits have the stack pointer at
     * 8 past a multiple of 16, which tells this from a one-byte push that has been carried out. */
    if (state->registers[ARCH_STACK_POINTER] % 16 == 8 &&
        *breakpoint_slot(state->pc - 1) == state->pc - 1)
        state->pc--;
#endif
}
