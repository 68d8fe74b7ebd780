/* `sonde record`: its command line. */
#include "base/error.h"
#include "base/units.h"
#include "capture/governor.h"
#include "capture/system/source.h"
#include "cli/command.h"
#include "cli/event_flags.h"
#include "cli/record_run.h"
#include "cli/target_flags.h"
#include "runtimes/runtime.h"
#include "wire/pipeline_channel.h"

#define DEFAULT_FREQUENCY_HZ 99
#define UNSET_FREQUENCY INT_MIN
#define MAX_FREQUENCY_HZ 100000 /* the kernel's timer takes no period under 10 us */
#define DEFAULT_MIN_BLOCK_NS 50000
#define DEFAULT_SLOW_SYSCALL_NS 1000000
#define LEAST_STACK_BYTES 512
#define DEFAULT_SNAPSHOTS 10

/* As typed. Paths are read as file names, so that any bytes pass. */
static struct {
    char *output;
    int frequency_hz;
    char *count;
    gboolean no_event_stacks;
    char *duration;
    char *backend;
    char *user;
    TargetFlags target;
    gboolean no_cpu;
    gboolean off_cpu;
    gboolean sched;
    char *min_block;
    gboolean no_wait_stacks;
    int level;
    char *budget;
    char **patterns;
    gboolean waits;
    gboolean syscalls;
    char *slow_syscall;
    char *counter_interval;
    gboolean no_counters;
    char *last;
    int keep;
    char *cooldown;
    char *deadline;
    char *stack_size;
    char *btf;
    char *java;
    char *heap;
    char *heap_method;
    gboolean gpu;
    char **unwanted_runtimes;
    char *java_symbols;
    char *gst;
    gboolean started_by_tracer;
    gboolean ignored_flag;
    char *ignored_value;
} flags = {.frequency_hz = UNSET_FREQUENCY, .keep = DEFAULT_SNAPSHOTS};

/* --java and --gst, whose lists are optional and add up. */
static gboolean note_list(const char *name, const char *value, G_GNUC_UNUSED void *data,
                          G_GNUC_UNUSED GError **error)
{
    char **list = g_str_equal(name, "--java") ? &flags.java : &flags.gst;
    g_autofree char *before = *list;
    *list = g_strconcat(before ? before : "", ",", value, NULL);
    return TRUE;
}

static gboolean note_heap(G_GNUC_UNUSED const char *name, const char *value,
                          G_GNUC_UNUSED void *data, G_GNUC_UNUSED GError **error)
{
    g_free(flags.heap);
    flags.heap =
        value && *value ? g_strdup(value) : g_strdup_printf("%d", HEAP_DEFAULT_INTERVAL_BYTES);
    return TRUE;
}

