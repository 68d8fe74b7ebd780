/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* What the scheduler's programs share. Their names begin with wait_ if --off-cpu needs them, and
 * with sched_ if only --sched does; scheduler_programs.c goes by that. */
#pragma once

#include "capture/bpf/unwind.bpf.h"
#include "wire/sched.h"

#define TASK_NAME_BYTES 16

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct rq___sched {
    struct task_struct *curr;
};

struct cfs_rq___sched {
    struct rq___sched *rq;
    int throttle_count;
};

struct rt_rq___sched {
    int rt_throttled;
};

struct sched_entity___sched {
    struct cfs_rq___sched *cfs_rq;
};

struct sched_rt_entity___sched {
    struct rt_rq___sched *rt_rq;
};

struct thread_info___sched {
    __u32 cpu;
};

struct task_struct___sched {
    struct thread_info___sched thread_info;
    unsigned int __state;
    int prio;
    int normal_prio;
    unsigned int policy;
    struct sched_entity___sched se;
    struct sched_rt_entity___sched rt;
    unsigned in_iowait : 1;
    int pid;
    char comm[TASK_NAME_BYTES];
};

/* `state` until 5.14, `cpu` until 5.16. */
struct task_struct___before {
    long state;
    unsigned int cpu;
};

#pragma clang attribute pop

/* Not a typedef, whose own name libbpf would look for in the kernel. */
#define Task struct task_struct___sched

/* How a task is read. A pointer whose type the verifier knows takes a plain load, and any other a
 * helper call that costs a hundred times more. So the programs that run at every switch come in
 * both forms, and this is always a constant. The typed form is not for a cgroup target. */
typedef enum {
    PROBED,
    TYPED
} Access;

#define READ_FIELD(access, pointer, field)                                                         \
    ((access) == TYPED ? (pointer)->field : BPF_CORE_READ(pointer, field))

const volatile SchedSettings sched_settings = {0};

/* An interrupt that a CPU is handling. */
typedef struct {
    uint64_t start_ns; /* 0 where it cannot concern a target */
    const char *name;  /* a device's, in the kernel's memory */
    int32_t number;
    uint32_t is_active;
} Interrupt;

typedef struct {
    int64_t waiting_count; /* targets that wait for it; only then do outsiders' switches matter */
    const int *throttled;  /* the kernel's flag for the quota that last held a target back here */
    Interrupt hard;
    Interrupt soft;
    uint32_t is_in_timer;
    uint32_t idle_state; /* the last one entered, plus 1 */
    uint64_t padding[7]; /* to whole cache lines */
} CpuState;

/* Not a per-CPU array, since a waker changes another CPU's entry. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1); /* sized by the host */
    __type(key, uint32_t);
    __type(value, CpuState);
} cpu_states SEC(".maps");

typedef struct {
    uint64_t waiting_cpu; /* plus 1, while it is counted there */
    uint64_t fault_start_ns;
    uint64_t fault_stack_ns;
    uint64_t fault_place;
} ThreadMemory;

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 1); /* sized by the host */
    __type(key, uint32_t);  /* the TID in the first namespace */
    __type(value, ThreadMemory);
} thread_memories SEC(".maps");

static __always_inline CpuState *cpu_state(uint32_t cpu)
{
    return bpf_map_lookup_elem(&cpu_states, &cpu);
}

static __always_inline CpuState *this_cpu_state(void)
{
    return cpu_state(bpf_get_smp_processor_id());
}

static __always_inline ThreadMemory *thread_memory(uint32_t tid)
{
    ThreadMemory *memory = bpf_map_lookup_elem(&thread_memories, &tid);
    if (memory)
        return memory;
    bpf_map_update_elem(&thread_memories, &tid, &(ThreadMemory){0}, BPF_NOEXIST);
    return bpf_map_lookup_elem(&thread_memories, &tid);
}

static __always_inline Task *current_task(Access access)
{
    return access == TYPED ? (Task *)bpf_get_current_task_btf() : (Task *)bpf_get_current_task();
}

static __always_inline uint32_t task_target_pid(Access access, Task *task)
{
    struct task_struct *plain = (struct task_struct *)task;
    if (access == PROBED)
        return target_pid_for(plain, FEATURE_OFF_CPU);
    return marked_pid(settings.pid_namespace ? visible_id(plain->group_leader) : plain->tgid,
                      FEATURE_OFF_CPU);
}

static __always_inline uint32_t task_cpu(Access access, Task *task)
{
    if (bpf_core_field_exists(((struct task_struct___before *)task)->cpu))
        return READ_FIELD(access, (struct task_struct___before *)task, cpu);
    return READ_FIELD(access, task, thread_info.cpu);
}

static __always_inline uint32_t task_state(Access access, Task *task)
{
    if (bpf_core_field_exists(task->__state))
        return READ_FIELD(access, task, __state);
    return READ_FIELD(access, (struct task_struct___before *)task, state);
}

/* Enough for a target that is the subject of a record. */
static __always_inline void identify(Access access, SchedActor *actor, Task *task, uint32_t pid)
{
    actor->kind = SCHED_ACTOR_THREAD;
    actor->pid = pid;
    actor->number = settings.pid_namespace ? visible_id((struct task_struct *)task)
                                           : READ_FIELD(access, task, pid);
}

/* `pid` is as target_pid() gave it, and `cpu` the one that the task is on. */
static __always_inline void describe(Access access, SchedActor *actor, Task *task, uint32_t pid,
                                     const CpuState *cpu)
{
    if (!pid && READ_FIELD(access, task, pid) == 0) {
        actor->kind = SCHED_ACTOR_IDLE;
        actor->number = (int32_t)cpu->idle_state - 1;
        return;
    }
    identify(access, actor, task, pid);
    actor->policy = READ_FIELD(access, task, policy);
    actor->priority = READ_FIELD(access, task, normal_prio);
    /* The host knows a target's name. */
    if (!pid)
        bpf_core_read_str(actor->name, TASK_NAME_BYTES, &task->comm);
}

static __always_inline SchedRecord sched_record(SchedRecordKind kind, uint64_t time_ns)
{
    uint32_t cpu = bpf_get_smp_processor_id();
    return (SchedRecord){{BPF_RECORD_OWN, BPF_SLOT_SWITCH, cpu, time_ns}, .kind = kind, .cpu = cpu};
}

static __always_inline void sched_submit(SchedRecord *record)
{
    ring_submit(BPF_SLOT_SWITCH, &record->header, sizeof *record, false);
}

/* No tracepoint marks the end of throttling, so each switch and interrupt on the CPU looks. */
__noinline int notice_release(void)
{
    CpuState *cpu = this_cpu_state();
    const int *flag = cpu ? cpu->throttled : NULL;
    int is_throttled;
    if (!flag || (bpf_probe_read_kernel(&is_throttled, sizeof is_throttled, flag), is_throttled))
        return 0;
    cpu->throttled = NULL;
    SchedRecord record = sched_record(SCHED_RELEASE, bpf_ktime_get_ns());
    record.quota = (uint64_t)flag;
    sched_submit(&record);
    return 0;
}
