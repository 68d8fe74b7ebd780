#include "capture/target.h"

#include <dirent.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/error.h"
#include "capture/procfs.h"

/* PROC_PID_INIT_INO, the fixed inode number of the first PID namespace. */
#define FIRST_PID_NAMESPACE 0xeffffffc

static Target *target_new(TargetKind kind, GError **error)
{
    if (!procfs_check(error))
        return NULL;
    /* A kernel without PID namespaces has only the first. */
    struct stat namespace = {.st_ino = FIRST_PID_NAMESPACE};
    stat("/proc/self/ns/pid", &namespace);

    Target *target = g_new0(Target, 1);
    target->kind = kind;
    target->pids = g_array_new(FALSE, FALSE, sizeof(int32_t));
    target->pid_namespace = namespace.st_ino == FIRST_PID_NAMESPACE ? 0 : namespace.st_ino;
    return target;
}

void target_free(Target *target)
{
    g_array_unref(target->pids);
    g_free(target->cgroup_path);
    g_free(target);
}

Target *target_new_command(int32_t pid, GError **error)
{
    Target *target = target_new(TARGET_COMMAND, error);
    if (target)
        g_array_append_val(target->pids, pid);
    return target;
}

static bool is_running(int32_t pid)
{
    TaskStatus status;
    return procfs_read_status(pid, pid, &status) && (!status.is_dead || status.thread_count > 1);
}

static bool add_process(Target *target, const char *text, GError **error)
{
    guint64 number;
    if (!g_ascii_string_to_unsigned(text, 10, 1, INT32_MAX, &number, NULL))
        return fail(error, ERROR_USAGE, "'%s' is not a process id. Write -p 812 or -p 812,813.",
                    text);

    int32_t pid = procfs_process_of((int32_t)number);
    if (pid < 0 || !is_running(pid)) {
        return fail(error, ERROR_INPUT,
                    "there is no process %s: it has exited, or its id is from another PID "
                    "namespace. Look it up with ps.",
                    text);
    }
    for (guint i = 0; i < target->pids->len; i++) {
        if (g_array_index(target->pids, int32_t, i) == pid)
            return true;
    }
    g_array_append_val(target->pids, pid);
    return true;
}

Target *target_new_processes(const char *pid_list, GError **error)
{
    g_autoptr(Target) target = target_new(TARGET_PROCESSES, error);
    if (!target)
        return NULL;
    /* pidof separates by spaces, and pgrep by lines. */
    g_auto(GStrv) words = g_strsplit_set(pid_list, ", \n", -1);
    for (char **word = words; *word; word++) {
        if (**word && !add_process(target, *word, error))
            return NULL;
    }
    if (target->pids->len == 0) {
        error_set(error, ERROR_USAGE, "-p names no process. Write -p 812 or -p 812,813.");
        return NULL;
    }
    return g_steal_pointer(&target);
}

static bool is_cgroup(const char *path)
{
    struct statfs system;
    return g_file_test(path, G_FILE_TEST_IS_DIR) && statfs(path, &system) == 0 &&
           (system.f_type == CGROUP2_SUPER_MAGIC || system.f_type == CGROUP_SUPER_MAGIC);
}

Target *target_new_cgroup(const char *path, GError **error)
{
    /* As perf does, also take a name as /proc/PID/cgroup shows it. */
    static const char *const mounts[] = {"", "/sys/fs/cgroup/perf_event", "/sys/fs/cgroup/unified",
                                         "/sys/fs/cgroup"};
    for (size_t i = 0; i < G_N_ELEMENTS(mounts); i++) {
        g_autofree char *candidate = g_build_filename(mounts[i], path, NULL);
        struct stat folder;
        if (!*path || !is_cgroup(candidate) || stat(candidate, &folder) < 0)
            continue;
        Target *target = target_new(TARGET_CGROUP, error);
        if (target) {
            target->cgroup_path = g_steal_pointer(&candidate);
            target->cgroup_id = folder.st_ino;
        }
        return target;
    }
    error_set(error, ERROR_INPUT,
              "%s is not a cgroup. Give a folder under /sys/fs/cgroup; /proc/PID/cgroup names a "
              "process's own.",
              path);
    return NULL;
}

Target *target_new_all(GError **error)
{
    Target *target = target_new(TARGET_MACHINE, error);
    if (target && target->pid_namespace)
        target->kind = TARGET_NAMESPACE;
    return target;
}

Target *target_new_roster(Roster *roster, const char *cgroup_path, GError **error)
{
    Target *target = cgroup_path ? target_new_cgroup(cgroup_path, error) : target_new_all(error);
    if (target)
        target->roster = roster;
    return target;
}

static void add_cgroup_members(const char *path, GArray *pids)
{
    g_autofree char *list_path = g_build_filename(path, "cgroup.procs", NULL);
    g_autofree char *list = NULL;
    if (!g_file_get_contents(list_path, &list, NULL, NULL))
        return;
    g_auto(GStrv) lines = g_strsplit(list, "\n", -1);
    for (char **line = lines; *line; line++) {
        int32_t pid = (int32_t)g_ascii_strtoll(*line, NULL, 10);
        if (pid > 0)
            g_array_append_val(pids, pid);
    }

    DIR *directory = opendir(path);
    for (const struct dirent *entry; directory && (entry = readdir(directory));) {
        if (entry->d_type != DT_DIR || g_str_equal(entry->d_name, ".") ||
            g_str_equal(entry->d_name, ".."))
            continue;
        g_autofree char *child = g_build_filename(path, entry->d_name, NULL);
        add_cgroup_members(child, pids);
    }
    g_clear_pointer(&directory, closedir);
}

GArray *target_list_processes(const Target *target)
{
    if (target->kind == TARGET_NAMESPACE || target->kind == TARGET_MACHINE)
        return procfs_list_processes();
    GArray *pids = g_array_copy(target->pids);
    if (target->kind == TARGET_PROCESSES)
        procfs_add_descendants(pids);
    if (target->kind == TARGET_CGROUP)
        add_cgroup_members(target->cgroup_path, pids);
    return pids;
}

GArray *target_list_with(const Target *target, uint32_t features)
{
    return target->roster ? roster_list(target->roster, features) : target_list_processes(target);
}

bool target_admits(const Target *target, int32_t pid, uint32_t features)
{
    if (!target->roster)
        return true;
    g_autoptr(Member) member = roster_find(target->roster, pid);
    TaskStatus status;
    return member && member->features & features && procfs_program(pid, &status) == member->program;
}

bool target_has_ended(const Target *target)
{
    for (guint i = 0; i < target->pids->len; i++) {
        if (is_running(g_array_index(target->pids, int32_t, i)))
            return false;
    }
    return target->kind == TARGET_PROCESSES;
}

char *target_describe(const Target *target)
{
    switch (target->kind) {
    case TARGET_COMMAND:
        return g_strdup("the command");
    case TARGET_CGROUP:
        return g_strconcat("cgroup ", target->cgroup_path, NULL);
    case TARGET_NAMESPACE:
        return g_strdup("this PID namespace");
    case TARGET_MACHINE:
        return g_strdup("the whole machine");
    default:
        break;
    }
    GString *text = g_string_new(target->pids->len == 1 ? "process" : "processes");
    for (guint i = 0; i < target->pids->len; i++)
        g_string_append_printf(text, "%s %d", i ? "," : "",
                               g_array_index(target->pids, int32_t, i));
    return g_string_free(text, FALSE);
}
