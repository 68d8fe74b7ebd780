/* What to record. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "capture/roster.h"

typedef enum {
    TARGET_COMMAND,   /* a launched process, held before its exec, and all that it starts */
    TARGET_PROCESSES, /* running processes and their descendants */
    TARGET_CGROUP,    /* a cgroup and those beneath it */
    TARGET_NAMESPACE, /* every process of our PID namespace, which is not the first */
    TARGET_MACHINE,   /* every process */
} TargetKind;

typedef struct {
    TargetKind kind;
    GArray *pids;           /* COMMAND and PROCESSES: int32_t */
    char *cgroup_path;      /* CGROUP */
    uint64_t cgroup_id;     /* CGROUP: its folder's inode number */
    uint32_t pid_namespace; /* the inode number of ours, or 0 if that is the first */
    Roster *roster;         /* if set, only its members are recorded; borrowed */
} Target;

Target *target_new_command(int32_t pid, GError **error);
Target *target_new_processes(const char *pid_list, GError **error); /* "812,813" */
Target *target_new_cgroup(const char *path, GError **error);
Target *target_new_all(GError **error);
/* The roster's members among all processes, or among a cgroup's if a path is given. */
Target *target_new_roster(Roster *roster, const char *cgroup_path, GError **error);
void target_free(Target *target);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Target, target_free)

/* The processes that belong to it now, parents first: a new array of int32_t. */
GArray *target_list_processes(const Target *target);

/* The same, but of a roster only the members with any of these features. */
GArray *target_list_with(const Target *target, uint32_t features);

/* False if there is a roster, and it does not give any of these features to the program that the
 * process is running now. Ask just before touching a process. */
bool target_admits(const Target *target, int32_t pid, uint32_t features);

/* True once all the processes named by TARGET_PROCESSES have exited. */
bool target_has_ended(const Target *target);

/* "process 4211", "cgroup /sys/fs/cgroup/robot": a new string for messages. */
char *target_describe(const Target *target);

/* For messages: the words that suit `record` and its flags, or the agent and its keys. */
static inline const char *target_wording(const Target *target, const char *for_record,
                                         const char *for_agent)
{
    return target->roster ? for_agent : for_record;
}
