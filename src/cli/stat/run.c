#include "cli/stat/run.h"

#include <signal.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/error.h"
#include "capture/events/counters.h"
#include "capture/perf/open.h"
#include "capture/procfs.h"
#include "capture/system/counters.h"
#include "cli/command.h"
#include "cli/record_run.h"

#define FINDINGS_INTERVAL_NS NS_PER_S /* how often the system is read without -I */
#define POLL_NS (100 * NS_PER_MS)     /* how often -p's processes are looked for */
#define GRACE_NS (5 * NS_PER_S)       /* for the command, after each signal */

typedef struct {
    StatPlan *plan;
    Counters *counters; /* NULL without events */
    SystemCounters *system;
    SystemSummary *whole;
    sigset_t signals;
    struct rusage usage_before; /* a shell that ran us by exec leaves its own children's */
    int64_t start_ns;
    int64_t read_ns; /* when the last interval ended */
    int signals_sent;
    int write_errno; /* 0 while the output takes all */
} Run;

static GArray *list_processes(const Run *run)
{
    const Target *target = run->plan->target;
    GArray *pids = target ? target_list_processes(target) : NULL;
    if (target && target->kind == TARGET_COMMAND)
        procfs_add_descendants(pids);
    return pids;
}

static void write_result(Run *run, StatResult result, GArray *(*estimate)(const Counters *))
{
    g_autoptr(GArray) counts =
        run->counters ? estimate(run->counters) : g_array_new(FALSE, FALSE, sizeof(EventCount));
    g_autoptr(GArray) rates = event_rates_new(counts, result.duration_ns);
    result.subject = run->plan->subject;
    result.realtime_ns = clock_read_ns(CLOCK_REALTIME) - (clock_now_ns() - run->read_ns);
    result.counts = counts;
    result.rates = rates;
    run->plan->write(&run->plan->output, &result);
    if (fflush(run->plan->output.page.stream) != 0)
        run->write_errno = errno;
}

/* By the last reading the target may have ended, so its levels would misstate the time before. And
 * a sliver of time has too few of the kernel's ticks for a row of its own, unless it has counts. */
static void end_interval(Run *run, bool is_last)
{
    int64_t start_ns = run->read_ns, interval_ns = run->plan->output.interval_ns;
    if (run->counters && (interval_ns || is_last))
        counters_read(run->counters);
    run->read_ns = clock_now_ns();
    g_autoptr(GArray) pids = list_processes(run);
    g_autoptr(GArray) readings = g_array_new(FALSE, FALSE, sizeof(Reading));
    system_counters_read(run->system, run->read_ns, pids, readings);
    if (is_last)
        system_counters_flush(run->system, readings);

    g_autoptr(SystemSummary) latest = system_summary_new(run->start_ns);
    bool skips_levels = is_last && run->plan->launch && run->whole->all->len;
    for (guint i = 0; i < readings->len; i++) {
        const Reading *reading = &g_array_index(readings, Reading, i);
        if (!skips_levels || reading->series->metric.kind != METRIC_LEVEL)
            system_summary_add(run->whole, reading, 1);
        if (interval_ns && reading->start_ns + reading->duration_ns == run->read_ns)
            system_summary_add(latest, reading, 1);
    }
    int64_t duration_ns = run->read_ns - start_ns;
    bool is_sliver = is_last && start_ns > run->start_ns && duration_ns < interval_ns / 2;
    if (interval_ns && (run->counters || !is_sliver)) {
        StatResult result = {
            .start_ns = start_ns - run->start_ns, .duration_ns = duration_ns, .system = latest};
        write_result(run, result, counters_since_previous);
    }
}

static bool has_ended(const StatPlan *plan)
{
    int status;
    return plan->launch ? launch_has_exited(plan->launch, &status)
                        : plan->target && target_has_ended(plan->target);
}

/* Asks the command to end, as `record` does: first as we were asked, then by SIGTERM. It is never
 * killed. Returns false once there is nothing more to wait for. */
static bool pass_on(Run *run, const siginfo_t *info)
{
    Launch *launch = run->plan->launch;
    if (launch && run->signals_sent) {
        command_say("the command (pid %d) is still running; %s", launch_pid(launch),
                    run->signals_sent > 1 ? "leaving it" : "sending SIGTERM");
    }
    if (!launch || run->signals_sent > 1)
        return false;
    if (run->signals_sent++)
        launch_signal(launch, SIGTERM);
    else if (info->si_code != SI_KERNEL) /* else a terminal has signalled it too */
        launch_signal(launch, info->si_signo);
    return true;
}

