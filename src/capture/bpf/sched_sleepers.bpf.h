/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* The threads that are already blocked when recording begins. */
#pragma once

#include "capture/bpf/sched_state.bpf.h"

struct bpf_iter_meta___sched {
    struct seq_file *seq;
} __attribute__((preserve_access_index));

struct bpf_iter__task___sched {
    struct bpf_iter_meta___sched *meta;
    struct task_struct *task;
} __attribute__((preserve_access_index));

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1);
    __type(key, uint32_t);
    __type(
        value, struct {
            volatile uint64_t address;
            Registers registers;
            SchedSleeper sleeper;
        });
} sleeper_scratch SEC(".maps");

/* Lists the blocked targets with their registers and kernel stacks, without waking them. */
SEC("?iter/task")
int list_sleepers(struct bpf_iter__task___sched *context)
{
    struct task_struct *task = context->task;
    __typeof__(sleeper_scratch.value) scratch =
        bpf_map_lookup_elem(&sleeper_scratch, &(uint32_t){0});
    if (!task || !scratch)
        return 0;
    /* The test for a cgroup takes a number, which is what a pointer becomes in a map. */
    scratch->address = (uint64_t)task;
    if (!task_target_pid(PROBED, (Task *)scratch->address) || !task_state(PROBED, (Task *)task))
        return 0;
    SchedSleeper *sleeper = &scratch->sleeper;
    sleeper->tid = visible_id(task);
    long size =
        bpf_get_task_stack(task, sleeper->kernel_addresses, sizeof sleeper->kernel_addresses, 0);
    sleeper->kernel_count = size > 0 ? (uint64_t)size / 8 : 0;
    bool has_registers = has_user_stack(task) && registers_from_task(&scratch->registers, task) &&
                         !registers_are_32_bit(&scratch->registers);
    registers_to_state(&scratch->registers, &sleeper->state);
    sleeper->state.known = has_registers ? UNWIND_ALL_REGISTERS : 0;
    sleeper->state.is_interrupted = true;
    sleeper->thread_pointer = thread_pointer(task);
    bpf_seq_write(context->meta->seq, sleeper, sizeof *sleeper);
    return 0;
}
