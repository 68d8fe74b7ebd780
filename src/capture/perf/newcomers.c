#include "capture/perf/newcomers.h"

#include <fcntl.h>

#include "base/clock.h"
#include "base/descriptor.h"
#include "capture/procfs.h"

#define INTERVAL_NS (200 * NS_PER_MS)
/* To ask after more PIDs than this costs more than a list of all. */
#define MAX_ASKED 512

struct Newcomers {
    int last_pid_fd;
    int64_t looked_ns;
    /* The last PID given out, at the last call and at the one before. */
    int32_t last_pid;
    int32_t earlier_pid;
    GHashTable *met; /* a set: the PIDs that the last call examined */
};

/* It is the last word of both files that tell it. */
static int32_t read_last_pid(const Newcomers *newcomers)
{
    char text[128] = "";
    if (pread(newcomers->last_pid_fd, text, sizeof text - 1, 0) <= 0)
        return newcomers->last_pid;
    return (int32_t)g_ascii_strtoll(strrchr(text, ' ') ?: text, NULL, 10);
}

Newcomers *newcomers_new(void)
{
    Newcomers *newcomers = g_new0(Newcomers, 1);
    newcomers->last_pid_fd = open("/proc/sys/kernel/ns_last_pid", O_RDONLY | O_CLOEXEC);
    if (newcomers->last_pid_fd < 0)
        newcomers->last_pid_fd = open("/proc/loadavg", O_RDONLY | O_CLOEXEC);
    newcomers->earlier_pid = newcomers->last_pid = read_last_pid(newcomers);
    newcomers->met = g_hash_table_new(NULL, NULL);
    return newcomers;
}

void newcomers_free(Newcomers *newcomers)
{
    descriptor_clear(&newcomers->last_pid_fd);
    g_hash_table_unref(newcomers->met);
    g_free(newcomers);
}

/* The running processes among the PIDs after one and up to another, which may have wrapped. */
static GArray *list_between(int32_t after, int32_t last)
{
    if (last >= after && last - after <= MAX_ASKED) {
        GArray *pids = g_array_new(FALSE, FALSE, sizeof(int32_t));
        for (int32_t pid = after + 1; pid <= last; pid++) {
            if (procfs_cpu_ns(pid) >= 0)
                g_array_append_val(pids, pid);
        }
        return pids;
    }
    GArray *pids = procfs_list_processes();
    for (guint i = pids->len; i-- > 0;) {
        if ((uint32_t)(g_array_index(pids, int32_t, i) - after - 1) >= (uint32_t)(last - after))
            g_array_remove_index_fast(pids, i);
    }
    return pids;
}

/* A PID is given out a moment before its process shows, so each is looked for twice. */
GArray *newcomers_take(Newcomers *newcomers)
{
    int64_t now_ns = clock_now_ns();
    if (now_ns - newcomers->looked_ns < INTERVAL_NS)
        return NULL;
    newcomers->looked_ns = now_ns;
    int32_t after = newcomers->earlier_pid;
    newcomers->earlier_pid = newcomers->last_pid;
    newcomers->last_pid = read_last_pid(newcomers);
    if (after == newcomers->last_pid)
        return NULL;

    g_autoptr(GHashTable) met = g_steal_pointer(&newcomers->met);
    newcomers->met = g_hash_table_new(NULL, NULL);
    GArray *pids = list_between(after, newcomers->last_pid);
    for (guint i = pids->len; i-- > 0;) {
        int32_t pid = g_array_index(pids, int32_t, i);
        g_hash_table_add(newcomers->met, GINT_TO_POINTER(pid));
        TaskStatus status; /* a parent outside the namespace shows as 0 */
        if (g_hash_table_contains(met, GINT_TO_POINTER(pid)) ||
            !procfs_read_status(pid, pid, &status) || status.parent_pid != 0)
            g_array_remove_index_fast(pids, i);
    }
    if (pids->len)
        procfs_add_descendants(pids);
    return pids;
}