static const GOptionEntry options[] = {
    {"output", 'o', 0, G_OPTION_ARG_FILENAME, &flags.output,
     "Where to write (" DEFAULT_RECORDING "); an existing file is kept as FILE.old", "FILE"},
    {"freq", 'F', 0, G_OPTION_ARG_INT, &flags.frequency_hz, "Samples per second of CPU time (99)",
     "HZ"},
    EVENT_FLAGS("Also sample these: cycles, page-faults, 'sched:*'; see 'sonde stat --list'"),
    {"count", 'c', 0, G_OPTION_ARG_STRING, &flags.count,
     "With -e: take one sample for every N occurrences", "N"},
    {"no-event-stacks", 0, 0, G_OPTION_ARG_NONE, &flags.no_event_stacks,
     "With -e: take only the innermost user frame, which is much cheaper", NULL},
    {"duration", 'd', 0, G_OPTION_ARG_STRING, &flags.duration,
     "Stop after this long, such as 30s; COMMAND then gets SIGINT", "DURATION"},
    {"pid", 'p', 0, G_OPTION_ARG_STRING_ARRAY, &flags.target.pids,
     "Record running processes and their descendants", "PID[,PID]"},
    {"cgroup", 'G', 0, G_OPTION_ARG_FILENAME, &flags.target.cgroup,
     "Record a cgroup and those beneath it", "PATH"},
    {"all-cpus", 'a', 0, G_OPTION_ARG_NONE, &flags.target.all,
     "Record every process of this PID namespace", NULL},
    {"user", 0, 0, G_OPTION_ARG_FILENAME, &flags.user, "Run COMMAND as this user", "NAME"},
    {"no-cpu", 0, 0, G_OPTION_ARG_NONE, &flags.no_cpu, "Do not sample the CPU", NULL},
    {"off-cpu", 0, 0, G_OPTION_ARG_NONE, &flags.off_cpu,
     "Record time blocked or waiting for a CPU, by stack", NULL},
    {"sched", 0, 0, G_OPTION_ARG_NONE, &flags.sched,
     "Also record each thread's timeline: who preempted or woke it, IRQs, faults, I/O", NULL},
    {"min-block", 0, 0, G_OPTION_ARG_STRING, &flags.min_block,
     "The shortest wait that counts as off-CPU time (50us)", "DURATION"},
    {"no-wait-stacks", 0, 0, G_OPTION_ARG_NONE, &flags.no_wait_stacks,
     "Take no stacks at context switches and faults, which is much cheaper", NULL},
    {"heap", 0, G_OPTION_FLAG_OPTIONAL_ARG, G_OPTION_ARG_CALLBACK, note_heap,
     "Record allocations, one for every BYTES on average (512K); 1 records them all", "[BYTES]"},
    {"heap-method", 0, 0, G_OPTION_ARG_STRING, &flags.heap_method,
     "Preload a library into COMMAND, or set uprobes, as for a running or static program",
     "auto|preload|uprobes"},
    {"gpu", 0, 0, G_OPTION_ARG_NONE, &flags.gpu,
     "Record CUDA's allocations, waits, blocking copies and launches", NULL},
    {"level", 0, 0, G_OPTION_ARG_INT, &flags.level,
     "Record probes up to this level (0); the signal RTMIN+N changes it to N", "0|1|2"},
    {"trace", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &flags.patterns,
     "Time the matching functions; LIBRARY may be 'kernel'", "[LIBRARY:]GLOB"},
    {"waits", 0, 0, G_OPTION_ARG_NONE, &flags.waits,
     "Time waits for mutexes, condition variables, barriers and semaphores", NULL},
    {"syscalls", 0, 0, G_OPTION_ARG_NONE, &flags.syscalls,
     "Count and time system calls, by file too, with the stacks of slow ones", NULL},
    {"slow-syscall", 0, 0, G_OPTION_ARG_STRING, &flags.slow_syscall,
     "With --syscalls: the shortest call that gets a stack (1ms)", "DURATION"},
    {"budget", 0, 0, G_OPTION_ARG_STRING, &flags.budget,
     "Sample probes that take more of their thread than this (2, for uprobes alone)", "PERCENT"},
    {"counter-interval", 0, 0, G_OPTION_ARG_STRING, &flags.counter_interval,
     "Read the machine's and the target's counters this often (1s)", "DURATION"},
    {"no-counters", 0, 0, G_OPTION_ARG_NONE, &flags.no_counters, "Do not read them", NULL},
    {"last", 0, 0, G_OPTION_ARG_STRING, &flags.last,
     "Hold only this much, and save it when a deadline is missed or on SIGUSR1", "DURATION"},
    {"deadline", 0, 0, G_OPTION_ARG_STRING, &flags.deadline,
     "With --last: the deadline of spans that have none", "DURATION"},
    {"cooldown", 0, 0, G_OPTION_ARG_STRING, &flags.cooldown,
     "With --last: ignore misses for this long after one (as long as --last)", "DURATION"},
    {"keep", 0, 0, G_OPTION_ARG_INT, &flags.keep, "With --last: keep the newest N snapshots (10)",
     "N"},
    {"java", 0, G_OPTION_FLAG_OPTIONAL_ARG, G_OPTION_ARG_CALLBACK, note_list,
     "Sample JVMs with an agent; keys: frequency, max_depth, sample_ring_size, method_cache_size",
     "[KEY=VALUE,...]"},
    {"no-runtime", 0, 0, G_OPTION_ARG_STRING_ARRAY, &flags.unwanted_runtimes,
     "Take no script frames from these runtimes, such as python; or from 'all'", "NAME[,NAME]"},
    {"java-symbols", 0, 0, G_OPTION_ARG_STRING, &flags.java_symbols,
     "Bound what is read of each JVM; keys: max_symbol_file_size, refresh_defer_duration",
     "KEY=VALUE,..."},
    {"gst", 0, G_OPTION_FLAG_OPTIONAL_ARG, G_OPTION_ARG_CALLBACK, note_list,
     "Trace COMMAND's GStreamer pipelines; LIST has GstShark's tracer names, and filter=REGEX",
     "[LIST]"},
    {PIPELINE_STARTED_FLAG, 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_NONE, &flags.started_by_tracer,
     NULL, NULL},
    {"backend", 0, 0, G_OPTION_ARG_STRING, &flags.backend,
     "Unwind in the kernel (bpf), from stack copies (perf), or as is best here", "auto|bpf|perf"},
    {"stack-size", 0, 0, G_OPTION_ARG_STRING, &flags.stack_size,
     "How much of the stack the perf back end copies (64K, the most)", "SIZE"},
    {"btf", 0, 0, G_OPTION_ARG_FILENAME, &flags.btf,
     "The running kernel's types, where it has BPF but no BTF", "FILE"},
    /* perf's, for what is always done. */
    {"call-graphs", 'g', G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_NONE, &flags.ignored_flag, NULL, NULL},
    {"call-graph", 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_STRING, &flags.ignored_value, NULL, NULL},
    {"stdio", 'n', G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_NONE, &flags.ignored_flag, NULL, NULL},
    {0},
};

