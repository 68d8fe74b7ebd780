#include "capture/bpf/members.h"

#include <bpf/bpf.h>

#include "base/error.h"

#define FEATURES_IN_KERNEL (FEATURE_ON_CPU | FEATURE_OFF_CPU | FEATURE_MEMORY)

bool bpf_members_attach(BpfPrograms *programs, GError **error)
{
    programs->links.dismiss_at_fork = bpf_program__attach(programs->progs.dismiss_at_fork);
    if (programs->links.dismiss_at_fork)
        programs->links.dismiss_at_exec = bpf_program__attach(programs->progs.dismiss_at_exec);
    return programs->links.dismiss_at_exec || fail_errno(error, "cannot follow processes with BPF");
}

/* The entry is made empty, the program is checked, and only then is the entry filled in. An exec
 * before the check fails that, and one after it deletes the entry. */
bool bpf_members_change(BpfPrograms *programs, const FeatureChange *change)
{
    int fd = bpf_map__fd(programs->maps.members);
    int32_t pid = change->process->pid;
    uint32_t features = change->features & FEATURES_IN_KERNEL;
    if (features && bpf_map_update_elem(fd, &pid, &(uint32_t){0}, BPF_NOEXIST) < 0 &&
        errno != EEXIST)
        return false;
    TaskStatus status;
    if (features && procfs_program(pid, &status) == change->process->member->program)
        bpf_map_update_elem(fd, &pid, &features, BPF_EXIST);
    else
        bpf_map_delete_elem(fd, &pid);
    return true;
}
