/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* Context switches, wake-ups and migrations. */
#pragma once

#include "capture/bpf/sched_interrupts.bpf.h"

#define TASK_UNINTERRUPTIBLE 0x0002
#define TASK_NOLOAD 0x0400
#define FIRST_FAIR_PRIORITY 100

/* Moves the task's entry among the counts of waiting targets; 0 takes it out. */
__noinline int count_waiting(uint64_t task, uint32_t cpu_plus_one)
{
    ThreadMemory *memory = sched_settings.has_timeline ? thread_memory((Task *)task) : NULL;
    if (!memory || memory->waiting_cpu == cpu_plus_one)
        return 0;
    CpuState *before = cpu_state(memory->waiting_cpu - 1), *after = cpu_state(cpu_plus_one - 1);
    memory->waiting_cpu = cpu_plus_one;
    if (before)
        __sync_fetch_and_add(&before->waiting_count, -1);
    if (after)
        __sync_fetch_and_add(&after->waiting_count, 1);
    return 0;
}

/* Says whether a runnable task is held back by a quota. Each exists only with its CONFIG option. */
static __always_inline void find_quota(SchedRecord *record, Task *task, int priority)
{
    record->wait = SCHED_WAIT_CPU;
    const int *flag = NULL;
    struct cfs_rq___sched *fair = NULL;
    if (priority >= FIRST_FAIR_PRIORITY && bpf_core_field_exists(fair->throttle_count)) {
        fair = BPF_CORE_READ(task, se.cfs_rq);
        flag = &fair->throttle_count;
    } else if (priority >= 0 && priority < FIRST_FAIR_PRIORITY &&
               bpf_core_field_exists(task->rt.rt_rq)) {
        struct rt_rq___sched *realtime = BPF_CORE_READ(task, rt.rt_rq);
        flag = &realtime->rt_throttled;
    }
    int is_throttled = 0;
    if (flag)
        bpf_probe_read_kernel(&is_throttled, sizeof is_throttled, flag);
    CpuState *cpu = is_throttled ? cpu_state(record->cpu) : NULL;
    if (!cpu)
        return;
    record->wait =
        priority >= FIRST_FAIR_PRIORITY ? SCHED_WAIT_CGROUP_QUOTA : SCHED_WAIT_REALTIME_QUOTA;
    record->quota = (uint64_t)flag;
    cpu->throttled = flag;
}

static __always_inline void explain_leaving(SchedRecord *record, Task *task, Task *next,
                                            bool is_preempted)
{
    uint32_t state = is_preempted ? 0 : task_state(task);
    if (state) {
        bool is_uninterruptible = state & TASK_UNINTERRUPTIBLE && !(state & TASK_NOLOAD);
        record->wait = BPF_CORE_READ_BITFIELD_PROBED(task, in_iowait) ? SCHED_WAIT_IO
                       : is_uninterruptible                           ? SCHED_WAIT_UNINTERRUPTIBLE
                                                                      : SCHED_WAIT_SLEEP;
        return;
    }
    int priority = BPF_CORE_READ(task, prio);
    find_quota(record, task, priority);
    /* Whatever the kernel's mechanism, only a limit gives a real-time thread's CPU to a lesser one.
     */
    if (priority < FIRST_FAIR_PRIORITY && BPF_CORE_READ(next, prio) >= FIRST_FAIR_PRIORITY)
        record->wait = SCHED_WAIT_REALTIME_QUOTA;
    count_waiting((uint64_t)task, record->cpu + 1);
}

/* Returns the time that the stack was filed under. */
static __always_inline uint64_t send_wait_stack(void *context, struct task_struct *task,
                                                uint32_t pid)
{
    Scratch *scratch = scratch_in(BPF_SLOT_SWITCH);
    if (!scratch)
        return 0;
    stack_begin(scratch, BPF_SLOT_SWITCH, task, pid);
    stack_add_kernel_frames(scratch, context);
    uint32_t end = !has_user_stack(task) ? STACK_KERNEL_ONLY
                   : !registers_from_task(&scratch->registers, task)
                       ? STACK_UNREADABLE
                       : stack_add_user_frames(BPF_SLOT_SWITCH);
    stack_submit(scratch, BPF_SLOT_SWITCH, end);
    return scratch->record.header.time_ns;
}

