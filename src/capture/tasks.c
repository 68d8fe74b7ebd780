#include "capture/tasks.h"

#include <unistd.h>

#include "base/clock.h"
#include "base/lock.h"
#include "capture/tasks_private.h"

/* A task is still sampled while it exits, and some events come late. */
#define KEEP_ENDED_NS (3 * NS_PER_S)
#define READOPTION_INTERVAL_NS (50 * NS_PER_MS)
#define UNKNOWN_NAME "[unknown]"

Tasks *tasks_new(Sink *sink)
{
    Tasks *tasks = g_new0(Tasks, 1);
    tasks->sink = sink;
    g_mutex_init(&tasks->lock);
    tasks->binaries = binaries_new();
    tasks->processes = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)task_process_free);
    return tasks;
}

void tasks_free(Tasks *tasks)
{
    g_hash_table_unref(tasks->processes);
    binaries_free(tasks->binaries);
    g_clear_pointer(&tasks->running, g_hash_table_unref);
    g_mutex_clear(&tasks->lock);
    g_free(tasks);
}

void tasks_observe(Tasks *tasks, TasksObserver observer, void *data)
{
    g_assert(tasks->observer_count < MAX_OBSERVERS);
    tasks->observers[tasks->observer_count].notify = observer;
    tasks->observers[tasks->observer_count++].data = data;
}

void tasks_notify(const Tasks *tasks, int32_t pid, const Mapping *mapping)
{
    for (size_t i = 0; i < tasks->observer_count; i++)
        tasks->observers[i].notify(tasks->observers[i].data, pid, mapping);
}

static void note_running(Tasks *tasks, int32_t pid, bool is_running)
{
    LOCK_FOR_SCOPE(&tasks->lock);
    if (!tasks->running)
        tasks->running = g_hash_table_new(NULL, NULL);
    if (is_running)
        g_hash_table_add(tasks->running, GINT_TO_POINTER(pid));
    else
        g_hash_table_remove(tasks->running, GINT_TO_POINTER(pid));
}

GArray *tasks_list_running(Tasks *tasks)
{
    LOCK_FOR_SCOPE(&tasks->lock);
    if (!tasks->running)
        return NULL;
    GArray *pids = g_array_new(FALSE, FALSE, sizeof(int32_t));
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, tasks->running);
    for (void *pid; g_hash_table_iter_next(&iterator, &pid, NULL);)
        g_array_append_vals(pids, &(int32_t){GPOINTER_TO_INT(pid)}, 1);
    return pids;
}

const TaskProcess *tasks_live_process(const Tasks *tasks, int32_t pid)
{
    const TaskProcess *process = tasks_latest(tasks, pid);
    return process && !process->end_ns ? process : NULL;
}

bool tasks_knows(const Tasks *tasks, int32_t pid)
{
    return tasks_latest(tasks, pid) != NULL;
}

static void announce_end(G_GNUC_UNUSED void *tid, void *thread, void *sink)
{
    task_thread_announce_end(thread, sink);
}

void tasks_end_process(Tasks *tasks, TaskProcess *process, int64_t time_ns)
{
    if (process->end_ns)
        return;
    process->end_ns = time_ns;
    note_running(tasks, process->pid, false);
    tasks_notify_features(tasks, process, process->features, 0, time_ns);
    g_hash_table_foreach(process->threads, announce_end, tasks->sink);
    task_process_announce(process, tasks->sink);
    tasks_notify(tasks, process->pid, NULL);
}

TaskProcess *tasks_begin_process(Tasks *tasks, int32_t pid, const char *name, int64_t time_ns)
{
    TaskProcess *process = task_process_new(pid, name, time_ns);
    if (tasks->roster)
        process->features = 0;
    process->previous = tasks_latest(tasks, pid);
    if (process->previous)
        tasks_end_process(tasks, process->previous, time_ns);
    g_hash_table_steal(tasks->processes, GINT_TO_POINTER(pid));
    g_hash_table_insert(tasks->processes, GINT_TO_POINTER(pid), process);
    note_running(tasks, pid, true);
    return process;
}