static void watch(Run *run)
{
    const StatPlan *plan = run->plan;
    int64_t interval_ns =
        plan->output.interval_ns ? plan->output.interval_ns : FINDINGS_INTERVAL_NS;
    int64_t deadline_ns = plan->duration_ns ? run->start_ns + plan->duration_ns : INT64_MAX;
    bool polls = !plan->launch && plan->target && plan->target->kind == TARGET_PROCESSES;
    while (!has_ended(plan) && (plan->launch || !run->write_errno)) {
        /* After a delay, intervals are left out and not made up for. */
        int64_t due_ns = run->read_ns + interval_ns - (run->read_ns - run->start_ns) % interval_ns;
        int64_t wait_ns = CLAMP(MIN(due_ns, deadline_ns) - clock_now_ns(), 0,
                                polls ? POLL_NS : FINDINGS_INTERVAL_NS);
        siginfo_t info;
        struct timespec timeout = {wait_ns / NS_PER_S, wait_ns % NS_PER_S};
        int number = sigtimedwait(&run->signals, &info, &timeout);
        bool is_interrupted = number > 0 && number != SIGCHLD;
        if (is_interrupted || clock_now_ns() >= deadline_ns) {
            if (!pass_on(run, is_interrupted ? &info : &(siginfo_t){.si_signo = SIGINT}))
                return;
            deadline_ns = clock_now_ns() + GRACE_NS;
        } else if (clock_now_ns() >= due_ns) {
            end_interval(run, false);
        }
    }
}

static int64_t elapsed_ns(struct timeval before, struct timeval after)
{
    return (after.tv_sec - before.tv_sec) * NS_PER_S + (after.tv_usec - before.tv_usec) * NS_PER_US;
}

static int finish(Run *run)
{
    const StatPlan *plan = run->plan;
    end_interval(run, true);
    int status = 0;
    bool has_exited = plan->launch && launch_has_exited(plan->launch, &status);
    struct rusage before = run->usage_before, after;
    getrusage(RUSAGE_CHILDREN, &after);
    CommandUsage usage = {status, elapsed_ns(before.ru_utime, after.ru_utime),
                          elapsed_ns(before.ru_stime, after.ru_stime),
                          after.ru_nvcsw - before.ru_nvcsw, after.ru_nivcsw - before.ru_nivcsw};
    g_autoptr(GArray) findings = findings_new();
    findings_add_system(findings, run->whole);
    StatResult result = {
        .duration_ns = run->read_ns - run->start_ns,
        .system = run->whole,
        .findings = findings,
        .usage = has_exited && plan->target->kind == TARGET_COMMAND ? &usage : NULL,
    };
    write_result(run, result, counters_since_start);
    /* A reader that has seen enough, such as head, is no failure. */
    if (run->write_errno && run->write_errno != EPIPE) {
        command_say("cannot write the output: %s", g_strerror(run->write_errno));
        return EXIT_RECORDER_FAILED;
    }
    return plan->launch && !has_exited ? EXIT_RECORDER_FAILED : status;
}

/* A launched command still has its times and findings, unless its events were asked for by name. */
static bool check_permission(const Run *run, GError **error)
{
    const GError *denial = counters_denial(run->counters);
    if (!denial)
        return true;
    if (run->plan->has_named_events || run->plan->target->kind != TARGET_COMMAND) {
        g_propagate_error(error, g_error_copy(denial));
        return false;
    }
    command_say("warning: %s", denial->message);
    return true;
}

static void block_signals(Run *run)
{
    sigemptyset(&run->signals);
    sigaddset(&run->signals, SIGINT);
    sigaddset(&run->signals, SIGTERM);
    sigaddset(&run->signals, SIGCHLD);
    sigprocmask(SIG_BLOCK, &run->signals, NULL);
    signal(SIGPIPE, SIG_IGN);
}

int stat_run(StatPlan *plan)
{
    Run run = {.plan = plan};
    block_signals(&run);
    perf_raise_limits();
    g_autoptr(GError) error = NULL;
    g_autoptr(Counters) counters = run.counters =
        plan->events->len ? counters_open(plan->target, plan->events, &error) : NULL;
    if (error || (counters && !check_permission(&run, &error)))
        return record_fail(error);

    /* Twice, since the first also finds the devices, which takes a while. */
    g_autoptr(SystemCounters) system = run.system = system_counters_new(NULL);
    g_autoptr(GArray) pids = list_processes(&run);
    g_autoptr(GArray) ignored = g_array_new(FALSE, FALSE, sizeof(Reading));
    system_counters_read(system, clock_now_ns(), pids, ignored);
    system_counters_read(system, clock_now_ns(), pids, ignored);
    getrusage(RUSAGE_CHILDREN, &run.usage_before);
    if (counters)
        counters_restart(counters);
    run.start_ns = run.read_ns = clock_now_ns();
    g_autoptr(SystemSummary) whole = system_summary_new(run.start_ns);
    run.whole = whole;
    g_autoptr(GPtrArray) environment = g_ptr_array_new();
    if (plan->launch && !launch_release(plan->launch, environment, &error))
        return record_fail(error);
    watch(&run);
    return finish(&run);
}
