/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* Which tasks are targets, and their ids in the recorder's PID namespace. A program's first act is
 * target_pid(), since the kernel runs it for every task on the machine. */
#pragma once

#include "capture/bpf/cgroup.bpf.h"
#include "model/feature.h"

#define MAX_NAMESPACE_LEVEL 32

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, BPF_PID_LIMIT / 64);
    __type(key, uint32_t);
    __type(value, uint64_t);
} targets SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, BPF_MAX_MEMBERS);
    __type(key, uint32_t);
    __type(value, uint32_t); /* its features */
} members SEC(".maps");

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

static __always_inline uint32_t marked_pid(uint32_t pid, Feature feature)
{
    if (settings.has_roster) {
        const uint32_t *features = bpf_map_lookup_elem(&members, &(uint32_t){pid});
        return features && *features & feature ? pid : 0;
    }
    if (!settings.has_target_bitmap)
        return pid;
    const uint64_t *word = target_word(pid);
    return word && *word >> pid % 64 & 1 ? pid : 0;
}

static __always_inline uint32_t visible_pid(struct task_struct *task)
{
    return settings.pid_namespace ? visible_id(BPF_CORE_READ(task, group_leader))
                                  : BPF_CORE_READ(task, tgid);
}

/* The task's process if that is a target, and of a roster one with this feature; else 0. */
static __always_inline uint32_t target_pid_for(struct task_struct *task, Feature feature)
{
    if (settings.cgroup_id && !is_in_target_cgroup((uint64_t)task))
        return 0;
    return marked_pid(visible_pid(task), feature);
}

/* For what a roster cannot ask for. */
static __always_inline uint32_t target_pid(struct task_struct *task)
{
    return target_pid_for(task, 0);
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

static __always_inline int dismiss(struct task_struct *task)
{
    uint32_t pid = visible_pid(task);
    if (pid && bpf_map_lookup_elem(&members, &pid))
        bpf_map_delete_elem(&members, &pid);
    return 0;
}

/* A new process is no member, though the last to have its PID may have been. */
SEC("raw_tracepoint/sched_process_fork")
int dismiss_at_fork(struct bpf_raw_tracepoint_args *context)
{
    struct task_struct *child = (void *)context->args[1];
    return BPF_CORE_READ(child, group_leader) == child ? dismiss(child) : 0;
}

/* An exec renames the task before /proc shows the new program, so this cannot undo an entry that
 * was made for that one. sched_process_exec comes too late for it. */
SEC("raw_tracepoint/task_rename")
int dismiss_at_exec(void)
{
    struct task_struct *task = (void *)bpf_get_current_task();
    return BPF_CORE_READ_BITFIELD_PROBED(task, in_execve) ? dismiss(task) : 0;
}
