/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* A thread's user registers, from a program's context or from where the kernel saved them. */
#pragma once

#include "capture/bpf/kernel.bpf.h"
#include "unwind/state.h"

#define DEFAULT_KERNEL_STACK_BYTES 16384

#ifdef ARCH_X86_64

/* struct pt_regs, whose layout is part of the kernel's ABI. */
typedef struct {
    uint64_t r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di;
    uint64_t original_ax, ip, cs, flags, sp, ss;
} Registers;

#define USER_CS 0x33
#define USER32_CS 0x23
#define FRED_PADDING_BYTES 16 /* above the saved registers, with CONFIG_X86_FRED */

static __always_inline bool registers_are_user(const Registers *registers)
{
    return (uint16_t)registers->cs == USER_CS || (uint16_t)registers->cs == USER32_CS;
}

static __always_inline bool registers_are_32_bit(const Registers *registers)
{
    return (uint16_t)registers->cs == USER32_CS;
}

static __always_inline void registers_to_state(const Registers *from, UnwindState *state)
{
    uint64_t *to = state->registers;
    to[0] = from->ax, to[1] = from->dx, to[2] = from->cx, to[3] = from->bx;
    to[4] = from->si, to[5] = from->di, to[6] = from->bp, to[7] = from->sp;
    to[8] = from->r8, to[9] = from->r9, to[10] = from->r10, to[11] = from->r11;
    to[12] = from->r12, to[13] = from->r13, to[14] = from->r14, to[15] = from->r15;
    state->pc = from->ip;
}

static __always_inline uint64_t thread_pointer(struct task_struct *task)
{
    return BPF_CORE_READ(task, thread.fsbase);
}

#else

/* struct user_pt_regs, with which struct pt_regs begins. x[31] is the stack pointer. */
typedef struct {
    uint64_t x[32], pc, pstate;
} Registers;

#define PSR_MODE_MASK 0x0f
#define PSR_MODE32_BIT 0x10
#define FRED_PADDING_BYTES 0

static __always_inline bool registers_are_user(const Registers *registers)
{
    return (registers->pstate & PSR_MODE_MASK) == 0;
}

static __always_inline bool registers_are_32_bit(const Registers *registers)
{
    return registers->pstate & PSR_MODE32_BIT;
}

static __always_inline void registers_to_state(const Registers *from, UnwindState *state)
{
    __builtin_memcpy(state->registers, from->x, sizeof from->x);
    state->pc = from->pc;
}

static __always_inline uint64_t thread_pointer(struct task_struct *task)
{
    return BPF_CORE_READ(task, thread.uw.tp_value);
}

#endif

/* The verifier allows only single words at fixed offsets of a context. */
static __always_inline void registers_from_context(Registers *registers, const void *context)
{
#pragma unroll
    for (unsigned i = 0; i < sizeof *registers / 8; i++)
        ((uint64_t *)registers)[i] = ((const volatile uint64_t *)context)[i];
}

/* They lie at the top of the kernel stack. bpf_task_pt_regs() knows where, but needs 5.15 and the
 * kernel's own BTF. */
static __always_inline bool registers_from_task(Registers *registers, struct task_struct *task)
{
    uint64_t stack_bytes = 0;
    if (bpf_core_field_exists(task->stack_vm_area))
        stack_bytes = (uint64_t)BPF_CORE_READ(task, stack_vm_area, nr_pages) * settings.page_bytes;
    const char *top =
        (char *)BPF_CORE_READ(task, stack) + (stack_bytes ?: DEFAULT_KERNEL_STACK_BYTES);
    const char *saved = top - bpf_core_type_size(struct pt_regs);

    if (bpf_probe_read_kernel(registers, sizeof *registers, saved) == 0 &&
        registers_are_user(registers))
        return true;
    return FRED_PADDING_BYTES &&
           bpf_probe_read_kernel(registers, sizeof *registers, saved - FRED_PADDING_BYTES) == 0 &&
           registers_are_user(registers);
}
