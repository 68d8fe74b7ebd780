/* The flags -p, --cgroup and -a, which `record` and `stat` share. */
#pragma once

#include "capture/launch.h"
#include "capture/target.h"

typedef struct {
    char **pids;
    char *cgroup;
    gboolean all;
} TargetFlags;

static inline int target_flags_count(const TargetFlags *flags)
{
    return !!flags->pids + !!flags->cgroup + !!flags->all;
}

/* What they name; and if they name nothing, `launch`, which is then not NULL. */
Target *target_flags_find(const TargetFlags *flags, const Launch *launch, GError **error);
