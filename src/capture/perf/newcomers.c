#include "capture/perf/newcomers.h"

#include "base/clock.h"
#include "capture/procfs.h"

#define INTERVAL_NS (400 * NS_PER_MS)

struct Newcomers {
    GHashTable *known; /* a set of PIDs */
    int64_t looked_ns;
    int64_t last_pid;
    bool was_changing;
};

/* Gives the PIDs that were not there at the last call. */
static GArray *list_new(Newcomers *newcomers)
{
    g_autoptr(GHashTable) before = g_steal_pointer(&newcomers->known);
    newcomers->known = g_hash_table_new(NULL, NULL);
    GArray *pids = procfs_list_processes();
    for (guint i = pids->len; i-- > 0;) {
        void *pid = GINT_TO_POINTER(g_array_index(pids, int32_t, i));
        g_hash_table_add(newcomers->known, pid);
        if (!before || g_hash_table_contains(before, pid))
            g_array_remove_index_fast(pids, i);
    }
    return pids;
}

Newcomers *newcomers_new(void)
{
    Newcomers *newcomers = g_new0(Newcomers, 1);
    g_array_unref(list_new(newcomers));
    return newcomers;
}

void newcomers_free(Newcomers *newcomers)
{
    g_hash_table_unref(newcomers->known);
    g_free(newcomers);
}

/* A PID is given out a moment before /proc shows it, so each change counts twice. */
static bool may_have_changed(Newcomers *newcomers)
{
    int64_t last_pid = procfs_kernel_setting("ns_last_pid", -1);
    bool was_changing = newcomers->was_changing;
    newcomers->was_changing = last_pid < 0 || last_pid != newcomers->last_pid;
    newcomers->last_pid = last_pid;
    return was_changing || newcomers->was_changing;
}

GArray *newcomers_take(Newcomers *newcomers)
{
    int64_t now_ns = clock_now_ns();
    if (now_ns - newcomers->looked_ns < INTERVAL_NS)
        return NULL;
    newcomers->looked_ns = now_ns;
    if (!may_have_changed(newcomers))
        return NULL;

    /* A parent outside the namespace shows as 0. */
    GArray *pids = list_new(newcomers);
    for (guint i = pids->len; i-- > 0;) {
        int32_t pid = g_array_index(pids, int32_t, i);
        TaskStatus status;
        if (!procfs_read_status(pid, pid, &status) || status.parent_pid != 0)
            g_array_remove_index_fast(pids, i);
    }
    if (pids->len)
        procfs_add_descendants(pids);
    return pids;
}
