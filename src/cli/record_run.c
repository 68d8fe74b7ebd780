#include "cli/record_run.h"

#include <signal.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/secrets.h"
#include "cli/command.h"
#include "cli/record_status.h"

#define TICK_NS (100 * NS_PER_MS)
#define GRACE_NS (5 * NS_PER_S) /* for the command, after each signal */

typedef struct {
    const RecordPlan *plan;
    Recorder *recorder;
    RecordStatus *status;
    sigset_t signals;
    int64_t deadline_ns;
    int64_t signalled_ns; /* when the command was told to end, or 0 */
} Run;

int record_fail(const GError *error)
{
    command_say("%s", error->message);
    if (error->domain == LAUNCH_ERROR)
        return error->code;
    bool is_users_mistake = g_error_matches(error, SONDE_ERROR, ERROR_USAGE) ||
                            g_error_matches(error, SONDE_ERROR, ERROR_INPUT);
    return is_users_mistake ? EXIT_BAD_INPUT : EXIT_RECORDER_FAILED;
}

/* Before any thread starts, so that all inherit the mask. */
static void block_signals(Run *run)
{
    sigemptyset(&run->signals);
    sigaddset(&run->signals, SIGINT);
    sigaddset(&run->signals, SIGTERM);
    sigaddset(&run->signals, SIGCHLD);
    if (run->plan->recorder.flight.window_ns)
        sigaddset(&run->signals, SIGUSR1);
    for (int level = 0; level <= PROBE_MAX_LEVEL; level++)
        sigaddset(&run->signals, SIGRTMIN + level);
    if (signal(SIGHUP, SIG_IGN) != SIG_IGN) { /* not under nohup */
        signal(SIGHUP, SIG_DFL);
        sigaddset(&run->signals, SIGHUP);
    }
    sigprocmask(SIG_BLOCK, &run->signals, NULL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
}

/* Returns true if we have been asked to end. */
static bool wait_for_signal(const Run *run, int64_t timeout_ns, siginfo_t *info)
{
    struct timespec timeout = {0, CLAMP(timeout_ns, 0, TICK_NS)};
    int number = sigtimedwait(&run->signals, info, &timeout);
    if (number >= SIGRTMIN) {
        recorder_set_level(run->recorder, number - SIGRTMIN);
        return false;
    }
    if (number == SIGUSR1)
        flight_request_snapshot(recorder_flight(run->recorder));
    return number > 0 && number != SIGCHLD && number != SIGUSR1;
}

/* Waits for one tick, and passes an interruption or the end of -d on to the command. */
static bool wait_for_the_end(Run *run)
{
    siginfo_t info;
    if (!wait_for_signal(run, run->deadline_ns - clock_now_ns(), &info)) {
        if (clock_now_ns() < run->deadline_ns)
            return false;
        info = (siginfo_t){.si_signo = SIGINT, .si_code = SI_USER};
    }
    /* A terminal has signalled the command too. */
    if (run->plan->launch && info.si_code != SI_KERNEL)
        launch_signal(run->plan->launch, info.si_signo);
    run->signalled_ns = clock_now_ns();
    return true;
}

static bool has_nothing_to_record(const RecordPlan *plan)
{
    int status;
    return plan->launch ? launch_has_exited(plan->launch, &status) : target_has_ended(plan->target);
}

static bool save(Run *run)
{
    recorder_stop(run->recorder);
    siginfo_t info;
    while (!recorder_wait_for_names(run->recorder, clock_now_ns() + 5 * TICK_NS)) {
        record_status_naming(run->status);
        if (wait_for_signal(run, 0, &info)) {
            record_status_clear(run->status);
            command_say(
                "some frames were left without names or lines; 'sonde symbolize' adds them");
            break;
        }
    }
    int status;
    if (run->plan->launch && launch_has_exited(run->plan->launch, &status)) {
        g_autofree char *text = g_strdup_printf("%d", status);
        recorder_set_property(run->recorder, "exit_status", text);
    }

    g_autoptr(GError) error = NULL;
    bool is_saved = recorder_finish(run->recorder, &error);
    record_status_clear(run->status);
    if (is_saved)
        record_status_summarise(run->status, run->plan->recorder.output_path);
    else
        command_say("%s", error->message);
    return is_saved;
}

/* A command outlives a recording that failed. One that ignores the request to end gets SIGTERM, and
 * is never killed. */
static int wait_for_command(Run *run)
{
    Launch *launch = run->plan->launch;
    int status;
    for (bool is_terminated = false; !launch_has_exited(launch, &status);) {
        siginfo_t info;
        if (!run->signalled_ns) {
            wait_for_the_end(run);
        } else if (wait_for_signal(run, TICK_NS, &info) ||
                   clock_now_ns() - run->signalled_ns > GRACE_NS) {
            command_say("%s (pid %d) is still running; %s", run->plan->command[0],
                        launch_pid(launch), is_terminated ? "leaving it" : "sending SIGTERM");
            if (is_terminated)
                return EXIT_RECORDER_FAILED;
            launch_signal(launch, SIGTERM);
            is_terminated = true;
            run->signalled_ns = clock_now_ns();
        }
    }
    /* That is the dynamic loader's status when a library is missing. */
    if (status == LAUNCH_NOT_FOUND && g_getenv("SUDO_USER") && !g_getenv("LD_LIBRARY_PATH")) {
        command_say(
            "if %s could not load its libraries: sudo drops LD_LIBRARY_PATH. Pass it on with "
            "'sudo LD_LIBRARY_PATH=\"$LD_LIBRARY_PATH\" sonde record ...'.",
            run->plan->command[0]);
    }
    return status;
}

int record_run(const RecordPlan *plan)
{
    Run run = {.plan = plan};
    block_signals(&run);
    g_autoptr(GError) error = NULL;
    g_autoptr(Recorder) recorder = run.recorder =
        recorder_start(plan->target, &plan->recorder, &error);
    if (!recorder)
        return record_fail(error);
    if (plan->target->kind == TARGET_COMMAND) {
        g_autofree char *command = secrets_hide_command((const char *const *)plan->command);
        recorder_set_property(recorder, "command", command);
    }

    bool shares_terminal = plan->launch != NULL;
    g_autoptr(RecordStatus) status = run.status = record_status_new(recorder, shares_terminal);
    record_status_introduce(status, plan->target, plan->recorder.backend.backend == BACKEND_AUTO,
                            !plan->launch && !plan->duration_ns);
    run.deadline_ns = plan->duration_ns ? clock_now_ns() + plan->duration_ns : INT64_MAX;
    if (plan->launch && (!launch_release(plan->launch, recorder_environment(recorder), &error) ||
                         !recorder_meet_command(recorder, &error))) {
        recorder_stop(recorder);
        recorder_finish(recorder, NULL);
        return record_fail(error);
    }

    while (!has_nothing_to_record(plan) && !recorder_has_failed(recorder) &&
           !wait_for_the_end(&run))
        record_status_update(status);
    bool is_saved = save(&run);
    int exit_status = plan->launch ? wait_for_command(&run) : 0;
    return is_saved ? exit_status : EXIT_RECORDER_FAILED;
}