static void inherit(TaskProcess *process, const TaskProcess *origin, int32_t parent_pid)
{
    process->parent_pid = parent_pid;
    process->root = origin->root ? root_ref(origin->root) : NULL;
}

typedef struct {
    Tasks *tasks;
    TaskProcess *process;
    MappingOwner owner;
    uint64_t program; /* that a member was found to run, once that is checked */
} RegionContext;

static void add_region(void *data, const MappedRegion *region)
{
    const RegionContext *context = data;
    TaskProcess *process = context->process;
    g_autoptr(Binary) file = binaries_find(context->tasks->binaries, &context->owner, region);
    Mapping mapping = {
        .start = region->start,
        .end = region->end,
        .bias = file ? region->start - (region->inode ? region->offset : 0) : 0,
        .since_ns = context->owner.mapped_ns,
        .binary = file ? file : task_process_jit(process, context->owner.tid),
    };
    address_space_map(process->space, &mapping);
    tasks_notify(context->tasks, process->pid, &mapping);
}

static void end_thread(Tasks *tasks, TaskThread *thread, int64_t time_ns)
{
    task_thread_end(thread, time_ns);
    task_thread_announce_end(thread, tasks->sink);
    tasks_notify_thread(tasks, thread);
}

/* Returns a live thread, through which /proc shows the process's memory, or 0. */
static int32_t adopt_threads(Tasks *tasks, TaskProcess *process, int64_t time_ns)
{
    int32_t live_tid = 0;
    g_autoptr(GArray) tids = procfs_list_threads(process->pid);
    for (guint i = 0; i < tids->len; i++) {
        int32_t tid = g_array_index(tids, int32_t, i);
        TaskStatus status;
        if (!procfs_read_status(process->pid, tid, &status))
            continue;
        TaskThread *thread = task_process_thread(process, tid);
        if (!thread) {
            thread = task_process_add_thread(process, tid, status.name);
            tasks_notify_thread(tasks, thread);
        }
        if (status.is_dead)
            end_thread(tasks, thread, time_ns);
        else if (!live_tid)
            live_tid = tid;
    }
    if (!live_tid)
        tasks_end_process(tasks, process, time_ns);
    return live_tid;
}

/* A member is checked between the opening of its list of mappings and the first line's use. The
 * list is bound to the memory that it was opened on, so it cannot be of a later program. */
static void add_listed_region(void *data, const MappedRegion *region)
{
    RegionContext *context = data;
    const Member *member = context->process->member;
    TaskStatus status;
    if (member && !context->program)
        context->program = procfs_program(context->process->pid, &status);
    if (!member || context->program == member->program)
        add_region(context, region);
}

void tasks_read_process(Tasks *tasks, TaskProcess *process, int64_t time_ns)
{
    process->adopted_ns = time_ns;
    if (process->member && !(process->member->features & FEATURES_OF_PROFILES))
        return;
    int32_t tid = adopt_threads(tasks, process, time_ns);
    if (tid) {
        binaries_update_root(tid, &process->root);
        procfs_visit_code(tid, add_listed_region,
                          &(RegionContext){tasks, process, {tid, 0, &process->root}, 0});
    }
}

TaskProcess *tasks_adopt(Tasks *tasks, int32_t pid, int64_t time_ns)
{
    TaskProcess *process = tasks_latest(tasks, pid);
    if (tasks->roster && !process) {
        process = tasks_begin_process(tasks, pid, UNKNOWN_NAME, time_ns);
        tasks_dismiss(tasks, process, time_ns);
    }
    if (tasks->roster && process->end_ns)
        return process;

    TaskStatus status = {.name = UNKNOWN_NAME};
    bool exists = !tasks->roster && procfs_read_status(pid, pid, &status);
    if (!process || (exists && (process->end_ns || !g_str_equal(process->name, status.name)))) {
        process = tasks_begin_process(tasks, pid, status.name, time_ns);
        process->parent_pid = status.parent_pid;
    }
    tasks_read_process(tasks, process, time_ns);
    return process;
}

