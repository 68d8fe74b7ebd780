/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* Unwinds the current thread in the kernel, for a program of any type. */
#pragma once

#include "capture/bpf/breakpoints.bpf.h"
#include "capture/bpf/hand_over.bpf.h"
#include "capture/bpf/scripts.bpf.h"
#include "capture/bpf/tables.bpf.h"
#include "capture/bpf/target.bpf.h"

/* A frame's saved registers are not read in order of address. */
#define WINDOW_LOOK_BEHIND_BYTES 64
#define FRAMES_PER_ROUND 32

/* A read of user memory costs about the same for 2 KB as for one word. A window ends with its page,
 * since a fault on the next would cost several reads. */
__noinline int fill_window(uint32_t slot, uint64_t address)
{
    Scratch *scratch = scratch_in(slot);
    if (!scratch)
        return false;
    uint64_t in_page = address % BPF_PIECE_BYTES;
    uint64_t behind = in_page < WINDOW_LOOK_BEHIND_BYTES ? in_page : WINDOW_LOOK_BEHIND_BYTES;
    uint64_t size = BPF_PIECE_BYTES - (in_page - behind);
    opaque(size);
    if (size > WINDOW_BYTES)
        size = WINDOW_BYTES;
    bool is_read =
        bpf_probe_read_user(scratch->window, size, (const void *)(address - behind)) == 0;
    scratch->window_address = address - behind;
    scratch->window_bytes = is_read ? size : 0;
    return is_read;
}

typedef struct {
    Scratch *scratch;
    uint32_t slot;
} UnwindMemory;

static __always_inline bool unwind_read(UnwindMemory *memory, uint64_t address, uint64_t *word)
{
    const Scratch *scratch = memory->scratch;
    if (address % 8 != 0 || (address - scratch->window_address >= scratch->window_bytes &&
                             !fill_window(memory->slot, address)))
        return false;
    *word = scratch->window[(address - scratch->window_address) / 8 % (WINDOW_BYTES / 8)];
    return true;
}

#include "unwind/step.h"

__noinline int select_mapping(uint32_t slot, uint64_t address)
{
    Scratch *scratch = scratch_in(slot);
    return scratch &&
           find_mapping(scratch->record.pid, scratch->record.identity, address, &scratch->mapping);
}

/* Records the current frame and steps to its caller. Returns as unwind_step() does, or
 * BPF_STACK_UNFINISHED with the state unchanged. */
__noinline int unwind_frame(uint32_t slot)
{
    Scratch *scratch = scratch_in(slot);
    if (!scratch)
        return STACK_UNREADABLE;
    UnwindState *state = &scratch->current.state;
    const BpfMapping *mapping = &scratch->mapping;
    uint64_t address = unwind_address(state);
    if (address - mapping->start >= mapping->end - mapping->start) {
        /* A false frame pointer mostly leads to what cannot be code; the host need not look. */
        if (state->is_guessed && (address < 65536 || address >> 56))
            return unwind_end_outside_code(state);
        if (!select_mapping(slot, address))
            return BPF_STACK_UNFINISHED;
    }

    uint64_t offset = address - mapping->bias;
    /* Threads leave their CPUs at a few system calls. */
    bool may_recur = !state->is_interrupted || slot == BPF_SLOT_SWITCH;
    const UnwindRule *rule = find_rule(mapping->binary_id, offset, may_recur);
    if (!rule)
        return BPF_STACK_UNFINISHED;
    if (scratch->seeks_walk_start && rule->kind == RULE_FRAME_POINTER) {
        scratch->walk_start = *state;
        scratch->seeks_walk_start = false;
    }

    uint64_t position = scratch->word_count;
    if (position > sizeof scratch->words / 8 - BPF_FRAME_WORDS)
        return STACK_TOO_DEEP;
    *(BpfFrame *)&scratch->words[position] =
        (BpfFrame){address, mapping->binary_id, offset, state->registers[ARCH_STACK_POINTER]};
    scratch->word_count = position + BPF_FRAME_WORDS;
    return unwind_step(state, rule, &(UnwindMemory){scratch, slot}, settings.address_mask);
}

__noinline int unwind_round(uint32_t slot)
{
    int result = UNWIND_CONTINUE;
#pragma nounroll
    for (int i = 0; i < FRAMES_PER_ROUND && result == UNWIND_CONTINUE; i++)
        result = unwind_frame(slot);
    return result;
}

