/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* Sends the host the registers and the rest of a stack that the kernel has no tables for. */
#pragma once

#include "capture/bpf/scratch.bpf.h"

#define OWN_STACK_PIECES 16
#define MAX_STACK_BYTES (64u << 20)
#define SHORT_COPY_BYTES (16u << 10)

__noinline int send_piece(uint32_t slot, uint64_t address)
{
    const Scratch *scratch = scratch_in(slot);
    BpfPieceRecord *piece = scratch ? bpf_ringbuf_reserve(&ring, sizeof *piece, 0) : NULL;
    if (!piece)
        return false;
    piece->header = scratch->record.header;
    piece->header.type = BPF_RECORD_PIECE;
    piece->address = address;
    if (bpf_probe_read_user(piece->bytes, sizeof piece->bytes, (const void *)address) < 0) {
        bpf_ringbuf_discard(piece, BPF_RB_NO_WAKEUP);
        return false;
    }
    bpf_ringbuf_submit(piece, BPF_RB_NO_WAKEUP);
    return true;
}

static __always_inline uint64_t piece_of(uint64_t address)
{
    return address & ~(uint64_t)(BPF_PIECE_BYTES - 1);
}

/* `top` is 0 where it is not known. */
__noinline int send_stack(uint32_t slot, uint64_t address, uint64_t top)
{
    uint64_t limit = top ?: ~(uint64_t)0;
    /* A stack with no known top lies in a heap, and whole copies of that would fill the ring. */
    if (!top && ring_used_bytes() > settings.ring_bytes / 4)
        limit = address + SHORT_COPY_BYTES - 1;
    /* Below a known top, an unreadable page is only a part of a large frame that is unused. */
    for (int i = 0; i < BPF_MAX_PIECES; i++, address += BPF_PIECE_BYTES) {
        if (address > limit || (!send_piece(slot, address) && !top && i > 0))
            break;
    }
    return 0;
}

/* The main thread's stack ends where the kernel started it, and libc puts another thread's
 * descriptor just above its stack. */
static __always_inline uint64_t own_stack_top(struct task_struct *task)
{
    return BPF_CORE_READ(task, group_leader) == task ? BPF_CORE_READ(task, mm, start_stack)
                                                     : thread_pointer(task);
}

/* 0 for a stack such as a goroutine's. A child that a thread forked stays on that thread's stack.
 */
static __always_inline uint64_t find_stack_top(struct task_struct *task, uint64_t stack_pointer)
{
    uint64_t top = own_stack_top(task);
    if (top - stack_pointer > MAX_STACK_BYTES)
        top = thread_pointer(task);
    return top - stack_pointer > MAX_STACK_BYTES ? 0 : top;
}

__noinline int hand_over(uint32_t slot)
{
    Scratch *scratch = scratch_in(slot);
    if (!scratch)
        return 0;
    struct task_struct *task = (void *)bpf_get_current_task();
    BpfStateRecord *current = &scratch->current;
    uint64_t stack_pointer = current->state.registers[ARCH_STACK_POINTER];
    uint64_t alternate = BPF_CORE_READ(task, sas_ss_sp),
             alternate_bytes = BPF_CORE_READ(task, sas_ss_size);
    bool is_on_alternate = stack_pointer - alternate < alternate_bytes;
    uint64_t top = is_on_alternate ? own_stack_top(task) : find_stack_top(task, stack_pointer);

    current->header = scratch->record.header;
    current->header.type = BPF_RECORD_STATE;
    current->own_stack_address =
        is_on_alternate ? piece_of(top) - (OWN_STACK_PIECES - 1) * BPF_PIECE_BYTES : 0;
    /* Better a truncated stack than later samples lost for want of room. A starting program
     * faults in bursts, so those stacks give way first. */
    uint64_t room_bytes = settings.ring_bytes / 4 * (slot == BPF_SLOT_FAULT ? 2 : 3);
    /* The registers alone tell less than an allocation's own record, whose room they would take. */
    if (slot >= BPF_SLOT_MEMORY && ring_used_bytes() > room_bytes)
        return 0;
    if (bpf_ringbuf_output(&ring, current, sizeof *current, BPF_RB_NO_WAKEUP) < 0 ||
        ring_used_bytes() > room_bytes)
        return 0;

    send_stack(slot, piece_of(stack_pointer),
               is_on_alternate ? alternate + alternate_bytes - 1 : top);
    if (is_on_alternate)
        send_stack(slot, current->own_stack_address, top);
    return 0;
}