void tasks_hold(Tasks *tasks, int32_t pid, int64_t time_ns)
{
    TaskProcess *process = tasks_begin_process(tasks, pid, UNKNOWN_NAME, time_ns);
    process->parent_pid = getpid();
    process->is_held = true;
    binaries_update_root(pid, &process->root);
}

/* Otherwise a thread whose end was lost would be kept for as long as its process. */
static void end_vanished_threads(Tasks *tasks, const TaskProcess *process, int64_t time_ns)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, process->threads);
    for (TaskThread *thread; g_hash_table_iter_next(&iterator, NULL, (void **)&thread);) {
        TaskStatus status;
        if (!thread->end_ns && !procfs_read_status(process->pid, thread->tid, &status))
            end_thread(tasks, thread, time_ns);
    }
}

void tasks_resynchronise(Tasks *tasks, int64_t time_ns)
{
    g_autoptr(GList) pids = g_hash_table_get_keys(tasks->processes);
    for (const GList *pid = pids; pid; pid = pid->next) {
        if (tasks_latest(tasks, GPOINTER_TO_INT(pid->data))->end_ns)
            continue;
        const TaskProcess *process = tasks_adopt(tasks, GPOINTER_TO_INT(pid->data), time_ns);
        if (tasks->roster)
            end_vanished_threads(tasks, process, time_ns);
    }
}

static TaskProcess *find_process(Tasks *tasks, const TaskKey *key)
{
    TaskProcess *process = tasks_latest(tasks, key->pid);
    if (!process) {
        process = tasks_adopt(tasks, key->pid, key->time_ns);
        if (key->process_name && g_str_equal(process->name, UNKNOWN_NAME))
            g_strlcpy(process->name, key->process_name, sizeof process->name);
    }
    while (process->previous && key->time_ns < process->start_ns)
        process = process->previous;
    return process;
}

TaskThread *tasks_find(Tasks *tasks, const TaskKey *key)
{
    TaskProcess *process = find_process(tasks, key);
    TaskThread *thread = task_process_thread(process, key->tid);
    if (thread)
        return thread;
    TaskStatus status;
    if (!key->thread_name && process->features && procfs_read_status(key->pid, key->tid, &status))
        return task_process_add_thread(process, key->tid, status.name);
    return task_process_add_thread(process, key->tid,
                                   key->thread_name ? key->thread_name : process->name);
}

TaskThread *tasks_find_running(Tasks *tasks, const TaskKey *key, uint64_t pc)
{
    TaskThread *thread = tasks_find(tasks, key);
    const TaskProcess *process = thread->process;
    if (process->is_held || process != tasks_latest(tasks, key->pid) ||
        address_space_find(process->space, pc, INT64_MAX) ||
        key->time_ns - process->adopted_ns < READOPTION_INTERVAL_NS)
        return thread;
    tasks_adopt(tasks, key->pid, key->time_ns);
    return tasks_find(tasks, key);
}

uint32_t tasks_thread_id(Tasks *tasks, TaskThread *thread)
{
    TaskProcess *process = thread->process;
    if (task_process_learn_command_line(process, thread->tid) || !process->id) {
        if (!process->id)
            process->id = ++tasks->last_process_id;
        task_process_announce(process, tasks->sink);
    }
    if (!thread->id) {
        thread->id = ++tasks->last_thread_id;
        task_thread_announce(thread, tasks->sink);
        task_thread_announce_end(thread, tasks->sink);
    }
    return thread->id;
}

static gboolean is_thread_forgotten(G_GNUC_UNUSED void *tid, void *thread, void *before_ns)
{
    int64_t end_ns = ((TaskThread *)thread)->end_ns;
    return end_ns && end_ns < *(int64_t *)before_ns;
}

static gboolean is_process_forgotten(G_GNUC_UNUSED void *pid, void *value, void *data)
{
    TaskProcess *process = value;
    int64_t before_ns = *(int64_t *)data;
    g_hash_table_foreach_remove(process->threads, is_thread_forgotten, data);
    TaskProcess *oldest = process;
    while (oldest->previous && oldest->previous->end_ns >= before_ns)
        oldest = oldest->previous;
    g_clear_pointer(&oldest->previous, task_process_free);
    return process->end_ns && process->end_ns < before_ns;
}

