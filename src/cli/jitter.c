/* sonde jitter */
#include <signal.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/cpu_list.h"
#include "base/error.h"
#include "base/units.h"
#include "capture/system/source.h"
#include "cli/jitter_output.h"
#include "cli/reader.h"
#include "cli/why_output.h"
#include "recorder/recorder.h"

#define DEFAULT_DURATION_NS (10 * NS_PER_S)
#define DEFAULT_PERIOD_NS NS_PER_MS
#define DEFAULT_PRIORITY 80
#define MAX_PRIORITY 99
#define NO_PRIORITY_GIVEN G_MININT
/* Any shorter, and a real-time thread would leave its CPU to nobody else. */
#define LEAST_PERIOD_NS (50 * NS_PER_US)
/* Explaining takes about 250 bytes of memory for each. */
#define MAX_WAKE_UPS 30000000
#define TICK_NS (100 * NS_PER_MS)
#define NAMING_PATIENCE_NS (5 * NS_PER_S)

/* As typed. */
static struct {
    char *duration;
    char *period;
    char *deadline;
    char *cpus;
    int priority;
    char *output;
    char *input;
    gboolean as_json;
} flags = {.priority = NO_PRIORITY_GIVEN};

static const GOptionEntry entries[] = {
    {"duration", 'd', 0, G_OPTION_ARG_FILENAME, &flags.duration,
     "How long to measure (10s); Ctrl-C ends it sooner", "DURATION"},
    {"period", 0, 0, G_OPTION_ARG_FILENAME, &flags.period, "How often to wake up (1ms)",
     "DURATION"},
    {"deadline", 0, 0, G_OPTION_ARG_FILENAME, &flags.deadline,
     "Explain each wake-up that is later than this (the period)", "DURATION"},
    {"cpu", 0, 0, G_OPTION_ARG_FILENAME, &flags.cpus,
     "Measure these CPUs, as in 0,2-3 (all that sonde may run on)", "LIST"},
    {"priority", 0, 0, G_OPTION_ARG_INT, &flags.priority,
     "The SCHED_FIFO priority (80), or 0 for ordinary threads", "N"},
    {"output", 'o', 0, G_OPTION_ARG_FILENAME, &flags.output, "Keep the recording", "FILE"},
    {"input", 'i', 0, G_OPTION_ARG_FILENAME, &flags.input,
     "Show such a recording instead of measuring", "FILE"},
    {"json", 0, 0, G_OPTION_ARG_NONE, &flags.as_json, "Print one JSON object", NULL},
    {0},
};

static bool read_cpus(cpu_set_t *cpus, GError **error)
{
    if (!flags.cpus)
        return sched_getaffinity(0, sizeof *cpus, cpus) == 0 ||
               fail_errno(error, "cannot list CPUs");
    g_autoptr(GArray) ranges = g_array_new(FALSE, FALSE, sizeof(CpuRange));
    if (!cpu_list_parse(flags.cpus, ranges, error))
        return false;
    guint64 cpu_count = MIN(sysconf(_SC_NPROCESSORS_CONF), CPU_SETSIZE);
    for (guint i = 0; i < ranges->len; i++) {
        const CpuRange *range = &g_array_index(ranges, CpuRange, i);
        if (range->last >= cpu_count) {
            return fail(error, ERROR_USAGE, "there is no CPU %d. This machine has 0-%d.",
                        (int)range->last, (int)cpu_count - 1);
        }
        for (guint64 cpu = range->first; cpu <= range->last; cpu++)
            CPU_SET(cpu, cpus);
    }
    return true;
}

static bool read_options(MeterOptions *options, GError **error)
{
    bool has_priority = flags.priority != NO_PRIORITY_GIVEN;
    *options = (MeterOptions){.priority = has_priority ? flags.priority : DEFAULT_PRIORITY,
                              .period_ns = DEFAULT_PERIOD_NS,
                              .duration_ns = DEFAULT_DURATION_NS};
    if (!command_read_duration("-d", flags.duration, &options->duration_ns, error) ||
        !command_read_duration("--period", flags.period, &options->period_ns, error) ||
        !command_read_duration("--deadline", flags.deadline, &options->deadline_ns, error) ||
        !read_cpus(&options->cpus, error))
        return false;
    if (flags.input &&
        (flags.duration || flags.period || flags.cpus || flags.output || has_priority))
        return fail(error, ERROR_USAGE,
                    "-i measures nothing. It takes only --deadline and --json.");
    if (options->priority < 0 || options->priority > MAX_PRIORITY)
        return fail(error, ERROR_USAGE, "--priority takes 0 to %d.", MAX_PRIORITY);
    if (options->period_ns < LEAST_PERIOD_NS || options->period_ns > options->duration_ns)
        return fail(error, ERROR_USAGE, "--period must be at least 50us, and no longer than -d.");
    if (options->duration_ns / options->period_ns > MAX_WAKE_UPS / CPU_COUNT(&options->cpus)) {
        return fail(error, ERROR_USAGE,
                    "that is more than %s wake-ups. Lower -d, raise --period, or choose fewer CPUs "
                    "with --cpu.",
                    units_count(MAX_WAKE_UPS).text);
    }
    if (!options->deadline_ns && !flags.input)
        options->deadline_ns = options->period_ns;
    return true;
}

