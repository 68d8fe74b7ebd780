/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* Context switches, wake-ups and migrations. */
#pragma once

#include "capture/bpf/sched_interrupts.bpf.h"

#define TASK_UNINTERRUPTIBLE 0x0002
#define TASK_NOLOAD 0x0400
#define FIRST_FAIR_PRIORITY 100

__noinline int move_waiting(uint32_t tid, uint32_t cpu_plus_one)
{
    ThreadMemory *memory = thread_memory(tid);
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

/* Moves the task's entry among the counts of waiting targets; 0 takes it out. */
static __always_inline void count_waiting(Access access, Task *task, uint32_t cpu_plus_one)
{
    if (sched_settings.has_timeline)
        move_waiting(READ_FIELD(access, task, pid), cpu_plus_one);
}

/* Says whether a runnable task is held back by a quota. Each exists only with its CONFIG option. */
static __always_inline void find_quota(Access access, SchedRecord *record, Task *task, int priority)
{
    record->wait = SCHED_WAIT_CPU;
    const int *flag = NULL;
    int is_throttled = 0;
    struct cfs_rq___sched *fair = NULL;
    if (priority >= FIRST_FAIR_PRIORITY && bpf_core_field_exists(fair->throttle_count)) {
        fair = READ_FIELD(access, task, se.cfs_rq);
        flag = &fair->throttle_count;
        is_throttled = READ_FIELD(access, fair, throttle_count);
    } else if (priority >= 0 && priority < FIRST_FAIR_PRIORITY &&
               bpf_core_field_exists(task->rt.rt_rq)) {
        struct rt_rq___sched *realtime = READ_FIELD(access, task, rt.rt_rq);
        flag = &realtime->rt_throttled;
        is_throttled = READ_FIELD(access, realtime, rt_throttled);
    }
    CpuState *cpu = is_throttled ? cpu_state(record->cpu) : NULL;
    if (!cpu)
        return;
    record->wait =
        priority >= FIRST_FAIR_PRIORITY ? SCHED_WAIT_CGROUP_QUOTA : SCHED_WAIT_REALTIME_QUOTA;
    record->quota = (uint64_t)flag;
    cpu->throttled = flag;
}

static __always_inline void explain_leaving(Access access, SchedRecord *record, Task *task,
                                            Task *next, bool is_preempted)
{
    uint32_t state = is_preempted ? 0 : task_state(access, task);
    if (state) {
        bool is_uninterruptible = state & TASK_UNINTERRUPTIBLE && !(state & TASK_NOLOAD);
        bool is_io = access == TYPED ? BPF_CORE_READ_BITFIELD(task, in_iowait)
                                     : BPF_CORE_READ_BITFIELD_PROBED(task, in_iowait);
        record->wait = is_io                ? SCHED_WAIT_IO
                       : is_uninterruptible ? SCHED_WAIT_UNINTERRUPTIBLE
                                            : SCHED_WAIT_SLEEP;
        return;
    }
    int priority = READ_FIELD(access, task, prio);
    find_quota(access, record, task, priority);
    /* Whatever the kernel's mechanism, only a limit gives a real-time thread's CPU to a lesser one.
     */
    if (priority < FIRST_FAIR_PRIORITY && READ_FIELD(access, next, prio) >= FIRST_FAIR_PRIORITY)
        record->wait = SCHED_WAIT_REALTIME_QUOTA;
    count_waiting(access, task, record->cpu + 1);
}

/* Starts the current thread's stack, and returns how it ends if no user frames can follow. */
static __always_inline uint32_t begin_wait_stack(Access access, Scratch *scratch, uint32_t pid)
{
    struct task_struct *task = (struct task_struct *)current_task(access);
    if (access == PROBED) {
        stack_begin(scratch, BPF_SLOT_SWITCH, task, pid);
        return !has_user_stack(task)                             ? STACK_KERNEL_ONLY
               : !registers_from_task(&scratch->registers, task) ? STACK_UNREADABLE
                                                                 : UNWIND_CONTINUE;
    }
    stack_begin_as(scratch, BPF_SLOT_SWITCH, pid,
                   settings.pid_namespace ? visible_id(task) : ((Task *)task)->pid,
                   task->group_leader->start_time + task->self_exec_id);
    if (task->flags & (PF_KTHREAD | PF_IO_WORKER) || !task->mm ||
        BPF_CORE_READ_BITFIELD(task, in_execve))
        return STACK_KERNEL_ONLY;
    bpf_probe_read_kernel(&scratch->registers, sizeof scratch->registers,
                          (void *)bpf_task_pt_regs(task));
    return registers_are_user(&scratch->registers) ? UNWIND_CONTINUE : STACK_UNREADABLE;
}

/* Returns the time that the stack was filed under. */
static __always_inline uint64_t send_wait_stack(Access access, void *context, uint32_t pid)
{
    Scratch *scratch = scratch_in(BPF_SLOT_SWITCH);
    if (!scratch)
        return 0;
    uint32_t end = begin_wait_stack(access, scratch, pid);
    stack_add_kernel_frames(scratch, context);
    if (end == UNWIND_CONTINUE)
        end = stack_add_user_frames(BPF_SLOT_SWITCH);
    if (end == BPF_STACK_UNFINISHED) {
        struct task_struct *task = (void *)bpf_get_current_task();
        scratch->record.payload[0] = thread_pointer(task);
        scratch->record.payload[1] = BPF_CORE_READ(task, nvcsw);
    }
    stack_submit(scratch, BPF_SLOT_SWITCH, end);
    return scratch->record.header.time_ns;
}

static __always_inline int send_switch(Access access, Task *previous, Task *next, uint64_t pids,
                                       uint64_t stack_ns, uint32_t is_preempted)
{
    uint32_t previous_pid = pids >> 32, next_pid = pids;
    const CpuState *cpu = this_cpu_state();
    if (!cpu)
        return 0;
    SchedRecord record = sched_record(SCHED_SWITCH, bpf_ktime_get_ns());
    record.stack_ns = stack_ns;
    /* An outsider is named only if it has kept a target waiting. */
    if (sched_settings.has_timeline && (next_pid || cpu->waiting_count > 0))
        describe(access, &record.subject, previous, previous_pid, cpu);
    else if (previous_pid)
        identify(access, &record.subject, previous, previous_pid);
    if (previous_pid)
        explain_leaving(access, &record, previous, next, is_preempted);
    if (next_pid) {
        identify(access, &record.other, next, next_pid);
        count_waiting(access, next, 0);
    }
    sched_submit(&record);
    return 0;
}

/* These two are out of line, since the record and the unwinder would not fit on one BPF stack. */
__noinline int send_probed_switch(uint64_t previous, uint64_t next, uint64_t pids,
                                  uint64_t stack_ns, uint32_t is_preempted)
{
    return send_switch(PROBED, (Task *)previous, (Task *)next, pids, stack_ns, is_preempted);
}

static __noinline int send_typed_switch(Task *previous, Task *next, uint64_t pids,
                                        uint64_t stack_ns, uint32_t is_preempted)
{
    return send_switch(TYPED, previous, next, pids, stack_ns, is_preempted);
}

/* Later kernels have a fourth argument, which we do without. */
static __always_inline int notice_switch(Access access, struct bpf_raw_tracepoint_args *context)
{
    Task *previous = (Task *)context->args[1], *next = (Task *)context->args[2];
    uint64_t previous_pid = task_target_pid(access, previous);
    uint64_t next_pid = task_target_pid(access, next);
    CpuState *cpu = this_cpu_state();
    if (!cpu)
        return 0;
    cpu->soft.is_active = false; /* PREEMPT_RT preempts these */
    if (cpu->throttled)
        notice_release();
    if (!previous_pid && !next_pid && cpu->waiting_count <= 0)
        return 0;
    uint64_t stack_ns = 0, pids = previous_pid << 32 | next_pid;
    if (previous_pid && sched_settings.takes_stacks)
        stack_ns = send_wait_stack(access, context, previous_pid);
    uint8_t is_preempted = context->args[0];
    if (access == TYPED)
        return send_typed_switch(previous, next, pids, stack_ns, is_preempted);
    return send_probed_switch((uint64_t)previous, (uint64_t)next, pids, stack_ns, is_preempted);
}

SEC("?raw_tracepoint/sched_switch")
int wait_switch(struct bpf_raw_tracepoint_args *context)
{
    return notice_switch(PROBED, context);
}

SEC("?tp_btf/sched_switch")
int wait_switch_typed(struct bpf_raw_tracepoint_args *context)
{
    return notice_switch(TYPED, context);
}

static __always_inline int send_wake(Access access, Task *task)
{
    uint32_t pid = task_target_pid(access, task);
    const CpuState *cpu = pid ? this_cpu_state() : NULL;
    if (!cpu)
        return 0;
    SchedRecord record = sched_record(SCHED_WAKE, bpf_ktime_get_ns());
    record.cpu = task_cpu(access, task);
    identify(access, &record.subject, task, pid);
    record.wait = SCHED_WAIT_CPU;
    if (sched_settings.has_timeline) {
        count_waiting(access, task, record.cpu + 1);
        describe_waker(access, &record.other, cpu);
        int priority = READ_FIELD(access, task, prio);
        find_quota(access, &record, task, priority);
        if (priority < FIRST_FAIR_PRIORITY)
            describe(access, &record.subject, task, pid, cpu);
    }
    sched_submit(&record);
    return 0;
}

/* Unlike sched_wakeup, this runs in the waker. */
SEC("?raw_tracepoint/sched_waking")
int wait_waking(struct bpf_raw_tracepoint_args *context)
{
    return send_wake(PROBED, (Task *)context->args[0]);
}

SEC("?tp_btf/sched_waking")
int wait_waking_typed(struct bpf_raw_tracepoint_args *context)
{
    return send_wake(TYPED, (Task *)context->args[0]);
}

SEC("?raw_tracepoint/sched_wakeup_new")
int wait_birth(struct bpf_raw_tracepoint_args *context)
{
    return send_wake(PROBED, (Task *)context->args[0]);
}

/* It runs before the move, so the task's queue is still the one that it waited in. */
SEC("?raw_tracepoint/sched_migrate_task")
int sched_migration(struct bpf_raw_tracepoint_args *context)
{
    Task *task = (Task *)context->args[0];
    uint32_t pid = task_target_pid(PROBED, task);
    const ThreadMemory *memory = pid ? thread_memory(BPF_CORE_READ(task, pid)) : NULL;
    const CpuState *cpu = memory ? cpu_state(memory->waiting_cpu - 1) : NULL;
    if (!cpu)
        return 0;
    SchedRecord record = sched_record(SCHED_MIGRATION, bpf_ktime_get_ns());
    record.cpu = context->args[1];
    identify(PROBED, &record.subject, task, pid);
    if (bpf_core_field_exists(task->se.cfs_rq)) {
        Task *holder = (Task *)BPF_CORE_READ(task, se.cfs_rq, rq, curr);
        describe(PROBED, &record.other, holder, task_target_pid(PROBED, holder), cpu);
    }
    count_waiting(PROBED, task, record.cpu + 1);
    sched_submit(&record);
    return 0;
}
