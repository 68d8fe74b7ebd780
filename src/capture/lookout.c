#include "capture/lookout.h"

#include "base/clock.h"
#include "capture/procfs.h"

#define MAX_INTERVAL_NS (20 * NS_PER_S)

typedef struct {
    uint64_t program;
    int64_t first_ns;
    int64_t due_ns;
    int64_t cpu_ns;
    int64_t listed_ns;
} Watched;

struct Lookout {
    const Target *target;
    uint32_t features;
    GHashTable *watched; /* by PID */
};

Lookout *lookout_new(const Target *target, uint32_t features)
{
    Lookout *lookout = g_new(Lookout, 1);
    *lookout = (Lookout){target, features, g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    return lookout;
}

void lookout_free(Lookout *lookout)
{
    g_hash_table_unref(lookout->watched);
    g_free(lookout);
}

static bool take_if_due(Lookout *lookout, int32_t pid, int64_t now_ns)
{
    g_autoptr(Member) member = roster_find(lookout->target->roster, pid);
    if (!member)
        return false;
    Watched *watched = g_hash_table_lookup(lookout->watched, GINT_TO_POINTER(pid));
    if (!watched || watched->program != member->program) {
        watched = g_new(Watched, 1);
        *watched = (Watched){member->program, now_ns, .cpu_ns = -1};
        g_hash_table_insert(lookout->watched, GINT_TO_POINTER(pid), watched);
    }
    watched->listed_ns = now_ns;
    if (now_ns < watched->due_ns)
        return false;
    watched->due_ns = now_ns + MIN(now_ns - watched->first_ns, MAX_INTERVAL_NS);
    int64_t before_ns = watched->cpu_ns;
    watched->cpu_ns = procfs_cpu_ns(pid);
    return watched->cpu_ns != before_ns && target_admits(lookout->target, pid, lookout->features);
}

static gboolean is_unlisted(G_GNUC_UNUSED void *pid, void *watched, void *now_ns)
{
    return ((Watched *)watched)->listed_ns != *(int64_t *)now_ns;
}

GArray *lookout_take_due(Lookout *lookout)
{
    GArray *pids = target_list_with(lookout->target, lookout->features);
    int64_t now_ns = clock_now_ns();
    for (guint i = pids->len; lookout->target->roster && i-- > 0;) {
        if (!take_if_due(lookout, g_array_index(pids, int32_t, i), now_ns))
            g_array_remove_index_fast(pids, i);
    }
    g_hash_table_foreach_remove(lookout->watched, is_unlisted, &now_ns);
    return pids;
}

void lookout_restart(Lookout *lookout)
{
    g_hash_table_remove_all(lookout->watched);
}

void lookout_settle(Lookout *lookout, int32_t pid)
{
    Watched *watched = g_hash_table_lookup(lookout->watched, GINT_TO_POINTER(pid));
    if (watched)
        watched->due_ns = INT64_MAX;
}
