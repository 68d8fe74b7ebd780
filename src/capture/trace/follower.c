#include "capture/trace/follower.h"

#include <pthread.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "capture/procfs.h"
#include "capture/trace/loader.h"

#define SYSTEM_CALL_STOP (SIGTRAP | 0x80)
#define FOLLOWED_EVENTS                                                                            \
    (PTRACE_O_TRACEEXEC | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACESYSGOOD)
/* Tracees count as clones, and the workers that this thread starts do not. */
#define ANY_TRACEE (WEXITED | WSTOPPED | __WCLONE | __WNOTHREAD)
#define ALLOWANCE_NS (10 * NS_PER_S)
#define RETRY_US 1000

struct Follower {
    FollowerOptions options;
    pthread_t thread;
    /* From the thread: one more than the errno of seizing, then 1 once it has met the command. */
    GAsyncQueue *news;
    int32_t tid;
    bool is_ending; /* atomic */
    /* The thread's. */
    bool has_met_command;
    uint64_t loader; /* while the command's is stepped from one system call to the next */
    uint32_t alarms_taken;
    int64_t start_ns;
    int64_t held_ns;
};

static void note_meeting(Follower *follower)
{
    if (!follower->has_met_command)
        g_async_queue_push(follower->news, GINT_TO_POINTER(1));
    follower->has_met_command = true;
    follower->loader = 0;
}

static bool visit(Follower *follower, int32_t pid)
{
    int64_t begin_ns = clock_now_ns();
    bool is_kept = follower->options.visit(follower->options.data, pid);
    if (follower->has_met_command)
        follower->held_ns += clock_now_ns() - begin_ns;
    note_meeting(follower);
    return is_kept;
}

/* An alarm is the signal that hold_mapper() in hold.bpf.h sends. */
static bool take_alarm(Follower *follower, int32_t pid, int number)
{
    const uint32_t *sent = &follower->options.programs->bss->alarms_sent;
    siginfo_t info;
    if (number != BPF_ALARM_SIGNAL || ptrace(PTRACE_GETSIGINFO, pid, 0, &info) < 0 ||
        info.si_code != SI_KERNEL ||
        follower->alarms_taken == __atomic_load_n(sent, __ATOMIC_RELAXED))
        return false;
    follower->alarms_taken++;
    return true;
}

/* Returns whether to keep following. `passed` gets any signal that the process is to receive. */
static bool handle_stop(Follower *follower, int32_t pid, int status, int *passed)
{
    int event = status >> 8, number = status & 0xff;
    if (event == PTRACE_EVENT_EXEC && !follower->has_met_command)
        follower->loader = loader_find(pid);
    if (event == PTRACE_EVENT_EXEC)
        return follower->loader || visit(follower, pid);
    if (event == PTRACE_EVENT_STOP) /* of a new child, or else by job control */
        return number == SIGTRAP && visit(follower, pid);
    if (event)
        return true;
    if (number == SYSTEM_CALL_STOP)
        return !loader_has_mapped_all(pid, follower->loader) || visit(follower, pid);
    if (take_alarm(follower, pid, number))
        return follower->loader || visit(follower, pid);
    *passed = number;
    if (number == SIGCHLD || follower->loader)
        return true;
    if (follower->has_met_command)
        visit(follower, pid); /* an alarm may be waiting behind this signal */
    return false;
}

static void serve(Follower *follower, const siginfo_t *change)
{
    int32_t pid = change->si_pid;
    if (change->si_code == CLD_TRAPPED) {
        int passed = 0;
        bool is_kept = handle_stop(follower, pid, change->si_status, &passed);
        int request = follower->loader ? PTRACE_SYSCALL : PTRACE_CONT;
        ptrace(is_kept ? request : PTRACE_DETACH, pid, 0, (long)passed);
    } else if (pid == follower->options.command_pid) {
        note_meeting(follower);
        g_usleep(RETRY_US); /* its status is for whoever launched it to collect */
    } else {
        waitid(P_PID, pid, &(siginfo_t){0}, ANY_TRACEE | WNOHANG); /* now its parent may */
    }
}

static bool is_over_budget(const Follower *follower)
{
    double share_ns = follower->options.budget * (double)(clock_now_ns() - follower->start_ns);
    if ((double)(follower->held_ns - ALLOWANCE_NS) <= share_ns)
        return false;
    sink_warn(follower->options.sink,
              "processes waited too long for their probes, so later ones were not held and their "
              "first calls may be missing. Trace fewer functions, or raise --budget");
    return true;
}

static void interrupt_wait(G_GNUC_UNUSED int number)
{
}

static void *run(void *data)
{
    Follower *follower = data;
    BpfPrograms *programs = follower->options.programs;
    follower->tid = (int32_t)syscall(SYS_gettid);
    programs->bss->follower_tid = follower->tid;
    struct bpf_link *link = bpf_program__attach(programs->progs.hold_mapper);
    bool is_seized =
        link && ptrace(PTRACE_SEIZE, follower->options.command_pid, 0, (long)FOLLOWED_EVENTS) == 0;
    g_async_queue_push(follower->news, GINT_TO_POINTER(is_seized ? 1 : 1 + errno));

    while (!__atomic_load_n(&follower->is_ending, __ATOMIC_RELAXED) && !is_over_budget(follower)) {
        siginfo_t change;
        if (waitid(P_ALL, 0, &change, ANY_TRACEE | WNOWAIT) == 0)
            serve(follower, &change);
        else if (errno != EINTR)
            break;
    }
    note_meeting(follower);
    bpf_link__destroy(link);
    return NULL; /* which lets every process go */
}

Follower *follower_new(const FollowerOptions *options)
{
    Follower *follower = g_new(Follower, 1);
    *follower =
        (Follower){.options = *options, .news = g_async_queue_new(), .start_ns = clock_now_ns()};
    sigaction(SIGURG, &(struct sigaction){.sa_handler = interrupt_wait}, NULL);
    if (pthread_create(&follower->thread, NULL, run, follower) != 0)
        g_error("cannot start a thread");
    int number = GPOINTER_TO_INT(g_async_queue_pop(follower->news)) - 1;
    if (number)
        g_clear_pointer(&follower, follower_free);
    errno = number;
    return follower;
}

void follower_free(Follower *follower)
{
    __atomic_store_n(&follower->is_ending, true, __ATOMIC_RELAXED);
    while (pthread_tryjoin_np(follower->thread, NULL) == EBUSY) {
        pthread_kill(follower->thread, SIGURG);
        g_usleep(RETRY_US);
    }
    g_async_queue_unref(follower->news);
    g_free(follower);
}

void follower_wait_for_command(Follower *follower)
{
    g_async_queue_pop(follower->news);
}

bool follower_is_in_time(const Follower *follower, int32_t pid)
{
    return procfs_tracer_of(pid) == follower->tid &&
           !__atomic_load_n(&follower->options.programs->bss->has_missed_mapping, __ATOMIC_RELAXED);
}