static bool read_backend(Backend *backend, GError **error)
{
    for (*backend = BACKEND_AUTO; *backend <= BACKEND_PERF; (*backend)++) {
        if (!flags.backend || g_ascii_strcasecmp(flags.backend, backend_name(*backend)) == 0)
            return true;
    }
    return fail(error, ERROR_USAGE, "'%s' is not a back end. Choose auto, bpf or perf.",
                flags.backend);
}

static bool read_sampling(SamplingOptions *sampling, GError **error)
{
    if (flags.frequency_hz < 1 || flags.frequency_hz > MAX_FREQUENCY_HZ)
        return fail(error, ERROR_USAGE, "-F takes 1 to %d samples a second.", MAX_FREQUENCY_HZ);
    int64_t stack_bytes = SAMPLING_MAX_STACK_BYTES;
    if (flags.stack_size && !units_parse_size(flags.stack_size, &stack_bytes, error))
        return false;
    if (stack_bytes < LEAST_STACK_BYTES || stack_bytes > UINT16_MAX + 1) {
        return fail(error, ERROR_USAGE,
                    "--stack-size takes %d to 64K, the most that the kernel copies.",
                    LEAST_STACK_BYTES);
    }
    sampling->frequency_hz = flags.frequency_hz;
    sampling->stack_bytes = MIN(stack_bytes / 8 * 8, SAMPLING_MAX_STACK_BYTES);
    return true;
}

/* Asked for plainly, a clock is what CPU sampling already takes. */
static void drop_clocks(GPtrArray *specs)
{
    for (guint i = specs->len; i-- > 0 && !flags.no_cpu && !flags.count;) {
        const EventSpec *spec = specs->pdata[i];
        if (event_spec_is_clock(spec) && g_str_equal(spec->name, spec->generic))
            g_ptr_array_remove_index(specs, i);
    }
}

static bool read_events(GPtrArray *specs, RecorderOptions *recorder, GError **error)
{
    if (!specs->len && (flags.count || flags.no_event_stacks))
        return fail(error, ERROR_USAGE, "-c and --no-event-stacks go with -e.");
    drop_clocks(specs);
    guint64 period = 0;
    if (flags.count && !g_ascii_string_to_unsigned(flags.count, 10, 1, INT64_MAX, &period, NULL))
        return fail(error, ERROR_USAGE, "-c takes a whole number above 0, not '%s'.", flags.count);
    recorder->events = (EventOptions){
        .specs = specs,
        .period = period,
        .frequency_hz = recorder->sampling.frequency_hz,
        .stack_bytes = flags.stack_size ? recorder->sampling.stack_bytes : 0,
        .takes_stacks = !flags.no_event_stacks,
    };
    return true;
}

static bool read_probes(ProbeOptions *probes, GError **error)
{
    if (flags.level < 0 || flags.level > PROBE_MAX_LEVEL)
        return fail(error, ERROR_USAGE, "--level takes 0, 1 or 2.");
    *probes = (ProbeOptions){.level = flags.level,
                             .budget = GOVERNOR_DEFAULT_BUDGET,
                             .governs_manual = flags.budget != NULL,
                             .patterns = flags.patterns,
                             .records_waits = flags.waits};
    if (!flags.budget)
        return true;
    char *unit;
    probes->budget = g_ascii_strtod(flags.budget, &unit) / 100;
    return (probes->budget > 0 && probes->budget <= 1 && (!*unit || g_str_equal(unit, "%"))) ||
           fail(error, ERROR_USAGE, "--budget takes a percentage above 0 and up to 100, not '%s'.",
                flags.budget);
}

