#include "elf/worker.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/descriptor.h"
#include "symbols/protocol.h"
#include "unit.h"

static bool call(Worker *worker, int64_t timeout_ns, GError **error)
{
    g_auto(Descriptor) fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
    uint8_t message[] = {REQUEST_DESCRIBE, 0};
    WorkerRequest request = {message, sizeof message, &fd, 1, timeout_ns};
    g_autoptr(GBytes) reply = worker_call(worker, &request, error);
    return reply && g_bytes_get_size(reply) > 0;
}

static char *read_proc(pid_t pid, const char *name)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/task/%d/%s", pid, pid, name);
    char *text = NULL;
    g_assert_true(g_file_get_contents(path, &text, NULL, NULL));
    return text;
}

static pid_t started_pid(Worker *worker)
{
    g_assert_true(call(worker, 60 * NS_PER_S, NULL));
    g_autofree char *children = read_proc(getpid(), "children");
    pid_t pid = (pid_t)strtol(children, NULL, 10);
    g_assert_cmpint(pid, >, 1);
    return pid;
}

TEST(worker, has_no_privileges_and_its_own_session)
{
    g_autoptr(Worker) worker = worker_new(SYMBOLS_SERVICE);
    pid_t pid = started_pid(worker);
    g_autofree char *status = read_proc(pid, "status");
    g_assert_null(strstr(status, "\nUid:\t0\t"));
    g_assert_nonnull(strstr(status, "\nCapPrm:\t0000000000000000\n"));
    g_assert_nonnull(strstr(status, "\nNoNewPrivs:\t1\n"));
    g_assert_cmpint(getsid(pid), ==, pid);
}

TEST(worker, keeps_no_descriptor_of_its_parent)
{
    int ends[2];
    g_assert_cmpint(pipe2(ends, O_NONBLOCK), ==, 0);
    g_auto(Descriptor) reader = ends[0];
    g_autoptr(Worker) worker = worker_new(SYMBOLS_SERVICE);
    started_pid(worker);
    close(ends[1]);
    char byte;
    g_assert_cmpint(read(reader, &byte, 1), ==, 0);
}

TEST(worker, starts_again_after_it_dies)
{
    g_autoptr(Worker) worker = worker_new(SYMBOLS_SERVICE);
    kill(started_pid(worker), SIGKILL);
    g_autoptr(GError) error = NULL;
    g_assert_false(call(worker, 60 * NS_PER_S, &error));
    g_assert_nonnull(strstr(error->message, "died"));
    g_assert_true(call(worker, 60 * NS_PER_S, NULL));
}

TEST(worker, is_ended_when_it_stalls)
{
    g_autoptr(Worker) worker = worker_new(SYMBOLS_SERVICE);
    pid_t pid = started_pid(worker);
    kill(pid, SIGSTOP);
    g_autoptr(GError) error = NULL;
    g_assert_false(call(worker, 20 * NS_PER_MS, &error));
    g_assert_nonnull(strstr(error->message, "took more than"));
    g_assert_cmpint(kill(pid, 0), ==, -1);
}

static void *call_and_exit(void *worker)
{
    g_assert_true(call(worker, 60 * NS_PER_S, NULL));
    return NULL;
}

TEST(worker, outlives_the_thread_that_started_it)
{
    g_autoptr(Worker) worker = worker_new(SYMBOLS_SERVICE);
    g_thread_join(g_thread_new("starter", call_and_exit, worker));
    g_assert_true(call(worker, 60 * NS_PER_S, NULL));
}

TEST(worker, stays_stopped_once_cancelled)
{
    g_autoptr(Worker) worker = worker_new(SYMBOLS_SERVICE);
    started_pid(worker);
    worker_cancel(worker);
    g_assert_false(call(worker, 60 * NS_PER_S, NULL));
    g_assert_false(call(worker, 60 * NS_PER_S, NULL));
}
