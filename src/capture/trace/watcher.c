#include "capture/trace/watcher.h"

#include <signal.h>

#include "capture/bpf/session.h"
#include "capture/trace/follower.h"

struct Watcher {
    Source source;
    Capture *capture;
    double budget;
    GPtrArray *attachers;
    Follower *follower;   /* NULL unless a command was launched */
    bool has_met_command; /* atomic */
    GError *refusal;      /* at that meeting */
};

static bool visit_held(void *data, int32_t pid)
{
    Watcher *watcher = data;
    bool is_command = !__atomic_load_n(&watcher->has_met_command, __ATOMIC_RELAXED);
    bool needs_ptrace = false;
    for (guint i = 0; i < watcher->attachers->len; i++) {
        Attacher *attacher = watcher->attachers->pdata[i];
        if (!is_command)
            attacher_attach_or_warn(attacher, pid);
        else if (!watcher->refusal && !attacher_attach(attacher, pid, &watcher->refusal))
            kill(pid, SIGKILL);
        needs_ptrace |= attacher_sees_ptrace(attacher, pid);
    }
    __atomic_store_n(&watcher->has_met_command, true, __ATOMIC_RELAXED);
    return !needs_ptrace;
}

static void observe_tasks(void *data, int32_t pid, const Mapping *mapping)
{
    const Watcher *watcher = data;
    if ((mapping && mapping->binary->kind != BINARY_ELF) ||
        (watcher->follower && !__atomic_load_n(&watcher->has_met_command, __ATOMIC_RELAXED)))
        return;
    /* A roster's members are known to be met late. */
    bool is_late = watcher->follower ? !follower_is_in_time(watcher->follower, pid)
                                     : !watcher->capture->target->roster;
    for (guint i = 0; i < watcher->attachers->len; i++)
        attacher_notify(watcher->attachers->pdata[i], pid, is_late);
}

static void change_features(void *watcher, const FeatureChange *change)
{
    if ((change->gained | change->lost) & FEATURE_MEMORY)
        observe_tasks(watcher, change->process->pid, NULL);
}

static void follow_command(Watcher *watcher)
{
    Capture *capture = watcher->capture;
    watcher->follower = follower_new(&(FollowerOptions){
        .command_pid = g_array_index(capture->target->pids, int32_t, 0),
        .programs = bpf_session_programs(capture->bpf),
        .budget = watcher->budget,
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
        for (guint j = 0; j < watcher->attachers->len; j++) {
            if (!attacher_attach(watcher->attachers->pdata[j], g_array_index(pids, int32_t, i),
                                 error))
                return false;
        }
    }
    return true;
}

static bool start(Source *source, GError **error)
{
    Watcher *watcher = (Watcher *)source;
    if (!watcher->attachers->len)
        return true;
    if (watcher->capture->target->kind == TARGET_COMMAND)
        follow_command(watcher);
    else if (!watcher->capture->target->roster && !attach_to_running(watcher, error))
        return false;
    tasks_observe(watcher->capture->tasks, observe_tasks, watcher);
    tasks_observe_members(watcher->capture->tasks,
                          &(MemberObserver){.change_features = change_features, .data = watcher});
    return true;
}

static void stop(G_GNUC_UNUSED Source *source)
{
}

static void free_source(Source *source)
{
    g_autofree Watcher *watcher = (Watcher *)source;
    watcher->capture->watcher = NULL;
    g_clear_pointer(&watcher->follower, follower_free);
    g_clear_error(&watcher->refusal);
    g_ptr_array_unref(watcher->attachers);
}

Source *watcher_new(Capture *capture, double budget)
{
    Watcher *watcher = capture->watcher = g_new(Watcher, 1);
    *watcher = (Watcher){
        {start, NULL, stop, free_source}, capture, budget, .attachers = g_ptr_array_new()};
    return &watcher->source;
}

void watcher_add(Watcher *watcher, Attacher *attacher)
{
    g_ptr_array_add(watcher->attachers, attacher);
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
