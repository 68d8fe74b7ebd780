/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* Whether a task is in the target cgroup. It goes by the hierarchy that has the perf_event
 * controller, as perf's own events do, so it holds for both versions. */
#pragma once

#include "capture/bpf/kernel.bpf.h"

#define MAX_CGROUP_DEPTH 64

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct kernfs_node___member {
    __u64 id; /* the folder's inode number */
};

struct cgroup___member {
    struct kernfs_node___member *kn;
};

struct cgroup_subsys_state___member {
    struct cgroup___member *cgroup;
    struct cgroup_subsys_state___member *parent;
};

struct css_set___member {
    struct cgroup_subsys_state___member *subsys[1];
};

struct task_struct___member {
    struct css_set___member *cgroups;
};

#pragma clang attribute pop

enum cgroup_subsys_id___member {
    perf_event_cgrp_id___member
};

/* Kernels without the controller never get here, since perf refuses the cgroup first. */
__noinline int is_in_target_cgroup(uint64_t task)
{
    if (!bpf_core_enum_value_exists(enum cgroup_subsys_id___member, perf_event_cgrp_id___member))
        return false;
    struct css_set___member *set = BPF_CORE_READ((struct task_struct___member *)task, cgroups);
    void *const *controllers = (void *)&set->subsys[0];
    struct cgroup_subsys_state___member *level = NULL;
    bpf_probe_read_kernel(&level, sizeof(void *),
                          controllers + bpf_core_enum_value(enum cgroup_subsys_id___member,
                                                            perf_event_cgrp_id___member));
#pragma nounroll
    for (int i = 0; i < MAX_CGROUP_DEPTH && level; i++, level = BPF_CORE_READ(level, parent)) {
        if (BPF_CORE_READ(level, cgroup, kn, id) == settings.cgroup_id)
            return true;
    }
    return false;
}
