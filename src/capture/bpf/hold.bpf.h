/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* Stops a followed process as it maps a file's code, by a signal that its follower swallows. */
#pragma once

#include "capture/bpf/registers.bpf.h"
#include "capture/bpf/target.bpf.h"

#ifdef ARCH_X86_64
#define MMAP_SYSTEM_CALL 9
#else
#define MMAP_SYSTEM_CALL 222
#endif
#define PROT_EXEC 0x4
#define MAP_ANONYMOUS 0x20

uint32_t follower_tid;
uint32_t alarms_sent;
uint32_t has_missed_mapping; /* by another thread than the main one, or with the signal blocked */

static __always_inline bool maps_code(const Registers *saved)
{
    Registers registers;
    if (bpf_probe_read_kernel(&registers, sizeof registers, saved) < 0 ||
        registers_are_32_bit(&registers))
        return false;
#ifdef ARCH_X86_64
    return registers.dx & PROT_EXEC && !(registers.r10 & MAP_ANONYMOUS);
#else
    return registers.x[2] & PROT_EXEC && !(registers.x[3] & MAP_ANONYMOUS);
#endif
}

SEC("raw_tracepoint/sys_enter")
int hold_mapper(struct bpf_raw_tracepoint_args *context)
{
    struct task_struct *task = (void *)bpf_get_current_task();
    if (!target_pid(task) || context->args[1] != MMAP_SYSTEM_CALL ||
        !maps_code((const Registers *)context->args[0]))
        return 0;
    struct task_struct *leader = BPF_CORE_READ(task, group_leader);
    if (visible_id(BPF_CORE_READ(leader, parent)) != follower_tid)
        return 0;
    uint64_t blocked = BPF_CORE_READ(task, blocked.sig[0]);
    if (task == leader && !(blocked >> (BPF_ALARM_SIGNAL - 1) & 1) &&
        bpf_send_signal_thread(BPF_ALARM_SIGNAL) == 0)
        __sync_fetch_and_add(&alarms_sent, 1);
    else
        has_missed_mapping = true;
    return 0;
}