/* Without -F, the kernel samples as often as the agent is asked to. */
static bool read_java(JavaOptions *java, GError **error)
{
    if (flags.java && !java_options_parse(flags.java, java, error))
        return false;
    if (flags.java_symbols && !java_symbol_limits_parse(flags.java_symbols, &java->symbols, error))
        return false;
    java->has_other_user = flags.user != NULL;
    if (flags.frequency_hz == UNSET_FREQUENCY)
        flags.frequency_hz = java->frequency_hz ? (int)java->frequency_hz : DEFAULT_FREQUENCY_HZ;
    return true;
}

static bool read_pipelines(PipelineOptions *pipelines, GError **error)
{
    *pipelines = (PipelineOptions){flags.gst || flags.started_by_tracer, flags.gst,
                                   .has_tracer = flags.started_by_tracer};
    return !flags.gst || !target_flags_count(&flags.target) ||
           fail(error, ERROR_USAGE,
                "--gst cannot join a running program: GStreamer loads a tracer only at start. "
                "Launch it with 'sonde record --gst -- COMMAND', or restart it with "
                "GST_TRACERS=sonde. Without --gst, its stacks can be recorded now.");
}

static bool read_flight(FlightOptions *flight, GError **error)
{
    if (!flags.last) {
        return (!flags.deadline && !flags.cooldown && flags.keep == DEFAULT_SNAPSHOTS) ||
               fail(error, ERROR_USAGE, "--deadline, --cooldown and --keep go with --last.");
    }
    if (!units_parse_duration(flags.last, &flight->window_ns, error) ||
        !units_parse_duration(flags.cooldown ? flags.cooldown : flags.last, &flight->cooldown_ns,
                              error) ||
        (flags.deadline && !units_parse_duration(flags.deadline, &flight->deadline_ns, error)))
        return false;
    flight->keep = flags.keep;
    return (flight->window_ns > 0 && flight->keep > 0) ||
           fail(error, ERROR_USAGE, "--last and --keep must be above 0.");
}

static bool read_sched(SchedOptions *sched, GError **error)
{
    *sched = (SchedOptions){flags.off_cpu || flags.sched, flags.sched, !flags.no_wait_stacks,
                            DEFAULT_MIN_BLOCK_NS};
    if (!sched->is_on && (flags.min_block || flags.no_wait_stacks))
        return fail(error, ERROR_USAGE,
                    "--min-block and --no-wait-stacks go with --off-cpu or --sched.");
    return !flags.min_block || units_parse_duration(flags.min_block, &sched->min_block_ns, error);
}

static bool read_counters(int64_t *interval_ns, GError **error)
{
    *interval_ns = flags.no_counters ? 0 : SYSTEM_DEFAULT_INTERVAL_NS;
    if (flags.no_counters && flags.counter_interval)
        return fail(error, ERROR_USAGE, "--no-counters and --counter-interval exclude each other.");
    return command_read_duration("--counter-interval", flags.counter_interval, interval_ns,
                                 error) &&
           (flags.no_counters || *interval_ns >= SYSTEM_LEAST_INTERVAL_NS ||
            fail(error, ERROR_USAGE,
                 "--counter-interval takes 10ms or more, the tick in which the kernel counts."));
}

static bool read_syscalls(int64_t *slow_ns, GError **error)
{
    if (!flags.syscalls)
        return !flags.slow_syscall ||
               fail(error, ERROR_USAGE, "--slow-syscall goes with --syscalls.");
    *slow_ns = DEFAULT_SLOW_SYSCALL_NS;
    return command_read_duration("--slow-syscall", flags.slow_syscall, slow_ns, error);
}

static bool read_heap_method(HeapMethod *method, bool is_launched, GError **error)
{
    static const char *const names[] = {"auto", "preload", "uprobes"};
    if (flags.heap_method && !flags.heap)
        return fail(error, ERROR_USAGE, "--heap-method goes with --heap.");
    for (*method = HEAP_AUTO; *method <= HEAP_UPROBES; (*method)++) {
        if (flags.heap_method && !g_str_equal(flags.heap_method, names[*method]))
            continue;
        return *method != HEAP_PRELOAD || is_launched ||
               fail(error, ERROR_USAGE,
                    "nothing can be preloaded into a running process. Leave --heap-method out.");
    }
    return fail(error, ERROR_USAGE, "'%s' is not a method. Choose auto, preload or uprobes.",
                flags.heap_method);
}