static __always_inline void stack_begin_as(Scratch *scratch, BpfSlot slot, uint32_t pid,
                                           uint32_t tid, uint64_t identity)
{
    scratch->record = (BpfStackRecord){
        .header = {BPF_RECORD_STACK, slot, bpf_get_smp_processor_id(), bpf_ktime_get_ns()},
        .pid = pid,
        .tid = tid,
        .identity = identity,
    };
    scratch->word_count = 0;
}

/* Starts a record for the current thread, whose process is `pid`. */
static __always_inline void stack_begin(Scratch *scratch, BpfSlot slot, struct task_struct *task,
                                        uint32_t pid)
{
    stack_begin_as(scratch, slot, pid, visible_id(task),
                   BPF_CORE_READ(task, group_leader, start_time) +
                       BPF_CORE_READ(task, self_exec_id));
}

static __always_inline void stack_add_kernel_frames(Scratch *scratch, void *context)
{
    long size = bpf_get_stack(context, scratch->words, BPF_MAX_KERNEL_FRAMES * 8, 0);
    scratch->record.kernel_count = scratch->word_count = size > 0 ? (uint64_t)size / 8 : 0;
}

/* Inside execve, the saved registers and the memory may be of different programs. */
static __always_inline bool has_user_stack(struct task_struct *task)
{
    return !(BPF_CORE_READ(task, flags) & (PF_KTHREAD | PF_IO_WORKER)) && BPF_CORE_READ(task, mm) &&
           !BPF_CORE_READ_BITFIELD_PROBED(task, in_execve);
}

/* Unwinds from scratch->registers, and returns how the stack ended. */
__noinline int stack_add_user_frames(uint32_t slot)
{
    Scratch *scratch = scratch_in(slot);
    if (!scratch)
        return STACK_UNREADABLE;
    UnwindState *state = &scratch->current.state;
    registers_to_state(&scratch->registers, state);
    step_out_of_breakpoint(state);
    state->known = UNWIND_ALL_REGISTERS;
    state->is_interrupted = true;
    state->is_guessed = false;
    state->bridge = (UnwindBridge){0};
    scratch->mapping = (BpfMapping){0};
    scratch->window_bytes = 0;

    if (registers_are_32_bit(&scratch->registers)) {
        *(BpfFrame *)&scratch->words[scratch->word_count % 128] = (BpfFrame){.address = state->pc};
        scratch->word_count += BPF_FRAME_WORDS;
        return STACK_32_BIT_TASK;
    }
    bool is_walk_deferred = scratch->seeks_walk_start = stack_add_script_frames(slot, false);
    int result = UNWIND_CONTINUE;
#pragma nounroll
    for (int i = 0; i < BPF_MAX_USER_FRAMES / FRAMES_PER_ROUND && result == UNWIND_CONTINUE; i++)
        result = unwind_round(slot);
    if (is_walk_deferred)
        stack_add_script_frames(slot, true);
    if (result != UNWIND_CONTINUE && result != BPF_STACK_UNFINISHED)
        return result;
    hand_over(slot);
    return BPF_STACK_UNFINISHED;
}

/* Adds all frames, given the context of a perf event or a probe, which begins with registers. */
static __always_inline uint32_t stack_add_frames(Scratch *scratch, BpfSlot slot,
                                                 struct task_struct *task, void *context)
{
    registers_from_context(&scratch->registers, context);
    if (!registers_are_user(&scratch->registers)) {
        stack_add_kernel_frames(scratch, context);
        if (!has_user_stack(task))
            return STACK_KERNEL_ONLY;
        if (!registers_from_task(&scratch->registers, task))
            return STACK_UNREADABLE;
    }
    return stack_add_user_frames(slot);
}

static __always_inline void stack_submit(Scratch *scratch, BpfSlot slot, uint32_t end)
{
    uint64_t word_count = scratch->word_count;
    if (word_count > sizeof scratch->words / 8)
        return;
    scratch->record.user_count = (word_count - scratch->record.kernel_count) / BPF_FRAME_WORDS;
    scratch->record.end = end;
    ring_submit(slot, &scratch->record.header, sizeof scratch->record + word_count * 8,
                end == BPF_STACK_UNFINISHED);
}
