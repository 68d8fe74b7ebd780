#include "capture/trace/watcher.h"

#include <signal.h>

#include "capture/bpf/session.h"
#include "capture/trace/follower.h"

struct Watcher {
    Capture *capture;
    Attacher *attacher;
    Follower *follower;   /* NULL unless a command was launched */
    bool has_met_command; /* atomic */
    GError *refusal;      /* at that meeting */
};

static bool visit_held(void *data, int32_t pid)
{
    Watcher *watcher = data;
    if (__atomic_load_n(&watcher->has_met_command, __ATOMIC_RELAXED)) {
        attacher_attach_or_warn(watcher->attacher, pid);
    } else {
        if (!attacher_attach(watcher->attacher, pid, &watcher->refusal))
            kill(pid, SIGKILL);
        __atomic_store_n(&watcher->has_met_command, true, __ATOMIC_RELAXED);
    }
    return !attacher_sees_ptrace(watcher->attacher, pid);
}

static void observe_tasks(void *data, int32_t pid, const Mapping *mapping)
{
    const Watcher *watcher = data;
    if (mapping && mapping->binary->kind != BINARY_ELF)
        return;
    if (!watcher->follower)
        attacher_notify(watcher->attacher, pid, true);
    else if (__atomic_load_n(&watcher->has_met_command, __ATOMIC_RELAXED))
        attacher_notify(watcher->attacher, pid, !follower_is_in_time(watcher->follower, pid));
}

static void follow_command(Watcher *watcher, double budget)
{
    Capture *capture = watcher->capture;
    watcher->follower = follower_new(&(FollowerOptions){
        .command_pid = g_array_index(capture->target->pids, int32_t, 0),
        .programs = bpf_session_programs(capture->bpf),
        .budget = budget,
        .sink = capture->sink,
        .visit = visit_held,
        .data = watcher,
    });
    if (!watcher->follower)
        sink_warn(capture->sink, "the command cannot wait for its probes (ptrace: %s)",
                  g_strerror(errno));
}

static bool attach_to_running(const Watcher *watcher, GError **error)
{
    g_autoptr(GArray) pids = target_list_processes(watcher->capture->target);
    for (guint i = 0; i < pids->len; i++) {
        if (!attacher_attach(watcher->attacher, g_array_index(pids, int32_t, i), error))
            return false;
    }
    return true;
}

Watcher *watcher_new(Capture *capture, Attacher *attacher, double budget, GError **error)
{
    g_autofree Watcher *watcher = g_new(Watcher, 1);
    *watcher = (Watcher){.capture = capture, .attacher = attacher};
    if (capture->target->kind == TARGET_COMMAND)
        follow_command(watcher, budget);
    else if (!attach_to_running(watcher, error))
        return NULL;
    tasks_observe(capture->tasks, observe_tasks, watcher);
    return g_steal_pointer(&watcher);
}

void watcher_free(Watcher *watcher)
{
    g_clear_pointer(&watcher->follower, follower_free);
    g_clear_error(&watcher->refusal);
    g_free(watcher);
}

bool watcher_meet_command(Watcher *watcher, GError **error)
{
    if (!watcher->follower)
        return true;
    follower_wait_for_command(watcher->follower);
    __atomic_store_n(&watcher->has_met_command, true, __ATOMIC_RELAXED);
    if (!watcher->refusal)
        return true;
    g_propagate_error(error, g_steal_pointer(&watcher->refusal));
    return false;
}
