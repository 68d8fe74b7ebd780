/* `sonde stat`: its command line. */
#include "base/clock.h"
#include "base/error.h"
#include "base/output.h"
#include "base/text.h"
#include "capture/events/parse.h"
#include "capture/system/source.h"
#include "cli/command.h"
#include "cli/event_flags.h"
#include "cli/record_run.h"
#include "cli/stat/list.h"
#include "cli/stat/run.h"
#include "cli/stat/tables.h"
#include "cli/target_flags.h"

/* The two sides of a ratio are grouped, so that it holds even where events take turns. */
#define DEFAULT_EVENTS                                                                             \
    "task-clock,context-switches,cpu-migrations,page-faults,{cycles,instructions},"                \
    "{branches,branch-misses},{cache-references,cache-misses}"
#define DETAILED_EVENTS                                                                            \
    "{L1-dcache-loads,L1-dcache-load-misses},{LLC-loads,LLC-load-misses},"                         \
    "{dTLB-loads,dTLB-load-misses},stalled-cycles-frontend,stalled-cycles-backend"
#define TASK_SUBJECTS (1U << SUBJECT_PROCESS | 1U << SUBJECT_THREAD)
#define DEVICE_SUBJECTS (((1U << SUBJECT_KIND_COUNT) - 1) & ~TASK_SUBJECTS)

static struct {
    TargetFlags target;
    char *user;
    char *interval;
    char *duration;
    char **show;
    char *output;
    gboolean detailed;
    gboolean list;
    gboolean json;
    gboolean csv;
    gboolean influx;
} flags;

static const GOptionEntry options[] = {
    EVENT_FLAGS("Count these: cycles, r1a8, cpu/event=0x3c/, 'sched:*'; see --list"),
    {"detailed", 'd', 0, G_OPTION_ARG_NONE, &flags.detailed,
     "Also count the caches' misses by level, and stalled cycles", NULL},
    {"list", 0, 0, G_OPTION_ARG_NONE, &flags.list,
     "List this machine's events; an argument is a glob, or part of a name", NULL},
    {"pid", 'p', 0, G_OPTION_ARG_STRING_ARRAY, &flags.target.pids,
     "Count running processes and their descendants", "PID[,PID]"},
    {"cgroup", 'G', 0, G_OPTION_ARG_FILENAME, &flags.target.cgroup,
     "Count a cgroup and those beneath it", "PATH"},
    {"all-cpus", 'a', 0, G_OPTION_ARG_NONE, &flags.target.all,
     "Count every process of this PID namespace", NULL},
    {"user", 0, 0, G_OPTION_ARG_FILENAME, &flags.user, "Run COMMAND as this user", "NAME"},
    {"interval-print", 'I', 0, G_OPTION_ARG_STRING, &flags.interval,
     "Print a row this often, such as 500ms", "INTERVAL"},
    {"duration", 0, 0, G_OPTION_ARG_STRING, &flags.duration,
     "Stop after this long; COMMAND then gets SIGINT", "DURATION"},
    {"show", 0, 0, G_OPTION_ARG_STRING_ARRAY, &flags.show,
     "Tables: machine, memory, cpus, disks, net, irqs, softirqs, sensors, gpus, processes, threads",
     "TABLE,..."},
    {"json", 0, 0, G_OPTION_ARG_NONE, &flags.json, "Print a JSON object; with -I, one a line",
     NULL},
    {"csv", 0, 0, G_OPTION_ARG_NONE, &flags.csv, "Print CSV, a value a line", NULL},
    {"influx", 0, 0, G_OPTION_ARG_NONE, &flags.influx, "Print InfluxDB's line protocol", NULL},
    {"output", 'o', 0, G_OPTION_ARG_FILENAME, &flags.output,
     "Write to FILE, apart from COMMAND's own output", "FILE"},
    {0},
};

/* perf's users give milliseconds and vmstat's give seconds. No interval is under 10 ms, so a bare
 * number below 10 can only be seconds. */
static bool read_interval(int64_t *interval_ns, GError **error)
{
    guint64 milliseconds;
    if (flags.interval &&
        g_ascii_string_to_unsigned(flags.interval, 10, SYSTEM_LEAST_INTERVAL_NS / NS_PER_MS,
                                   INT32_MAX, &milliseconds, NULL))
        *interval_ns = (int64_t)milliseconds * NS_PER_MS;
    else if (!command_read_duration("-I", flags.interval, interval_ns, error))
        return false;
    return !flags.interval || *interval_ns >= SYSTEM_LEAST_INTERVAL_NS ||
           fail(error, ERROR_USAGE, "-I must be 10ms or more.");
}

