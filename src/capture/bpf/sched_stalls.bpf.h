/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* Page faults and block requests. */
#pragma once

#include "capture/bpf/sched_state.bpf.h"

#define FAULT_STACK_REUSE_NS 200000
#define REQUEST_OPERATION_MASK 0xff
#define REQUEST_READ 0

/* Faults are seen through perf's software events, which mark both their start and their end on
 * every architecture. In a burst from one instruction, most reuse the stack of an earlier one. */
SEC("?perf_event")
int sched_fault_begin(void *context)
{
    struct task_struct *task = (void *)bpf_get_current_task();
    uint32_t pid = target_pid(task);
    ThreadMemory *memory = pid ? thread_memory(bpf_get_current_pid_tgid()) : NULL;
    Scratch *scratch = memory ? scratch_in(BPF_SLOT_FAULT) : NULL;
    if (!scratch)
        return 0;
    memory->fault_start_ns = bpf_ktime_get_ns();
    if (!sched_settings.takes_stacks)
        return 0;

    const volatile Registers *registers = context;
#ifdef ARCH_X86_64
    uint64_t place = registers->ip ^ registers->sp << 24;
#else
    uint64_t place = registers->pc ^ registers->x[31] << 24;
#endif
    if (place == memory->fault_place &&
        memory->fault_start_ns - memory->fault_stack_ns < FAULT_STACK_REUSE_NS)
        return 0;
    stack_begin(scratch, BPF_SLOT_FAULT, task, pid);
    memory->fault_place = place;
    memory->fault_stack_ns = scratch->record.header.time_ns;
    stack_submit(scratch, BPF_SLOT_FAULT, stack_add_frames(scratch, BPF_SLOT_FAULT, task, context));
    return 0;
}

static __always_inline int end_fault(SchedRecordKind kind)
{
    Task *task = current_task(PROBED);
    uint32_t pid = task_target_pid(PROBED, task);
    ThreadMemory *memory = pid ? thread_memory(bpf_get_current_pid_tgid()) : NULL;
    if (!memory || !memory->fault_start_ns)
        return 0;
    SchedRecord record = sched_record(kind, bpf_ktime_get_ns());
    record.start_ns = memory->fault_start_ns;
    record.stack_ns = memory->fault_stack_ns;
    memory->fault_start_ns = 0;
    identify(PROBED, &record.subject, task, pid);
    sched_submit(&record);
    return 0;
}

SEC("?perf_event")
int sched_fault_minor(void)
{
    return end_fault(SCHED_MINOR_FAULT);
}

SEC("?perf_event")
int sched_fault_major(void)
{
    return end_fault(SCHED_MAJOR_FAULT);
}

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct gendisk___sched {
    char disk_name[32];
};

struct request_queue___sched {
    struct gendisk___sched *disk;
};

struct request___sched {
    struct request_queue___sched *q;
    struct gendisk___sched *rq_disk; /* until 5.17 */
    unsigned int cmd_flags;
};

#pragma clang attribute pop

#define Request struct request___sched

typedef struct {
    uint64_t start_ns;
    int32_t pid;
    int32_t tid;
} RequestOwner;

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 1); /* sized by the host */
    __type(key, Request *);
    __type(value, RequestOwner);
} request_owners SEC(".maps");

/* A request is queued by the thread that made it, and then issued by any. One that is never queued
 * is issued by its maker. Queueing also ends the claim to a request that was merged away. */
__noinline int claim_request(uint64_t request, uint32_t is_issue)
{
    Task *task = current_task(PROBED);
    uint32_t pid = task_target_pid(PROBED, task);
    const CpuState *cpu = this_cpu_state();
    if (!pid || !cpu || cpu->hard.is_active || cpu->soft.is_active) {
        if (!is_issue)
            bpf_map_delete_elem(&request_owners, &request);
        return 0;
    }
    SchedActor thread;
    identify(PROBED, &thread, task, pid);
    bpf_map_update_elem(&request_owners, &request,
                        &(RequestOwner){bpf_ktime_get_ns(), pid, thread.number},
                        is_issue ? BPF_NOEXIST : BPF_ANY);
    return 0;
}

/* The queue came first among the arguments until 5.11, and in some 5.10s. The kernel refuses to
 * attach a program that reads more arguments than there are, so the older form is tried first. */
#define REQUEST_TRACEPOINT(name, is_issue)                                                         \
    SEC("?raw_tracepoint/block_rq_" #name)                                                         \
    int sched_request_##name##_older(struct bpf_raw_tracepoint_args *context)                      \
    {                                                                                              \
        return claim_request(context->args[1], is_issue);                                          \
    }                                                                                              \
    SEC("?raw_tracepoint/block_rq_" #name)                                                         \
    int sched_request_##name(struct bpf_raw_tracepoint_args *context)                              \
    {                                                                                              \
        return claim_request(context->args[0], is_issue);                                          \
    }

REQUEST_TRACEPOINT(insert, false)
REQUEST_TRACEPOINT(issue, true)

SEC("?raw_tracepoint/block_rq_complete")
int sched_request_complete(struct bpf_raw_tracepoint_args *context)
{
    Request *request = (Request *)context->args[0];
    const RequestOwner *owner = bpf_map_lookup_elem(&request_owners, &request);
    if (!owner || !bpf_core_field_exists(request->cmd_flags))
        return 0;
    bool is_read = (BPF_CORE_READ(request, cmd_flags) & REQUEST_OPERATION_MASK) == REQUEST_READ;
    SchedRecord record = sched_record(is_read ? SCHED_READ : SCHED_WRITE, bpf_ktime_get_ns());
    record.start_ns = owner->start_ns;
    record.amount = context->args[2];
    record.subject =
        (SchedActor){.pid = owner->pid, .number = owner->tid, .kind = SCHED_ACTOR_THREAD};
    bpf_map_delete_elem(&request_owners, &request);

    struct gendisk___sched *disk = bpf_core_field_exists(request->rq_disk)
                                       ? BPF_CORE_READ(request, rq_disk)
                                       : BPF_CORE_READ(request, q, disk);
    record.other.kind = SCHED_ACTOR_DEVICE;
    bpf_core_read_str(record.other.name, sizeof record.other.name, &disk->disk_name);
    sched_submit(&record);
    return 0;
}
