#include "capture/roster.h"

#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/descriptor.h"
#include "base/lock.h"

struct Roster {
    int change_fd;
    GMutex lock; /* over what follows */
    GCond hinted;
    GHashTable *members; /* by PID */
    GHashTable *changes; /* a set of PIDs */
    GHashTable *hints;   /* likewise */
    bool are_hints_sent;
};

static void clear_member(void *data)
{
    Member *member = data;
    g_free(member->name);
    g_free(member->container);
    g_free(member->pod);
    g_free(member->command_line);
}

void member_unref(Member *member)
{
    g_atomic_rc_box_release_full(member, clear_member);
}

static Member *copy_member(const Member *member)
{
    Member *copy = g_atomic_rc_box_new(Member);
    *copy = (Member){member->features,       member->program,
                     g_strdup(member->name), g_strdup(member->container),
                     g_strdup(member->pod),  g_strdup(member->command_line)};
    return copy;
}

static bool are_same(const Member *a, const Member *b)
{
    if (!a || !b)
        return a == b;
    return a->features == b->features && a->program == b->program && !g_strcmp0(a->name, b->name) &&
           !g_strcmp0(a->container, b->container) && !g_strcmp0(a->pod, b->pod) &&
           !g_strcmp0(a->command_line, b->command_line);
}

Roster *roster_new(void)
{
    Roster *roster = g_new(Roster, 1);
    *roster = (Roster){
        .change_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
        .members = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)member_unref),
        .changes = g_hash_table_new(NULL, NULL),
        .hints = g_hash_table_new(NULL, NULL),
    };
    g_mutex_init(&roster->lock);
    g_cond_init(&roster->hinted);
    return roster;
}

void roster_free(Roster *roster)
{
    g_hash_table_unref(roster->members);
    g_hash_table_unref(roster->changes);
    g_hash_table_unref(roster->hints);
    g_cond_clear(&roster->hinted);
    g_mutex_clear(&roster->lock);
    descriptor_clear(&roster->change_fd);
    g_free(roster);
}

void roster_put(Roster *roster, int32_t pid, const Member *member)
{
    void *key = GINT_TO_POINTER(pid);
    member = member && member->features ? member : NULL;
    LOCK_FOR_SCOPE(&roster->lock);
    if (are_same(member, g_hash_table_lookup(roster->members, key)))
        return;
    if (member)
        g_hash_table_insert(roster->members, key, copy_member(member));
    else
        g_hash_table_remove(roster->members, key);
    if (g_hash_table_add(roster->changes, key) && g_hash_table_size(roster->changes) == 1)
        eventfd_write(roster->change_fd, 1);
}

Member *roster_find(Roster *roster, int32_t pid)
{
    LOCK_FOR_SCOPE(&roster->lock);
    Member *member = g_hash_table_lookup(roster->members, GINT_TO_POINTER(pid));
    return member ? g_atomic_rc_box_acquire(member) : NULL;
}

GArray *roster_list(Roster *roster, uint32_t features)
{
    GArray *pids = g_array_new(FALSE, FALSE, sizeof(int32_t));
    LOCK_FOR_SCOPE(&roster->lock);
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, roster->members);
    for (void *pid, *member; g_hash_table_iter_next(&iterator, &pid, &member);) {
        if (((Member *)member)->features & features)
            g_array_append_vals(pids, &(int32_t){GPOINTER_TO_INT(pid)}, 1);
    }
    return pids;
}

static gboolean take_pid(void *pid, G_GNUC_UNUSED void *value, void *pids)
{
    g_array_append_vals(pids, &(int32_t){GPOINTER_TO_INT(pid)}, 1);
    return TRUE;
}

static GArray *take_pids(GHashTable *set)
{
    GArray *pids = g_array_new(FALSE, FALSE, sizeof(int32_t));
    g_hash_table_foreach_remove(set, take_pid, pids);
    return pids;
}

int roster_change_descriptor(const Roster *roster)
{
    return roster->change_fd;
}

GArray *roster_take_changes(Roster *roster)
{
    LOCK_FOR_SCOPE(&roster->lock);
    if (g_hash_table_size(roster->changes))
        eventfd_read(roster->change_fd, &(eventfd_t){0});
    return take_pids(roster->changes);
}

void roster_hint(Roster *roster, int32_t pid)
{
    LOCK_FOR_SCOPE(&roster->lock);
    g_hash_table_add(roster->hints, GINT_TO_POINTER(pid));
}

void roster_send_hints(Roster *roster)
{
    LOCK_FOR_SCOPE(&roster->lock);
    roster->are_hints_sent = g_hash_table_size(roster->hints);
    if (roster->are_hints_sent)
        g_cond_signal(&roster->hinted);
}

GArray *roster_wait_for_hints(Roster *roster, int64_t deadline_ns)
{
    LOCK_FOR_SCOPE(&roster->lock);
    while (!roster->are_hints_sent &&
           g_cond_wait_until(&roster->hinted, &roster->lock, deadline_ns / NS_PER_US + 1)) {
    }
    roster->are_hints_sent = false;
    return take_pids(roster->hints);
}