static void wait_for_the_end(Meter *meter, const Recorder *recorder, const sigset_t *signals)
{
    while (!meter_has_ended(meter) && !recorder_has_failed(recorder)) {
        int number = sigtimedwait(signals, NULL, &(struct timespec){0, TICK_NS});
        if (number > 0 && number != SIGCHLD)
            break;
    }
    meter_stop(meter);
}

static bool measure(const MeterOptions *options, const char *path, const sigset_t *signals,
                    GError **error)
{
    g_autoptr(Meter) meter = meter_new(options, error);
    g_autofree char *pid = meter ? g_strdup_printf("%d", meter->pid) : NULL;
    g_autoptr(Target) target = pid ? target_new_processes(pid, error) : NULL;
    RecorderOptions recording = {
        .output_path = path,
        .backend.sched = {.is_on = true, .has_timeline = true, .min_block_ns = INT64_MAX},
        .counter_interval_ns = SYSTEM_DEFAULT_INTERVAL_NS,
        .meter = meter};
    g_autoptr(Recorder) recorder = target ? recorder_start(target, &recording, error) : NULL;
    if (!recorder)
        return false;
    recorder_set_property(recorder, "command", "sonde jitter");
    if (isatty(STDERR_FILENO)) {
        command_say("measuring for %s; Ctrl-C ends it sooner",
                    units_round_duration(options->duration_ns).text);
    }
    meter_start(meter);
    wait_for_the_end(meter, recorder, signals);
    recorder_stop(recorder);
    recorder_wait_for_names(recorder, clock_now_ns() + NAMING_PATIENCE_NS);
    return recorder_finish(recorder, error);
}

static bool show(Reader *reader, int64_t deadline_ns, GError **error)
{
    g_autoptr(Jitter) jitter = jitter_new(reader->recording, deadline_ns, error);
    g_autoptr(Why) why =
        jitter ? why_new(reader->filter, &(WhyOptions){.deadline_ns = deadline_ns}, error) : NULL;
    FILE *stream = why ? reader_open_output(reader, NULL, error) : NULL;
    if (!stream)
        return false;
    if (flags.as_json) {
        why_print_json(why, jitter_json(jitter), stream);
    } else {
        Page page = {stream, command_may_colour(stream)};
        jitter_print(jitter, &page);
        why_print(why, &page);
    }
    return reader_close_output(stream, NULL, error);
}

/* Signals wait while there is a temporary recording to remove. */
static bool measure_and_open(const MeterOptions *options, Reader *reader, GError **error)
{
    sigset_t signals, before;
    sigemptyset(&signals);
    for (const int *number = (const int[]){SIGINT, SIGTERM, SIGHUP, SIGCHLD, 0}; *number;
         number++) {
        struct sigaction action;
        sigaction(*number, NULL, &action);
        if (*number != SIGHUP || action.sa_handler != SIG_IGN) /* not under nohup */
            sigaddset(&signals, *number);
    }
    sigprocmask(SIG_BLOCK, &signals, &before);
    signal(SIGXFSZ, SIG_IGN);

    g_autofree char *folder = flags.output ? NULL : g_dir_make_tmp("sonde-jitter-XXXXXX", error);
    if (!flags.output && !folder)
        return false;
    g_autofree char *path =
        folder ? g_build_filename(folder, DEFAULT_RECORDING, NULL) : g_strdup(flags.output);
    bool is_open = measure(options, path, &signals, error) && reader_open(reader, 1, &path, error);
    if (folder) {
        g_autoptr(GDir) files = g_dir_open(folder, 0, NULL);
        for (const char *name; files && (name = g_dir_read_name(files));) {
            g_autofree char *file = g_build_filename(folder, name, NULL);
            unlink(file);
        }
        rmdir(folder);
    }
    while (sigtimedwait(&signals, NULL, &(struct timespec){0}) > 0)
        continue;
    sigprocmask(SIG_SETMASK, &before, NULL);
    return is_open;
}

static int run(const Command *command, int argc, char **argv)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GOptionContext) parser = command_parser(command, entries);
    g_auto(Reader) reader = {0};
    MeterOptions options;
    bool done =
        command_parse(command, parser, &argc, &argv, &error) &&
        (argc == 1 || fail(&error, ERROR_USAGE,
                           "unexpected argument '%s'. See 'sonde jitter --help'.", argv[1])) &&
        read_options(&options, &error) &&
        (flags.input ? reader_open(&reader, 1, &flags.input, &error)
                     : measure_and_open(&options, &reader, &error)) &&
        show(&reader, options.deadline_ns, &error);
    return done ? 0 : command_fail(error);
}

const Command jitter_command = {
    .name = "jitter",
    .arguments = "",
    .summary = "Measure how promptly this machine wakes a thread, and explain each overrun",
    .examples = "  sudo sonde jitter\n"
                "  sudo sonde jitter -d 5m --cpu 2-3 --deadline 100us -o baseline.sonde\n"
                "  sonde jitter -i baseline.sonde --deadline 50us\n\n"
                "It changes no kernel setting. Without root it measures, but cannot explain.\n",
    .run = run,
};
