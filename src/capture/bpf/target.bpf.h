/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* Which tasks are targets, and their ids in the recorder's PID namespace. A program's first act is
 * target_pid(), since the kernel runs it for every task on the machine. */
#pragma once

#include "capture/bpf/cgroup.bpf.h"

#define MAX_NAMESPACE_LEVEL 32

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, BPF_PID_LIMIT / 64);
    __type(key, uint32_t);
    __type(value, uint64_t);
} targets SEC(".maps");

uint32_t namespace_level; /* of the recorder's, once a task in it has been seen */

/* A task has a number in its own namespace and in each one above. 0 if ours is not among them. */
static __always_inline uint32_t visible_id(struct task_struct *task)
{
    struct pid *pid = BPF_CORE_READ(task, thread_pid);
    struct upid *numbers = __builtin_preserve_access_index(&pid->numbers[0]);
    if (!settings.pid_namespace)
        return BPF_CORE_READ(numbers, nr);

    uint32_t deepest = BPF_CORE_READ(pid, level);
    uint32_t level = namespace_level;
    for (int i = 0; i <= MAX_NAMESPACE_LEVEL && level <= deepest; i++, level++) {
        struct upid *number = (void *)numbers + level * bpf_core_type_size(struct upid);
        if (BPF_CORE_READ(number, ns, ns.inum) == settings.pid_namespace) {
            namespace_level = level;
            return BPF_CORE_READ(number, nr);
        }
    }
    return 0;
}

static __always_inline uint64_t *target_word(uint32_t pid)
{
    uint32_t index = pid / 64;
    return bpf_map_lookup_elem(&targets, &index);
}

static __always_inline uint32_t marked_pid(uint32_t pid)
{
    if (!settings.has_target_bitmap)
        return pid;
    const uint64_t *word = target_word(pid);
    return word && *word >> pid % 64 & 1 ? pid : 0;
}

/* The task's process if that is a target, else 0. */
static __always_inline uint32_t target_pid(struct task_struct *task)
{
    if (settings.cgroup_id && !is_in_target_cgroup((uint64_t)task))
        return 0;
    return marked_pid(settings.pid_namespace ? visible_id(BPF_CORE_READ(task, group_leader))
                                             : BPF_CORE_READ(task, tgid));
}

/* A new process is a target if its parent is. Deciding at each birth also covers reused PIDs, so a
 * target stays one to the very end of its exit. */
SEC("raw_tracepoint/sched_process_fork")
int follow_fork(struct bpf_raw_tracepoint_args *context)
{
    struct task_struct *parent = (void *)context->args[0], *child = (void *)context->args[1];
    if (BPF_CORE_READ(child, group_leader) != child)
        return 0;
    bool is_target = target_pid(parent);
    uint32_t pid = visible_id(child);
    uint64_t *word = target_word(pid);
    if (!pid || !word)
        return 0;

    /* 5.10 has no atomic OR. Nothing else changes this bit now, so adding does the same. */
    uint64_t bit = 1ull << pid % 64;
    if (is_target != (bool)(*word & bit))
        __sync_fetch_and_add(word, is_target ? bit : -bit);
    return 0;
}
