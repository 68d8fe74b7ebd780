/* The part of the task registry that follows a roster. */
#include "capture/tasks_private.h"

#include "base/clock.h"

/* A program that is run more often than this keeps its tables and symbols. */
#define FILE_SWEEP_INTERVAL_NS (60 * NS_PER_S)

void tasks_use_roster(Tasks *tasks, Roster *roster)
{
    tasks->roster = roster;
}

bool tasks_has_roster(const Tasks *tasks)
{
    return tasks->roster;
}

void tasks_observe_members(Tasks *tasks, const MemberObserver *observer)
{
    g_assert(tasks->member_observer_count < MAX_OBSERVERS);
    if (tasks->roster)
        tasks->member_observers[tasks->member_observer_count++] = *observer;
}

void tasks_notify_features(const Tasks *tasks, TaskProcess *process, uint32_t before,
                           uint32_t after, int64_t time_ns)
{
    FeatureChange change = {process, after & ~before, before & ~after, after, time_ns};
    for (size_t i = 0; before != after && i < tasks->member_observer_count; i++)
        tasks->member_observers[i].change_features(tasks->member_observers[i].data, &change);
}

void tasks_notify_thread(const Tasks *tasks, const TaskThread *thread)
{
    for (size_t i = 0; !thread->process->end_ns && i < tasks->member_observer_count; i++) {
        if (tasks->member_observers[i].change_thread)
            tasks->member_observers[i].change_thread(tasks->member_observers[i].data, thread);
    }
}

void tasks_expect_thread(const Tasks *tasks, int32_t pid, int32_t tid)
{
    for (size_t i = 0; i < tasks->member_observer_count; i++) {
        if (tasks->member_observers[i].expect_thread)
            tasks->member_observers[i].expect_thread(tasks->member_observers[i].data, pid, tid);
    }
}

void tasks_dismiss(Tasks *tasks, TaskProcess *process, int64_t time_ns)
{
    tasks_end_process(tasks, process, time_ns);
    process->features = 0;
}

bool tasks_may_read(const Tasks *tasks, const TaskProcess *process)
{
    if (!tasks->roster)
        return true;
    g_autoptr(Member) member = roster_find(tasks->roster, process->pid);
    return member && member->features & FEATURES_OF_PROFILES && process->member &&
           member->program == process->member->program;
}

static TaskProcess *admit(Tasks *tasks, int32_t pid, const Member *member, int64_t time_ns)
{
    TaskStatus status;
    if (procfs_program(pid, &status) != member->program)
        return NULL;
    TaskProcess *process = tasks_begin_process(tasks, pid, status.name, time_ns);
    process->parent_pid = status.parent_pid;
    return process;
}

/* Observers hear of the features last, when all that they may ask for is known. */
static void change_features(Tasks *tasks, TaskProcess *process, int64_t time_ns)
{
    uint32_t before = process->features, after = process->member->features;
    if (before & FEATURES_OF_PROFILES && !(after & FEATURES_OF_PROFILES)) {
        address_space_free(process->space);
        process->space = address_space_new();
        g_clear_pointer(&process->root, root_unref);
        g_clear_pointer(&process->jit, binary_unref);
        tasks_notify(tasks, process->pid, NULL);
    }
    if (!(before & FEATURES_OF_PROFILES))
        tasks_read_process(tasks, process, time_ns);
    if (process->end_ns)
        return;
    process->features = after;
    tasks_notify_features(tasks, process, before, after, time_ns);
}

void tasks_follow_roster(Tasks *tasks, int32_t pid, int64_t time_ns)
{
    if (!tasks->roster)
        return;
    tasks_forget_the_ended(tasks, time_ns);
    g_autoptr(Member) member = roster_find(tasks->roster, pid);
    TaskProcess *process = tasks_latest(tasks, pid);
    if (process && !process->end_ns && (!member || member->program != process->member->program))
        tasks_dismiss(tasks, process, time_ns);
    if (member && (!process || process->end_ns))
        process = admit(tasks, pid, member, time_ns);
    if (!member || !process || member == process->member)
        return;
    g_clear_pointer(&process->member, member_unref);
    process->member = g_steal_pointer(&member);
    if (process->features != process->member->features)
        change_features(tasks, process, time_ns);
    task_process_announce(process, tasks->sink);
}

static void list_binaries(G_GNUC_UNUSED void *pid, void *process, void *mapped)
{
    address_space_list_binaries(((TaskProcess *)process)->space, mapped);
}

/* An open file keeps a deleted program on the disk, and its container's file system mounted. */
void tasks_tidy(Tasks *tasks, int64_t now_ns)
{
    tasks_forget_the_ended(tasks, now_ns);
    if (now_ns - tasks->files_swept_ns < FILE_SWEEP_INTERVAL_NS)
        return;
    tasks->files_swept_ns = now_ns;
    g_autoptr(GHashTable) mapped = g_hash_table_new(NULL, NULL);
    g_hash_table_foreach(tasks->processes, list_binaries, mapped);
    binaries_tidy(tasks->binaries, mapped);
}
