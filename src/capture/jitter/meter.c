#include "capture/jitter/meter.h"

#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/descriptor.h"
#include "base/error.h"

#define STACK_BYTES (256 * 1024)

typedef struct {
    const MeterOptions *options;
    MeterThread *results;
    pthread_barrier_t *barrier;
    pthread_t thread;
} Sleeper;

static size_t board_size(guint thread_count)
{
    return sizeof(MeterBoard) + thread_count * sizeof(MeterThread);
}

static void settle(const MeterOptions *options, MeterThread *results)
{
    char name[16];
    g_snprintf(name, sizeof name, "jitter/%d", results->cpu);
    prctl(PR_SET_NAME, name);
    prctl(PR_SET_TIMERSLACK, 1); /* an ordinary thread's timers are otherwise 50 us late */
    results->tid = gettid();
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(results->cpu, &cpus);
    results->pinning_errno = pthread_setaffinity_np(pthread_self(), sizeof cpus, &cpus);
    results->priority_errno =
        pthread_setschedparam(pthread_self(), options->priority ? SCHED_FIFO : SCHED_OTHER,
                              &(struct sched_param){options->priority});
}

/* Periods that pass during an overrun are skipped, so that one stall is one miss. */
static void measure(const MeterOptions *options, MeterThread *results)
{
    int64_t start_ns = clock_now_ns(), period_ns = options->period_ns;
    for (int64_t due_ns = start_ns + period_ns; due_ns - start_ns <= options->duration_ns;) {
        struct timespec due = {due_ns / NS_PER_S, due_ns % NS_PER_S};
        if (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL) == EINTR)
            continue;
        int64_t woke_ns = clock_now_ns();
        results->ring[results->count % METER_RING_SIZE] = (WakeUp){due_ns, woke_ns};
        __atomic_store_n(&results->count, results->count + 1, __ATOMIC_RELEASE);
        due_ns += ((woke_ns - due_ns) / period_ns + 1) * period_ns;
    }
}

static void *run_sleeper(void *data)
{
    Sleeper *sleeper = data;
    settle(sleeper->options, sleeper->results);
    pthread_barrier_wait(sleeper->barrier);
    pthread_barrier_wait(sleeper->barrier);
    measure(sleeper->options, sleeper->results);
    return NULL;
}

/* It sends a byte when it is ready, and starts when it gets one. */
static _Noreturn void run_child(const Meter *meter, int socket)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_NAME, METER_PROCESS_NAME);
    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, NULL, meter->thread_count + 1);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    Sleeper *sleepers = g_new(Sleeper, meter->thread_count);
    for (guint i = 0; i < meter->thread_count; i++) {
        sleepers[i] = (Sleeper){&meter->options, &meter->board->threads[i], &barrier, 0};
        if (pthread_create(&sleepers[i].thread, &attributes, run_sleeper, &sleepers[i]) != 0)
            _exit(1);
    }
    pthread_barrier_wait(&barrier);
    meter->board->locking_errno = mlockall(MCL_CURRENT) == 0 ? 0 : errno;
    char byte = 0;
    if (send(socket, &byte, 1, MSG_NOSIGNAL) != 1 || recv(socket, &byte, 1, 0) != 1)
        _exit(1);
    pthread_barrier_wait(&barrier);
    for (guint i = 0; i < meter->thread_count; i++)
        pthread_join(sleepers[i].thread, NULL);
    _exit(0);
}

static bool fork_child(Meter *meter, GError **error)
{
    int sockets[2] = {-1, -1};
    signal(SIGCHLD, SIG_DFL); /* were it ignored, the PID could be reused before we kill it */
    pid_t pid = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) < 0 ? -1 : fork();
    meter->socket = sockets[0];
    g_auto(Descriptor) theirs = sockets[1];
    if (pid < 0)
        return fail_errno(error, "cannot start the measuring process");
    if (pid == 0) {
        close(meter->socket);
        run_child(meter, theirs);
    }
    meter->pid = pid;
    descriptor_clear(&theirs);
    return recv(meter->socket, &(char){0}, 1, 0) == 1 ||
           fail(error, ERROR_SYSTEM,
                "cannot start a measuring thread on each CPU. Choose fewer with --cpu.");
}

Meter *meter_new(const MeterOptions *options, GError **error)
{
    guint thread_count = CPU_COUNT(&options->cpus);
    MeterBoard *board = mmap(NULL, board_size(thread_count), PROT_READ | PROT_WRITE,
                             MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (board == MAP_FAILED) {
        error_set_errno(error, "cannot make room for the measurements");
        return NULL;
    }
    g_autoptr(Meter) meter = g_new(Meter, 1);
    *meter = (Meter){.options = *options, .thread_count = thread_count, .board = board};
    for (int cpu = 0, next = 0; cpu < CPU_SETSIZE; cpu++) {
        if (CPU_ISSET(cpu, &options->cpus))
            board->threads[next++].cpu = cpu;
    }
    if (!fork_child(meter, error))
        return NULL;
    for (guint i = 0; i < thread_count; i++) {
        if (board->threads[i].pinning_errno) {
            error_set(error, ERROR_USAGE,
                      "cannot run on CPU %d: it is absent, offline or outside this cpuset. Choose "
                      "others with --cpu.",
                      board->threads[i].cpu);
            return NULL;
        }
    }
    return g_steal_pointer(&meter);
}

void meter_start(Meter *meter)
{
    send(meter->socket, "", 1, MSG_NOSIGNAL);
}

bool meter_has_ended(Meter *meter)
{
    if (meter->pid && waitpid(meter->pid, NULL, WNOHANG) == meter->pid)
        meter->pid = 0;
    return meter->pid == 0;
}

void meter_stop(Meter *meter)
{
    if (!meter->pid)
        return;
    kill(meter->pid, SIGKILL);
    waitpid(meter->pid, NULL, 0);
    meter->pid = 0;
}

void meter_free(Meter *meter)
{
    meter_stop(meter);
    descriptor_clear(&meter->socket);
    munmap(meter->board, board_size(meter->thread_count));
    g_free(meter);
}