__noinline int send_switch(uint64_t previous_address, uint64_t next_address, uint64_t pids,
                           uint64_t stack_ns, uint32_t is_preempted)
{
    Task *previous = (Task *)previous_address, *next = (Task *)next_address;
    uint32_t previous_pid = pids >> 32, next_pid = pids;
    const CpuState *cpu = this_cpu_state();
    if (!cpu)
        return 0;
    SchedRecord record = sched_record(SCHED_SWITCH, bpf_ktime_get_ns());
    record.stack_ns = stack_ns;
    /* An outsider is named only if it has kept a target waiting. */
    if (sched_settings.has_timeline && (next_pid || cpu->waiting_count > 0))
        describe(&record.subject, previous, previous_pid, cpu);
    else if (previous_pid)
        identify(&record.subject, previous, previous_pid);
    if (previous_pid)
        explain_leaving(&record, previous, next, is_preempted);
    if (next_pid) {
        identify(&record.other, next, next_pid);
        count_waiting(next_address, 0);
    }
    sched_submit(&record);
    return 0;
}

/* Later kernels have a fourth argument, which we do without. */
SEC("?raw_tracepoint/sched_switch")
int wait_switch(struct bpf_raw_tracepoint_args *context)
{
    uint64_t previous = context->args[1], next = context->args[2];
    uint64_t previous_pid = task_target_pid((Task *)previous);
    uint64_t next_pid = task_target_pid((Task *)next);
    CpuState *cpu = this_cpu_state();
    if (!cpu)
        return 0;
    cpu->soft.is_active = false; /* PREEMPT_RT preempts these */
    if (cpu->throttled)
        notice_release();
    if (!previous_pid && !next_pid && cpu->waiting_count <= 0)
        return 0;
    uint64_t stack_ns = 0;
    if (previous_pid && sched_settings.takes_stacks)
        stack_ns = send_wait_stack(context, (struct task_struct *)previous, previous_pid);
    return send_switch(previous, next, previous_pid << 32 | next_pid, stack_ns,
                       (uint8_t)context->args[0]);
}

static __always_inline int send_wake(Task *task)
{
    uint32_t pid = task_target_pid(task);
    const CpuState *cpu = pid ? this_cpu_state() : NULL;
    if (!cpu)
        return 0;
    SchedRecord record = sched_record(SCHED_WAKE, bpf_ktime_get_ns());
    record.cpu = task_cpu(task);
    identify(&record.subject, task, pid);
    record.wait = SCHED_WAIT_CPU;
    if (sched_settings.has_timeline) {
        count_waiting((uint64_t)task, record.cpu + 1);
        describe_waker(&record.other, cpu);
        int priority = BPF_CORE_READ(task, prio);
        find_quota(&record, task, priority);
        if (priority < FIRST_FAIR_PRIORITY)
            describe(&record.subject, task, pid, cpu);
    }
    sched_submit(&record);
    return 0;
}

/* Unlike sched_wakeup, this runs in the waker. */
SEC("?raw_tracepoint/sched_waking")
int wait_waking(struct bpf_raw_tracepoint_args *context)
{
    return send_wake((Task *)context->args[0]);
}

SEC("?raw_tracepoint/sched_wakeup_new")
int wait_birth(struct bpf_raw_tracepoint_args *context)
{
    return send_wake((Task *)context->args[0]);
}

/* It runs before the move, so the task's queue is still the one that it waited in. */
SEC("?raw_tracepoint/sched_migrate_task")
int sched_migration(struct bpf_raw_tracepoint_args *context)
{
    Task *task = (Task *)context->args[0];
    uint32_t pid = task_target_pid(task);
    const ThreadMemory *memory = pid ? thread_memory(task) : NULL;
    const CpuState *cpu = memory ? cpu_state(memory->waiting_cpu - 1) : NULL;
    if (!cpu)
        return 0;
    SchedRecord record = sched_record(SCHED_MIGRATION, bpf_ktime_get_ns());
    record.cpu = context->args[1];
    identify(&record.subject, task, pid);
    if (bpf_core_field_exists(task->se.cfs_rq)) {
        Task *holder = (Task *)BPF_CORE_READ(task, se.cfs_rq, rq, curr);
        describe(&record.other, holder, task_target_pid(holder), cpu);
    }
    count_waiting((uint64_t)task, record.cpu + 1);
    sched_submit(&record);
    return 0;
}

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
            Registers registers;
            SchedSleeper sleeper;
        });
} sleeper_scratch SEC(".maps");

/* Lists the blocked targets with their registers and kernel stacks, without waking them. */
SEC("?iter/task")
int list_sleepers(struct bpf_iter__task___sched *context)
{
    struct task_struct *task = context->task;
    if (!task || !target_pid(task) || !task_state((Task *)task))
        return 0;
    __typeof__(sleeper_scratch.value) scratch =
        bpf_map_lookup_elem(&sleeper_scratch, &(uint32_t){0});
    if (!scratch)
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
    bpf_seq_write(context->meta->seq, sleeper, sizeof *sleeper);
    return 0;
}
