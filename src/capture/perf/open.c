#include "capture/perf/open.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/cpu_list.h"
#include "base/error.h"
#include "capture/procfs.h"

int perf_open(struct perf_event_attr *attributes, int subject, int cpu, int group_fd,
              unsigned long flags)
{
    return (int)syscall(SYS_perf_event_open, attributes, subject, cpu, group_fd,
                        flags | PERF_FLAG_FD_CLOEXEC);
}

bool perf_fail_to_open(const char *verb, const Target *target, GError **error)
{
    int number = errno;
    g_autofree char *whom = target_describe(target);
    g_autofree char *what = g_strconcat(verb, " ", whom, NULL);
    if (number == ENOSYS) {
        return fail(error, ERROR_UNSUPPORTED,
                    "cannot %s: this kernel lacks perf events (CONFIG_PERF_EVENTS).", what);
    }
    if (number == EMFILE) {
        return fail(error, ERROR_SYSTEM,
                    "cannot %s: that takes a descriptor per thread and CPU. Raise 'ulimit -Hn'.",
                    what);
    }
    if (target->cgroup_path && (number == ENOENT || number == EBADF)) {
        return fail(error, ERROR_INPUT,
                    "cannot %s: its hierarchy lacks the perf_event controller. Name the cgroup "
                    "in the one that has it, usually version 2.",
                    what);
    }
    errno = number;
    if (number != EACCES && number != EPERM)
        return fail_errno(error, "cannot %s", what);

    int64_t paranoid = procfs_kernel_setting("perf_event_paranoid", 2);
    int64_t enough = target->kind == TARGET_CGROUP || target->kind == TARGET_MACHINE ? 0 : 2;
    g_autofree char *remedy =
        geteuid() == 0      ? g_strdup("Give this container CAP_PERFMON or CAP_SYS_ADMIN.")
        : paranoid > enough ? g_strdup_printf("Run with sudo, or allow it with 'sudo sysctl "
                                              "kernel.perf_event_paranoid=%" PRId64 "'.",
                                              enough)
                            : g_strdup("It is another user's, or a security policy forbids perf "
                                       "events. Run with sudo.");
    return fail(error, ERROR_PERMISSION,
                "cannot %s: permission denied (perf_event_paranoid is %" PRId64 "). %s", what,
                paranoid, remedy);
}

static bool includes(const GArray *ranges, guint64 cpu)
{
    for (guint i = 0; i < ranges->len; i++) {
        CpuRange range = g_array_index(ranges, CpuRange, i);
        if (cpu >= range.first && cpu <= range.last)
            return true;
    }
    return false;
}

GArray *perf_list_cpus(const char *list, GError **error)
{
    g_autofree char *text = NULL;
    g_autoptr(GArray) online = g_array_new(FALSE, FALSE, sizeof(CpuRange));
    g_autoptr(GArray) wanted = g_array_new(FALSE, FALSE, sizeof(CpuRange));
    if (!g_file_get_contents("/sys/devices/system/cpu/online", &text, NULL, error) ||
        !cpu_list_parse(g_strchomp(text), online, error) ||
        (list && *list && !cpu_list_parse(list, wanted, error)))
        return NULL;
    GArray *cpus = g_array_new(FALSE, FALSE, sizeof(int));
    for (guint i = 0; i < online->len; i++) {
        CpuRange range = g_array_index(online, CpuRange, i);
        for (int cpu = (int)range.first; cpu <= (int)range.last; cpu++) {
            if (!list || includes(wanted, cpu))
                g_array_append_val(cpus, cpu);
        }
    }
    return cpus;
}

void perf_raise_limits(void)
{
    static const int resources[] = {RLIMIT_NOFILE, RLIMIT_MEMLOCK};
    for (size_t i = 0; i < G_N_ELEMENTS(resources); i++) {
        struct rlimit limit;
        if (getrlimit(resources[i], &limit) == 0)
            setrlimit(resources[i], &(struct rlimit){limit.rlim_max, limit.rlim_max});
    }
}