static bool read_output(StatPlan *plan, bool is_about_machine, GError **error)
{
    StatOutput *output = &plan->output;
    if (flags.json + flags.csv + flags.influx > 1)
        return fail(error, ERROR_USAGE, "choose one of --json, --csv and --influx.");
    plan->write = flags.json     ? stat_write_json
                  : flags.csv    ? stat_write_csv
                  : flags.influx ? stat_write_influx
                                 : stat_write_text;
    for (char **list = flags.show; list && *list; list++) {
        if (!stat_tables_parse(*list, &output->subjects, error))
            return false;
    }
    if (is_about_machine && !output->subjects)
        output->subjects = plan->write == stat_write_text ? 1U << SUBJECT_MACHINE : DEVICE_SUBJECTS;
    if (is_about_machine && !(flags.json && flags.duration))
        output->interval_ns = SYSTEM_DEFAULT_INTERVAL_NS;
    return read_interval(&output->interval_ns, error) &&
           command_read_duration("--duration", flags.duration, &plan->duration_ns, error);
}

/* Without a command, a process or an event, it is about the machine and counts no events. */
static bool read_plan(StatPlan *plan, GPtrArray *events, bool has_command, GError **error)
{
    TargetFlags *target = &flags.target;
    plan->has_named_events = events->len > 0;
    bool is_about_machine =
        !has_command && !target->pids && !target->cgroup && !events->len && !flags.detailed;
    if (flags.user && !has_command)
        return fail(error, ERROR_USAGE, "--user says whom to run a command as, and there is none.");
    if (!read_output(plan, is_about_machine, error))
        return false;
    if (!has_command && !target_flags_count(target)) {
        if (events->len || flags.detailed || plan->output.subjects & TASK_SUBJECTS)
            return fail(error, ERROR_USAGE,
                        "of what? Give a command, -p PID, --cgroup PATH or -a.");
    }
    return is_about_machine ||
           ((events->len || events_parse("/", DEFAULT_EVENTS, events, error)) &&
            (!flags.detailed || events_parse("/", DETAILED_EVENTS, events, error)));
}

static bool open_output(Page *page, GError **error)
{
    bool is_file = flags.output && !g_str_equal(flags.output, "-");
    int fd = is_file ? output_overwrite(flags.output, error) : -1;
    page->stream = !is_file ? stdout : fd >= 0 ? fdopen(fd, "w") : NULL;
    page->coloured = page->stream && command_may_colour(page->stream);
    return page->stream != NULL;
}

static int list_events(char **arguments)
{
    g_autoptr(GError) error = NULL;
    Page page;
    if (arguments[0] && arguments[1])
        error_set(&error, ERROR_USAGE, "--list takes one pattern. Put a glob in quotes.");
    if (error || !open_output(&page, &error))
        return command_fail(error);
    stat_list(&page, arguments[0], flags.json);
    return 0;
}

static int run(const Command *command, G_GNUC_UNUSED int argc, char **argv)
{
    g_autoptr(GError) error = NULL;
    g_auto(GStrv) words = command_parse_launch(command, options, argv, &error);
    if (!words)
        return record_fail(error);
    if (flags.list)
        return list_events(words);
    g_autoptr(GPtrArray) events = event_flags_read(&error);
    StatPlan plan = {.events = events};
    if (!events || !read_plan(&plan, events, *words != NULL, &error))
        return record_fail(error);

    g_autoptr(Launch) launch = plan.launch = *words ? launch_new(words, flags.user, &error) : NULL;
    g_autoptr(Target) target = !error && (launch || target_flags_count(&flags.target))
                                   ? target_flags_find(&flags.target, launch, &error)
                                   : NULL;
    if (error || !open_output(&plan.output.page, &error))
        return record_fail(error);
    g_autofree char *subject = !target ? g_strdup("the whole machine")
                               : target->kind == TARGET_COMMAND
                                   ? text_shell_words((const char **)words)
                                   : target_describe(target);
    plan.target = target;
    plan.subject = subject;
    return stat_run(&plan);
}

const Command stat_command = {
    .name = "stat",
    .arguments = "[-- COMMAND...]",
    .summary = "Count a command's events, or watch the machine's counters",
    .examples =
        "  sudo sonde stat -- xz -k big.file\n"
        "  sudo sonde stat -e l2d_cache,l2d_cache_refill -I 1s -p 4211\n"
        "  sonde stat                       # as vmstat; Ctrl-C ends it, with findings\n"
        "  sonde stat --show cpus,disks     # as mpstat -P ALL and iostat -x\n"
        "  sonde stat --list 'sched:*'\n\n"
        "Children and threads are followed. Beside -p, --cgroup or -a, COMMAND only sets how\n"
        "long to count. The exit status is COMMAND's, or 125 if counting failed.\n",
    .run = run,
};