/* Call it once the budget and the flight recorder's window are known. */
static bool read_memory(RecordPlan *plan, GError **error)
{
    int64_t interval_bytes = 0;
    if (flags.heap && !units_parse_size(flags.heap, &interval_bytes, error))
        return false;
    if (flags.heap && (interval_bytes < 1 || interval_bytes > HEAP_MAX_INTERVAL_BYTES))
        return fail(error, ERROR_USAGE, "--heap takes 1 to 1G bytes between samples.");
    MemoryOptions *memory = &plan->recorder.memory;
    *memory = memory_options_default();
    memory->heap_interval_bytes = interval_bytes;
    memory->command = plan->command[0];
    memory->records_gpu = flags.gpu;
    memory->budget = plan->recorder.probes.budget;
    memory->restate_interval_ns = plan->recorder.flight.window_ns / 3;
    return read_heap_method(&memory->heap_method, !target_flags_count(&flags.target), error);
}

static bool read_plan(RecordPlan *plan, GError **error)
{
    if (!target_flags_count(&flags.target) && !*plan->command) {
        return fail(error, ERROR_USAGE,
                    "nothing to record. Give a command ('sonde record -- xz -k big.file'), -p PID, "
                    "--cgroup PATH or -a.");
    }
    if (flags.user && !*plan->command)
        return fail(error, ERROR_USAGE, "--user says whom to run a command as, and there is none.");
    if (flags.duration && !units_parse_duration(flags.duration, &plan->duration_ns, error))
        return false;
    if (flags.duration && plan->duration_ns == 0)
        return fail(error, ERROR_USAGE, "-d must be longer than 0. Leave it out for no limit.");
    plan->recorder.output_path = flags.output ? flags.output : DEFAULT_RECORDING;
    plan->recorder.backend = (BackendOptions){.btf_path = flags.btf,
                                              .samples_cpu = !flags.no_cpu,
                                              .traces = flags.patterns != NULL,
                                              .records_waits = flags.waits};
    return read_backend(&plan->recorder.backend.backend, error) &&
           runtime_parse_names(flags.unwanted_runtimes, &plan->recorder.backend.unwanted_runtimes,
                               error) &&
           read_sched(&plan->recorder.backend.sched, error) &&
           read_counters(&plan->recorder.counter_interval_ns, error) &&
           read_syscalls(&plan->recorder.backend.slow_syscall_ns, error) &&
           read_probes(&plan->recorder.probes, error) &&
           read_flight(&plan->recorder.flight, error) && read_memory(plan, error) &&
           read_java(&plan->recorder.java, error) &&
           read_pipelines(&plan->recorder.pipelines, error) &&
           read_sampling(&plan->recorder.sampling, error);
}

static int run(const Command *command, G_GNUC_UNUSED int argc, char **argv)
{
    g_autoptr(GError) error = NULL;
    g_auto(GStrv) words = command_parse_launch(command, options, argv, &error);
    if (!words)
        return record_fail(error);
    RecordPlan plan = {.command = words};
    g_autoptr(GPtrArray) events = event_flags_read(&error);
    if (!events || !read_plan(&plan, &error) || !read_events(events, &plan.recorder, &error))
        return record_fail(error);

    g_autoptr(Launch) launch = plan.launch =
        *plan.command ? launch_new(plan.command, flags.user, &error) : NULL;
    g_autoptr(Target) target = error ? NULL : target_flags_find(&flags.target, launch, &error);
    plan.target = target;
    return target ? record_run(&plan) : record_fail(error);
}

const Command record_command = {
    .name = "record",
    .arguments = "[-- COMMAND...]",
    .summary = "Record where a command, a process or a machine spends its time",
    .examples =
        "  sudo sonde record -- xz -k big.file\n"
        "  sudo sonde record -F 999 -d 30s -p 4211\n"
        "  sudo sonde record --cgroup /sys/fs/cgroup/system.slice/robot.service\n\n"
        "Children and threads are followed. Beside -p, --cgroup or -a, COMMAND only sets how\n"
        "long to record. The exit status is COMMAND's, or 125 if recording failed.\n",
    .run = run,
};
