/* The parent's side of a worker. */
#include "elf/worker.h"

#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/descriptor.h"
#include "base/error.h"
#include "base/lock.h"
#include "base/units.h"
#include "elf/worker_channel.h"

#define MAX_PATIENCE 10

struct Worker {
    char *service;
    unsigned idle_rests; /* since the last call */
    unsigned patience;   /* how many of those it outlasts */
    pid_t pid;           /* 0 while there is no process */
    GMutex lock;         /* guards changes to the next two against worker_cancel() */
    int channel;
    bool is_cancelled;
};

static GMutex processes_lock;
static GSList *processes; /* the PIDs of all workers */

static void note_process(pid_t pid, bool is_running)
{
    LOCK_FOR_SCOPE(&processes_lock);
    processes = is_running ? g_slist_prepend(processes, GINT_TO_POINTER(pid))
                           : g_slist_remove(processes, GINT_TO_POINTER(pid));
}

GArray *worker_list_processes(void)
{
    LOCK_FOR_SCOPE(&processes_lock);
    GArray *pids = g_array_new(FALSE, FALSE, sizeof(int32_t));
    for (const GSList *link = processes; link; link = link->next)
        g_array_append_vals(pids, &(int32_t){GPOINTER_TO_INT(link->data)}, 1);
    return pids;
}

Worker *worker_new(const char *service)
{
    Worker *worker = g_new(Worker, 1);
    *worker = (Worker){.service = g_strdup(service), .channel = -1};
    g_mutex_init(&worker->lock);
    return worker;
}

/* Returns an error number. A session of its own keeps Ctrl-C from the worker, and the terminal. */
static int spawn(Worker *worker, int far_end)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, far_end, WORKER_CHANNEL_FD);

    sigset_t no_signals;
    sigemptyset(&no_signals);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &no_signals);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);

    char *argv[] = {"sonde", WORKER_FLAG, worker->service, NULL};
    int number = posix_spawn(&worker->pid, "/proc/self/exe", &actions, &attributes, argv, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return number;
}

static bool start(Worker *worker, GError **error)
{
    LOCK_FOR_SCOPE(&worker->lock);
    if (worker->is_cancelled)
        return fail(error, ERROR_SYSTEM, "the %s worker was cancelled", worker->service);
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno(error, "cannot start the %s worker", worker->service);
    g_auto(Descriptor) near_end = ends[0];
    g_auto(Descriptor) far_end = ends[1];
    errno = spawn(worker, far_end);
    if (errno) {
        worker->pid = 0;
        return fail_errno(error, "cannot start the %s worker from /proc/self/exe", worker->service);
    }
    worker->channel = descriptor_steal(&near_end);
    note_process(worker->pid, true);
    return true;
}

/* Returns the wait status. */
static int stop(Worker *worker)
{
    int status = 0;
    if (!worker->pid)
        return status;
    note_process(worker->pid, false);
    kill(worker->pid, SIGKILL);
    g_mutex_lock(&worker->lock);
    descriptor_clear(&worker->channel);
    g_mutex_unlock(&worker->lock);
    (void)TEMP_FAILURE_RETRY(waitpid(worker->pid, &status, 0));
    worker->pid = 0;
    return status;
}

void worker_cancel(Worker *worker)
{
    g_mutex_lock(&worker->lock);
    worker->is_cancelled = true;
    if (worker->channel >= 0)
        shutdown(worker->channel, SHUT_RDWR);
    g_mutex_unlock(&worker->lock);
}

void worker_free(Worker *worker)
{
    if (!worker)
        return;
    stop(worker);
    g_mutex_clear(&worker->lock);
    g_free(worker->service);
    g_free(worker);
}

void worker_rest(Worker *worker)
{
    if (!worker->pid || worker->idle_rests++ <= worker->patience)
        return;
    stop(worker);
    worker->patience = MIN(4 * worker->patience + 3, MAX_PATIENCE);
}

GBytes *worker_call(Worker *worker, const WorkerRequest *request, GError **error)
{
    worker->idle_rests = 0;
    if (!worker->pid && !start(worker, error))
        return NULL;
    int64_t deadline_ns = clock_now_ns() + request->timeout_ns;
    if (worker_channel_send(worker->channel, request, deadline_ns)) {
        GBytes *reply = worker_channel_receive(worker->channel, NULL, deadline_ns);
        if (reply)
            return reply;
    }

    int number = errno;
    int status = stop(worker);
    if (number == ETIMEDOUT) {
        error_set(error, ERROR_INPUT, "the %s worker took more than %s", worker->service,
                  units_duration(request->timeout_ns).text);
    } else if (number == EPIPE && WIFSIGNALED(status)) {
        error_set(error, ERROR_INPUT, "the %s worker died (%s)", worker->service,
                  g_strsignal(WTERMSIG(status)));
    } else {
        errno = number;
        error_set_errno(error, "the %s worker gave no answer", worker->service);
    }
    return NULL;
}
