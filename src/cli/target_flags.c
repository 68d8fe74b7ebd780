#include "cli/target_flags.h"

#include "base/error.h"

Target *target_flags_find(const TargetFlags *flags, const Launch *launch, GError **error)
{
    if (target_flags_count(flags) > 1) {
        error_set(error, ERROR_USAGE, "-p, --cgroup and -a exclude each other. Give one.");
        return NULL;
    }
    if (flags->all)
        return target_new_all(error);
    if (flags->cgroup)
        return target_new_cgroup(flags->cgroup, error);
    if (!flags->pids)
        return target_new_command(launch_pid(launch), error);
    g_autofree char *list = g_strjoinv(",", flags->pids);
    return target_new_processes(list, error);
}
