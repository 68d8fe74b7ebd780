#include "analysis/tasks.h"

#include "store/pair_table.h"

static int compare_names(const void *left, const void *right)
{
    const TaskShare *a = left, *b = right;
    int order = strcmp(a->process, b->process);
    return order ? order : g_strcmp0(a->thread, b->thread);
}

static int compare_weights(const void *left, const void *right)
{
    const TaskShare *a = left, *b = right;
    return (a->weight < b->weight) - (a->weight > b->weight);
}

static GArray *each_task(const Profile *profile, bool by_thread)
{
    GArray *tasks = g_array_new(FALSE, FALSE, sizeof(TaskShare));
    g_auto(PairTable) positions = {0};
    for (guint i = 0; i < profile->entries->len; i++) {
        const ProfileEntry *entry = &g_array_index(profile->entries, ProfileEntry, i);
        const Thread *thread = entry->thread;
        uint32_t *position =
            pair_table_claim(&positions, thread->process_id, by_thread ? thread->id : 0);
        if (!*position) {
            const Process *process = recording_process(profile->recording, thread->process_id);
            TaskShare task = {process->name,
                              by_thread ? thread->name : NULL,
                              1,
                              process->pid,
                              by_thread ? thread->tid : 0,
                              0,
                              process->host,
                              process->container,
                              process->pod};
            *position = g_array_append_val(tasks, task)->len;
        }
        g_array_index(tasks, TaskShare, *position - 1).weight += profile_weight(profile, entry);
    }
    return tasks;
}

static void keep_if_shared(const char **label, const char *other)
{
    if (g_strcmp0(*label, other) != 0)
        *label = NULL;
}

static GArray *merge_crowds(const Profile *profile, bool by_thread)
{
    g_autoptr(GArray) tasks = each_task(profile, by_thread);
    g_array_sort(tasks, compare_names);
    const TaskShare *all = (const TaskShare *)tasks->data;
    GArray *rows = g_array_new(FALSE, FALSE, sizeof(TaskShare));
    for (guint first = 0; first < tasks->len;) {
        TaskShare crowd = all[first];
        for (guint i = first + 1; i < tasks->len && compare_names(&crowd, &all[i]) == 0; i++) {
            crowd.members++;
            crowd.weight += all[i].weight;
            keep_if_shared(&crowd.host, all[i].host);
            keep_if_shared(&crowd.container, all[i].container);
            keep_if_shared(&crowd.pod, all[i].pod);
        }
        if (crowd.members > TASKS_MAX_LISTED_APART)
            g_array_append_val(rows, crowd);
        else
            g_array_append_vals(rows, &all[first], crowd.members);
        first += crowd.members;
    }
    g_array_sort(rows, compare_weights);
    return rows;
}

GArray *tasks_by_process(const Profile *profile)
{
    return merge_crowds(profile, false);
}

GArray *tasks_by_thread(const Profile *profile)
{
    return merge_crowds(profile, true);
}