void tasks_forget_the_ended(Tasks *tasks, int64_t now_ns)
{
    if (now_ns - tasks->swept_ns < NS_PER_S)
        return;
    tasks->swept_ns = now_ns;
    g_hash_table_foreach_remove(tasks->processes, is_process_forgotten,
                                &(int64_t){now_ns - KEEP_ENDED_NS});
}

/* Of a roster, only members with profiles have their threads and mappings followed. */
static bool is_followed(const Tasks *tasks, int32_t pid)
{
    const TaskProcess *process = tasks_live_process(tasks, pid);
    return !tasks->roster || (process && process->features & FEATURES_OF_PROFILES);
}

/* A roster's process has to be judged again after this. Returns false without a roster. */
static bool dismiss_member(Tasks *tasks, const TaskKey *key)
{
    TaskProcess *process = tasks->roster ? tasks_latest(tasks, key->pid) : NULL;
    if (process) {
        tasks_dismiss(tasks, process, key->time_ns);
        tasks_follow_roster(tasks, key->pid, key->time_ns); /* it may have been, already */
    }
    return tasks->roster;
}

/* A record may come twice, from two attachments, or tell what /proc has shown already. */
void tasks_forked(Tasks *tasks, const TaskKey *parent, const TaskKey *child)
{
    if ((child->pid != parent->pid && dismiss_member(tasks, child)) ||
        !is_followed(tasks, parent->pid))
        return;
    const TaskThread *creator = tasks_find(tasks, parent);
    TaskProcess *process =
        child->pid == parent->pid ? creator->process : tasks_latest(tasks, child->pid);
    if (child->pid != parent->pid && (!process || process->end_ns)) {
        process = tasks_begin_process(tasks, child->pid, creator->name, child->time_ns);
        inherit(process, creator->process, parent->pid);
        address_space_free(process->space);
        process->space = address_space_copy(creator->process->space);
        tasks_notify(tasks, child->pid, NULL);
    }
    tasks_notify_thread(tasks, task_process_add_thread(process, child->tid, creator->name));
}

void tasks_executed(Tasks *tasks, const TaskKey *key, const char *name)
{
    tasks_forget_the_ended(tasks, key->time_ns);
    if (dismiss_member(tasks, key))
        return;
    const TaskProcess *before = find_process(tasks, key);
    TaskProcess *process = tasks_begin_process(tasks, key->pid, name, key->time_ns);
    inherit(process, before, before->parent_pid);
    process->is_loading = true;
    task_process_add_thread(process, key->tid, name);
}

void tasks_renamed(Tasks *tasks, const TaskKey *key, const char *name)
{
    if (!is_followed(tasks, key->pid) &&
        (key->tid != key->pid || !tasks_live_process(tasks, key->pid)))
        return;
    TaskThread *thread = tasks_find(tasks, key);
    g_strlcpy(thread->name, name, sizeof thread->name);
    task_thread_announce(thread, tasks->sink);
    if (key->tid == key->pid) {
        g_strlcpy(thread->process->name, name, sizeof thread->process->name);
        task_process_announce(thread->process, tasks->sink);
    }
}

void tasks_mapped(Tasks *tasks, const TaskKey *key, const MappedRegion *region)
{
    if (!is_followed(tasks, key->pid))
        return;
    TaskProcess *process = find_process(tasks, key);
    add_region(&(RegionContext){tasks, process, {key->tid, key->time_ns, &process->root}, 0},
               region);
}

void tasks_exited(Tasks *tasks, const TaskKey *key)
{
    tasks_forget_the_ended(tasks, key->time_ns);
    TaskProcess *process = tasks_latest(tasks, key->pid);
    TaskThread *thread = process ? task_process_thread(process, key->tid) : NULL;
    if (!thread)
        return;
    end_thread(tasks, thread, key->time_ns);
    if (process->live_threads == 0 && is_followed(tasks, key->pid))
        tasks_end_process(tasks, process, key->time_ns);
}
