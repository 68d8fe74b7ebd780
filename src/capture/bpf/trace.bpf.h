/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* The programs of --trace and --waits. Probes can preempt one another, so they use no scratch
 * memory and only report each hit; the host pairs them. */
#pragma once

#include "capture/bpf/unwind.bpf.h"

#ifdef ARCH_X86_64
#define FUTEX_SYSTEM_CALL 202
#else
#define FUTEX_SYSTEM_CALL 98
#endif
/* From <linux/futex.h>, whose oldest versions lack some. */
#define FUTEX_WAIT 0
#define FUTEX_LOCK_PI 6
#define FUTEX_WAIT_BITSET 9
#define FUTEX_WAIT_REQUEUE_PI 11
#define FUTEX_LOCK_PI2 13
#define FUTEX_CMD_MASK 0x7f

#define MAX_WAITING_THREADS 16384

uint32_t has_tracing_ended;
uint32_t wait_sampling_mask; /* a wait is recorded if a random number has none of these bits */

typedef struct {
    uint64_t start_ns;
    uint64_t cost_ns;
} Waiter;

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, MAX_WAITING_THREADS);
    __type(key, uint64_t);
    __type(value, Waiter);
} waiters SEC(".maps");

static __always_inline bool begin_hit(BpfHit *hit, BpfHitKind kind)
{
    struct task_struct *task = (void *)bpf_get_current_task();
    uint32_t pid = target_pid(task);
    if (!pid || has_tracing_ended)
        return false;
    *hit = (BpfHit){.header = {BPF_RECORD_OWN, BPF_SLOT_TRACE, 0, bpf_ktime_get_ns()},
                    .pid = pid,
                    .tid = visible_id(task),
                    .kind = kind,
                    .losses = lost_records[BPF_SLOT_TRACE]};
    return true;
}

static __always_inline int report_hit(const Registers *registers, BpfHitKind kind)
{
    BpfHit hit;
    if (!begin_hit(&hit, kind))
        return 0;
#ifdef ARCH_X86_64
    hit.address = registers->ip;
    hit.stack_pointer = registers->sp;
    if (kind == BPF_HIT_USER) {
        bpf_probe_read_user(&hit.return_address, 8, (const void *)hit.stack_pointer);
        *breakpoint_slot(hit.address) = hit.address;
    }
#else
    hit.address = registers->pc;
    hit.stack_pointer = registers->x[ARCH_STACK_POINTER];
    hit.return_address = registers->x[ARCH_LINK_REGISTER] & settings.address_mask;
#endif
    ring_submit(BPF_SLOT_TRACE, &hit.header, sizeof hit, false);
    return 0; /* perf itself records nothing */
}

SEC("kprobe")
int hit_user(const Registers *registers)
{
    return report_hit(registers, BPF_HIT_USER);
}

SEC("kprobe")
int hit_kernel_entry(const Registers *registers)
{
    return report_hit(registers, BPF_HIT_KERNEL_ENTRY);
}

SEC("kprobe")
int hit_kernel_return(const Registers *registers)
{
    return report_hit(registers, BPF_HIT_KERNEL_RETURN);
}

static __always_inline bool is_waiting_operation(uint64_t operation)
{
    operation &= FUTEX_CMD_MASK;
    return operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET ||
           operation == FUTEX_LOCK_PI || operation == FUTEX_WAIT_REQUEUE_PI ||
           operation == FUTEX_LOCK_PI2;
}

/* A lock that is free makes no system call, and so costs nothing. The stack tells the host what
 * kind of wait this is. */
SEC("raw_tracepoint/sys_enter")
int begin_wait(struct bpf_raw_tracepoint_args *context)
{
    struct task_struct *task = (void *)bpf_get_current_task();
    uint32_t pid = target_pid(task);
    if (!pid || context->args[1] != FUTEX_SYSTEM_CALL || has_tracing_ended)
        return 0;
    uint32_t mask = wait_sampling_mask;
    Scratch *scratch = bpf_get_prandom_u32() & mask ? NULL : scratch_in(BPF_SLOT_TRACE);
    if (!scratch)
        return 0;
    Registers *registers = &scratch->registers;
    bpf_probe_read_kernel(registers, sizeof *registers, (const void *)context->args[0]);
#ifdef ARCH_X86_64
    uint64_t address = registers->di, operation = registers->si;
#else
    uint64_t address = registers->x[0], operation = registers->x[1];
#endif
    if (!is_waiting_operation(operation) || registers_are_32_bit(registers))
        return 0;

    stack_begin(scratch, BPF_SLOT_TRACE, task, pid);
    scratch->record.payload[0] = address;
    scratch->record.payload[1] = (uint64_t)mask + 1;
    stack_submit(scratch, BPF_SLOT_TRACE, stack_add_user_frames(BPF_SLOT_TRACE));
    uint64_t thread = bpf_get_current_pid_tgid(), start_ns = scratch->record.header.time_ns;
    Waiter waiter = {start_ns, bpf_ktime_get_ns() - start_ns};
    if (bpf_map_update_elem(&waiters, &thread, &waiter, BPF_ANY) < 0)
        __sync_fetch_and_add(&lost_records[BPF_SLOT_TRACE], 1);
    return 0;
}

SEC("raw_tracepoint/sys_exit")
int end_wait(__attribute__((unused)) void *context)
{
    if (!target_pid((void *)bpf_get_current_task()))
        return 0;
    uint64_t thread = bpf_get_current_pid_tgid();
    const Waiter *waiter = bpf_map_lookup_elem(&waiters, &thread);
    BpfHit hit;
    if (!waiter || !begin_hit(&hit, BPF_HIT_WAIT_END))
        return 0;
    hit.address = waiter->cost_ns;
    hit.losses = waiter->start_ns;
    bpf_map_delete_elem(&waiters, &thread);
    ring_submit(BPF_SLOT_TRACE, &hit.header, sizeof hit, false);
    return 0;
}
