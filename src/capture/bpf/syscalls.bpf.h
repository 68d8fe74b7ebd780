/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* The programs of --syscalls. They send each call as it ends; the host counts them. */
#pragma once

#include "capture/bpf/syscall_files.bpf.h"
#include "capture/bpf/unwind.bpf.h"

uint8_t syscall_traits[SYSCALL_NUMBER_LIMIT];
uint64_t slow_syscall_ns;

typedef struct {
    SyscallCall call;
    uint64_t path_address;
} OpenCall;

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 16384);
    __type(key, uint64_t); /* the task's address, which exec does not change */
    __type(value, OpenCall);
} open_calls SEC(".maps");

static __always_inline uint64_t syscall_argument(const Registers *registers, int position)
{
#ifdef ARCH_X86_64
    return position == 0 ? registers->di : position == 1 ? registers->si : registers->r8;
#else
    return registers->x[position];
#endif
}

static __always_inline void send_call(SyscallCall *call, uint64_t end_ns)
{
    call->record.header = (BpfRecordHeader){BPF_RECORD_OWN, BPF_SLOT_SYSCALL, 0, end_ns};
    ring_submit(BPF_SLOT_SYSCALL, &call->record.header, sizeof *call, false);
}

SEC("raw_tracepoint/sys_enter")
int begin_syscall(struct bpf_raw_tracepoint_args *context)
{
    struct task_struct *task = (void *)bpf_get_current_task();
    uint32_t pid = target_pid(task);
    Scratch *scratch = pid ? scratch_in(BPF_SLOT_SYSCALL) : NULL;
    if (!scratch)
        return 0;
    Registers *registers = &scratch->registers;
    bpf_probe_read_kernel(registers, sizeof *registers, (const void *)context->args[0]);
    uint64_t number = context->args[1];
    if (number >= SYSCALL_32_BIT || registers_are_32_bit(registers))
        number = SYSCALL_32_BIT;
    opaque(number);
    uint32_t traits = syscall_traits[number % SYSCALL_NUMBER_LIMIT];

    OpenCall open = {.call = {.pid = pid,
                              .tid = visible_id(task),
                              .number = number,
                              .exec_count = BPF_CORE_READ(task, self_exec_id)}};
    if (traits & (SYSCALL_DESCRIPTOR_0 | SYSCALL_DESCRIPTOR_4)) {
        open.call.record.file_id =
            identify_descriptor(traits & SYSCALL_DESCRIPTOR_0 ? syscall_argument(registers, 0)
                                                              : syscall_argument(registers, 4));
    }
    if (traits & (SYSCALL_PATH_0 | SYSCALL_PATH_1))
        open.path_address = traits & SYSCALL_PATH_0 ? syscall_argument(registers, 0)
                                                    : syscall_argument(registers, 1);
    if (traits & SYSCALL_CONTROLS)
        open.call.request = syscall_argument(registers, 1);
    open.call.start_ns = bpf_ktime_get_ns();
    if (traits & SYSCALL_ENDS)
        send_call(&open.call, open.call.start_ns);
    else if (bpf_map_update_elem(&open_calls, &task, &open, BPF_ANY) < 0)
        __sync_fetch_and_add(&lost_records[BPF_SLOT_SYSCALL], 1);
    return 0;
}

static __always_inline void send_slow_stack(struct task_struct *task, const SyscallCall *call,
                                            const void *registers)
{
    Scratch *scratch = scratch_in(BPF_SLOT_SYSCALL);
    if (!scratch)
        return;
    bpf_probe_read_kernel(&scratch->registers, sizeof scratch->registers, registers);
    stack_begin(scratch, BPF_SLOT_SYSCALL, task, call->pid);
    uint64_t error = (uint64_t)-call->result <= SYSCALL_MAX_ERROR ? -call->result : 0;
    uint64_t duration_ns = call->record.header.time_ns - call->start_ns;
    scratch->record.header.time_ns = call->record.header.time_ns;
    scratch->record.payload[0] = error << SYSCALL_ID_BITS | (duration_ns & SYSCALL_ID_MASK);
    scratch->record.payload[1] = (uint64_t)call->number << SYSCALL_ID_BITS | call->record.file_id;
    stack_submit(scratch, BPF_SLOT_SYSCALL, stack_add_user_frames(BPF_SLOT_SYSCALL));
}

SEC("raw_tracepoint/sys_exit")
int end_syscall(struct bpf_raw_tracepoint_args *context)
{
    struct task_struct *task = (void *)bpf_get_current_task();
    OpenCall *open = target_pid(task) ? bpf_map_lookup_elem(&open_calls, &task) : NULL;
    if (!open)
        return 0;
    uint64_t end_ns = bpf_ktime_get_ns();
    SyscallCall *call = &open->call;
    call->result = (int64_t)context->args[1];
    bool is_same_program = call->exec_count == (uint16_t)BPF_CORE_READ(task, self_exec_id);
    /* A path is read only now, when the call has paged it in. */
    if (syscall_traits[call->number % SYSCALL_NUMBER_LIMIT] & SYSCALL_OPENS && call->result >= 0)
        call->record.file_id = identify_descriptor(call->result);
    else if (open->path_address && is_same_program)
        call->record.file_id = identify_text(open->path_address, 0) ?: call->record.file_id;
    send_call(call, end_ns);
    if (end_ns - call->start_ns >= slow_syscall_ns && is_same_program)
        send_slow_stack(task, call, (const void *)context->args[0]);
    bpf_map_delete_elem(&open_calls, &task);
    return 0;
}
