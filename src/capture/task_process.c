#include "capture/task_process.h"

#include "capture/binaries.h"

/* There is no command line yet inside execve, and never one for a kernel thread. */
#define MAX_COMMAND_LINE_ATTEMPTS 3

TaskProcess *task_process_new(int32_t pid, const char *name, int64_t start_ns)
{
    TaskProcess *process = g_new0(TaskProcess, 1);
    process->pid = pid;
    process->start_ns = start_ns;
    process->features = ALL_FEATURES;
    g_strlcpy(process->name, name, sizeof process->name);
    process->threads = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    process->space = address_space_new();
    return process;
}

void task_process_free(TaskProcess *process)
{
    while (process) {
        TaskProcess *previous = process->previous;
        g_free(process->command_line);
        g_clear_pointer(&process->member, member_unref);
        g_hash_table_unref(process->threads);
        address_space_free(process->space);
        g_clear_pointer(&process->root, root_unref);
        g_clear_pointer(&process->jit, binary_unref);
        g_free(process);
        process = previous;
    }
}

TaskThread *task_process_thread(const TaskProcess *process, int32_t tid)
{
    return g_hash_table_lookup(process->threads, GINT_TO_POINTER(tid));
}

TaskThread *task_process_add_thread(TaskProcess *process, int32_t tid, const char *name)
{
    TaskThread *thread = task_process_thread(process, tid);
    if (thread && !thread->end_ns)
        return thread;
    thread = g_new(TaskThread, 1);
    *thread = (TaskThread){.tid = tid, .process = process};
    g_strlcpy(thread->name, name, sizeof thread->name);
    g_hash_table_insert(process->threads, GINT_TO_POINTER(tid), thread);
    process->live_threads++;
    return thread;
}

void task_thread_end(TaskThread *thread, int64_t time_ns)
{
    if (!thread->end_ns)
        thread->process->live_threads--;
    thread->end_ns = time_ns;
}

Binary *task_process_jit(TaskProcess *process, int32_t tid)
{
    if (!process->jit) {
        int32_t own_pid = procfs_innermost_pid(process->pid);
        g_autofree char *path =
            g_strdup_printf("/tmp/perf-%d.map", own_pid > 0 ? own_pid : process->pid);
        binaries_update_root(tid, &process->root);
        process->jit = binary_new(BINARY_JIT, path, -1, process->root);
    }
    return process->jit;
}

bool task_process_learn_command_line(TaskProcess *process, int32_t tid)
{
    if (process->command_line || process->member || process->end_ns ||
        process->command_line_attempts == MAX_COMMAND_LINE_ATTEMPTS)
        return false;
    process->command_line_attempts++;

    /* /proc is ahead of the events; another name there means another program. */
    g_autofree char *command_line = procfs_command_line(tid);
    TaskStatus status;
    if (command_line && procfs_read_status(process->pid, process->pid, &status) &&
        g_str_equal(status.name, process->name))
        process->command_line = g_steal_pointer(&command_line);
    return process->command_line != NULL;
}

void task_process_announce(const TaskProcess *process, Sink *sink)
{
    if (!process->id)
        return;
    const Member *member = process->member ?: &(Member){.command_line = process->command_line};
    sink->process(sink,
                  &(Process){process->id, process->pid, process->parent_pid, process->start_ns,
                             process->end_ns, member->name ?: process->name, member->command_line,
                             .container = member->container, .pod = member->pod});
}

void task_thread_announce(const TaskThread *thread, Sink *sink)
{
    if (thread->id)
        sink->thread(sink, &(Thread){thread->id, thread->process->id, thread->tid, thread->name});
}

void task_thread_announce_end(TaskThread *thread, Sink *sink)
{
    int64_t end_ns = thread->end_ns ?: thread->process->end_ns;
    if (!thread->id || !end_ns || thread->is_end_announced || !sink->thread_ended)
        return;
    thread->is_end_announced = true;
    sink->thread_ended(sink, thread->id, end_ns);
}
