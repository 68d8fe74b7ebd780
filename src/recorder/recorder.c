#include "recorder/recorder.h"

#include <sys/epoll.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/descriptor.h"
#include "base/error.h"
#include "capture/events/ipc.h"
#include "capture/events/sampler.h"
#include "capture/gst/source.h"
#include "capture/java/source.h"
#include "capture/jitter/source.h"
#include "capture/members.h"
#include "capture/memory/shim_source.h"
#include "capture/memory/sources.h"
#include "capture/perf/open.h"
#include "capture/perf/side_band.h"
#include "capture/probes/source.h"
#include "capture/sched/source.h"
#include "capture/scripts/interpreters.h"
#include "capture/syscalls/source.h"
#include "capture/system/source.h"
#include "capture/trace/source.h"
#include "capture/trace/watcher.h"
#include "capture/trace_pattern.h"
#include "recorder/committer.h"
#include "recorder/drainer.h"
#include "recorder/environment.h"

struct Recorder {
    const RecorderOptions *options;
    Capture capture;
    GPtrArray *sources;
    Source *probes; /* one of the sources, or NULL */
    Source *tracer; /* likewise */
    Source *java;   /* likewise */
    Source *system; /* likewise */
    Jvms *jvms;
    MemorySources memory;
    BackendOptions programs; /* with those that the sources of memory choose */
    bool has_seen_probes;
    GError *refusal; /* why the kernel's sources are missing */
    Backend backend;
    char *backend_reason;
    EarlySymbols *early_symbols; /* until the destination has them */
    Destination *destination;
    Drainer *drainer;
    guint warnings_given;
};

static bool add_source(Recorder *recorder, Source *source)
{
    if (source)
        g_ptr_array_add(recorder->sources, source);
    return source != NULL;
}

/* Each of these adds its source if the options ask for it. */

static bool open_side_band(Recorder *recorder, GError **error)
{
    return add_source(recorder, side_band_new(&recorder->capture, error));
}

static bool open_backend(Recorder *recorder, GError **error)
{
    const BackendOptions *options = &recorder->programs;
    Source *session = NULL;
    if ((options->samples_cpu || options->sched.is_on || options->traces ||
         options->records_waits || options->slow_syscall_ns || options->marks_heap ||
         options->probes_heap || options->probes_gpu) &&
        !backend_open(&recorder->capture, options, &session, &recorder->backend_reason, error))
        return false;
    recorder->backend = add_source(recorder, session) ? BACKEND_BPF : BACKEND_PERF;
    return true;
}

static bool open_sampling(Recorder *recorder, GError **error)
{
    return !recorder->options->backend.samples_cpu ||
           add_source(recorder,
                      sampling_new(&recorder->capture, &recorder->options->sampling, error));
}

static bool open_scheduler(Recorder *recorder, GError **error)
{
    const RecorderOptions *options = recorder->options;
    return !options->backend.sched.is_on ||
           add_source(recorder, scheduler_new(&recorder->capture, &options->backend.sched,
                                              &options->sampling, error));
}

/* Events that were asked for have the PMU to themselves, and a wake-up test is left undisturbed. */
static bool open_events(Recorder *recorder, GError **error)
{
    const RecorderOptions *options = recorder->options;
    if (options->events.specs && options->events.specs->len)
        return add_source(recorder, event_sampler_new(&recorder->capture, &options->events, error));
    if (options->counter_interval_ns && !options->meter && !recorder->capture.target->roster)
        add_source(recorder, ipc_source_new(&recorder->capture, options->counter_interval_ns));
    return true;
}

/* Without BPF, the hooks may still have what --trace asks for. */
static bool open_tracer(Recorder *recorder, GError **error)
{
    const ProbeOptions *options = &recorder->options->probes;
    if (recorder->capture.bpf && (options->patterns || options->records_waits)) {
        recorder->tracer = trace_source_new(&recorder->capture, options, error);
        return add_source(recorder, recorder->tracer);
    }
    const char *wish = options->records_waits ? "--waits" : NULL;
    for (char **pattern = options->patterns; pattern && *pattern; pattern++)
        wish = trace_pattern_is_kernel(*pattern) ? "--trace kernel:GLOB" : wish;
    return !wish ||
           fail(error, ERROR_UNSUPPORTED,
                "%s needs root and the bpf back end, not perf (%s). --off-cpu shows waits on both.",
                wish, recorder->backend_reason ? recorder->backend_reason : "no permission");
}

static bool open_syscalls(Recorder *recorder, GError **error)
{
    int64_t slow_ns = recorder->options->backend.slow_syscall_ns;
    if (slow_ns && !recorder->capture.bpf) {
        return fail(error, ERROR_UNSUPPORTED,
                    "--syscalls needs root and the bpf back end, not perf (%s). --off-cpu shows "
                    "the calls that wait on both.",
                    recorder->backend_reason ? recorder->backend_reason : "no permission");
    }
    return !slow_ns || add_source(recorder, syscall_source_new(&recorder->capture, slow_ns));
}

/* One file of rules may serve many machines, and those without BPF should do the rest. */
static bool lacks_bpf_for_members(const Recorder *recorder)
{
    return recorder->capture.target->roster && !recorder->capture.bpf &&
           (recorder->programs.probes_heap || recorder->programs.probes_gpu);
}

static bool open_memory(Recorder *recorder, GError **error)
{
    if (lacks_bpf_for_members(recorder))
        return true;
    bool is_open =
        memory_open_sources(&recorder->capture, &recorder->options->memory, &recorder->programs,
                            recorder->backend_reason ?: "no permission", &recorder->memory, error);
    add_source(recorder, recorder->memory.kernel);
    add_source(recorder, recorder->memory.shim);
    return is_open;
}

static bool open_watcher(Recorder *recorder)
{
    return !recorder->capture.bpf ||
           add_source(recorder, watcher_new(&recorder->capture, recorder->options->probes.budget));
}

static bool open_probes(Recorder *recorder, GError **error)
{
    ProbeOptions options = recorder->options->probes;
    if (recorder->capture.target->roster && !options.reads_members)
        return true;
    options.has_uprobes = recorder->tracer != NULL;
    recorder->probes = probe_source_new(&recorder->capture, &options, error);
    return add_source(recorder, recorder->probes);
}

static bool open_java(Recorder *recorder, GError **error)
{
    const RecorderOptions *options = recorder->options;
    if (!options->java.is_on)
        return true;
    recorder->java =
        java_source_new(&recorder->capture, &options->java, options->sampling.frequency_hz,
                        options->backend.samples_cpu && !recorder->refusal, error);
    return add_source(recorder, recorder->java);
}

static bool open_system(Recorder *recorder)
{
    int64_t interval_ns = recorder->options->counter_interval_ns;
    if (interval_ns)
        recorder->system = system_source_new(&recorder->capture, interval_ns);
    return !interval_ns || add_source(recorder, recorder->system);
}

static bool open_members(Recorder *recorder)
{
    return !recorder->capture.target->roster ||
           add_source(recorder, members_source_new(&recorder->capture));
}

static bool open_pipelines(Recorder *recorder, GError **error)
{
    const RecorderOptions *options = recorder->options;
    bool has_samples = options->backend.samples_cpu && !recorder->refusal;
    return !options->pipelines.is_on ||
           add_source(recorder, pipeline_source_new(&recorder->capture, &options->pipelines,
                                                    has_samples, error));
}

/* Those that need the kernel's leave, in the order in which they start. A roster's side band
 * depends on the back end. */
static bool open_each_kernel_source(Recorder *recorder, GError **error)
{
    return (recorder->capture.target->roster
                ? open_backend(recorder, error) && open_side_band(recorder, error)
                : open_side_band(recorder, error) && open_backend(recorder, error)) &&
           open_scheduler(recorder, error) && open_sampling(recorder, error);
}

void recorder_set_property(Recorder *recorder, const char *key, const char *value)
{
    recorder->capture.sink->property(recorder->capture.sink, key, value);
}

static void describe_run(Recorder *recorder)
{
    struct utsname system;
    uname(&system);
    g_autofree char *target = target_describe(recorder->capture.target);
    recorder_set_property(recorder, "sonde_version", SONDE_VERSION);
    recorder_set_property(recorder, "host", system.nodename);
    recorder_set_property(recorder, "kernel", system.release);
    recorder_set_property(recorder, "machine", system.machine);
    recorder_set_property(recorder, "target", target);
    environment_describe(recorder->capture.sink);
    if (recorder->refusal) {
        sink_warn(recorder->capture.sink, "%s%s",
                  recorder->options->meter             ? "overruns cannot be explained: "
                  : recorder->options->pipelines.is_on ? "pipelines are recorded, but no stacks: "
                  : recorder->java        ? "only Java threads and probes are recorded: "
                  : recorder->memory.shim ? "only the heap and probes are recorded: "
                                          : "only probes are recorded: ",
                  recorder->refusal->message);
    }
    if (!recorder->backend_reason)
        return;
    if (lacks_bpf_for_members(recorder))
        sink_warn(recorder->capture.sink,
                  "memory is not profiled, since that needs the bpf back end (%s)",
                  recorder->backend_reason);
    recorder_set_property(recorder, "backend", backend_name(recorder->backend));
    recorder_set_property(recorder, "backend_reason", recorder->backend_reason);
    if (recorder->options->backend.samples_cpu)
        sink_set_number(recorder->capture.sink, "frequency_hz",
                        recorder->options->sampling.frequency_hz);
}

static void free_sources(Recorder *recorder)
{
    while (recorder->sources->len) {
        Source *source = g_ptr_array_steal_index(recorder->sources, recorder->sources->len - 1);
        source->free(source);
    }
}

/* Probes and wake-up tests need no privilege, so a refusal ends the run only if a back end or the
 * scheduler was asked for by name, or nobody is there to watch. */
static bool open_kernel_sources(Recorder *recorder, GError **error)
{
    g_autoptr(GError) refusal = NULL;
    if (open_each_kernel_source(recorder, &refusal))
        return true;
    if (recorder->options->backend.backend != BACKEND_AUTO || recorder->options->destination ||
        (recorder->options->backend.sched.is_on && !recorder->options->meter) ||
        (refusal->code != ERROR_PERMISSION && refusal->code != ERROR_UNSUPPORTED)) {
        g_propagate_error(error, g_steal_pointer(&refusal));
        return false;
    }
    free_sources(recorder);
    recorder->capture.bpf = NULL;
    g_clear_pointer(&recorder->backend_reason, g_free);
    if (recorder->options->backend.samples_cpu || recorder->options->meter)
        recorder->refusal = g_steal_pointer(&refusal);
    return true;
}

static bool open_sources(Recorder *recorder, GError **error)
{
    if (recorder->capture.epoll_fd < 0)
        return fail_errno(error, "cannot start recording");
    perf_raise_limits();
    recorder->programs = recorder->options->backend;
    memory_choose_programs(recorder->capture.target, &recorder->options->memory,
                           &recorder->programs);
    const Meter *meter = recorder->options->meter;
    return open_kernel_sources(recorder, error) && open_events(recorder, error) &&
           open_syscalls(recorder, error) && open_tracer(recorder, error) &&
           open_memory(recorder, error) && open_watcher(recorder) && open_probes(recorder, error) &&
           open_java(recorder, error) && open_pipelines(recorder, error) && open_system(recorder) &&
           open_members(recorder) &&
           (!meter || add_source(recorder, jitter_source_new(&recorder->capture, meter)));
}

static bool start_sources(Recorder *recorder, GError **error)
{
    Capture *capture = &recorder->capture;
    capture->sink = recorder->destination->sink;
    capture->tasks = tasks_new(capture->sink);
    tasks_use_roster(capture->tasks, capture->target->roster);
    capture->stacks = stack_builder_new(capture->sink);
    /* Without a back end there are no stacks, and so no script frames to miss. */
    capture->interpreters = interpreters_new(
        capture->tasks, capture->sink,
        recorder->backend_reason ? recorder->options->backend.unwanted_runtimes : ALL_RUNTIMES);
    recorder->jvms = jvms_new(capture->tasks, capture->sink, recorder->options->java.symbols);
    if (!(recorder->options->backend.unwanted_runtimes & JAVA_RUNTIME_BIT))
        stack_builder_use_jvms(capture->stacks, recorder->jvms);
    describe_run(recorder);
    for (guint i = 0; i < recorder->sources->len; i++) {
        Source *source = recorder->sources->pdata[i];
        if (!source->start(source, error))
            return false;
    }
    sequencer_start(capture->sequencer);
    recorder->drainer = drainer_start(capture, recorder->sources, error);
    return recorder->drainer != NULL;
}

Recorder *recorder_start(const Target *target, const RecorderOptions *options, GError **error)
{
    g_autoptr(Recorder) recorder = g_new0(Recorder, 1);
    recorder->options = options;
    recorder->sources = g_ptr_array_new();
    recorder->capture = (Capture){
        .target = target,
        .sequencer = sequencer_new(),
        .environment = g_ptr_array_new_with_free_func(g_free),
        .epoll_fd = epoll_create1(EPOLL_CLOEXEC),
        .frequency_hz = options->sampling.frequency_hz,
    };
    if (options->backend.samples_cpu && !options->flight.window_ns && !options->destination &&
        geteuid() == 0)
        recorder->early_symbols = early_symbols_start();
    if (!open_sources(recorder, error))
        return NULL;
    recorder->destination =
        options->destination ? options->destination
        : options->flight.window_ns
            ? flight_start(options->output_path, &options->flight, error)
            : committer_start(options->output_path, &recorder->early_symbols, error);
    if (!recorder->destination || !start_sources(recorder, error))
        return NULL;
    return g_steal_pointer(&recorder);
}

const GPtrArray *recorder_environment(const Recorder *recorder)
{
    return recorder->capture.environment;
}

bool recorder_meet_command(Recorder *recorder, GError **error)
{
    return !recorder->capture.watcher || watcher_meet_command(recorder->capture.watcher, error);
}

const char *recorder_backend(const Recorder *recorder, const char **reason)
{
    *reason = recorder->backend_reason;
    return recorder->backend_reason ? backend_name(recorder->backend) : NULL;
}

const char *recorder_next_warning(Recorder *recorder)
{
    const char *warning =
        recorder->destination->warning(recorder->destination, recorder->warnings_given);
    recorder->warnings_given += warning != NULL;
    return warning;
}

StoreTotals recorder_totals(const Recorder *recorder)
{
    return recorder->destination->totals(recorder->destination);
}

bool recorder_has_failed(const Recorder *recorder)
{
    return recorder->destination->has_failed(recorder->destination);
}

Flight *recorder_flight(const Recorder *recorder)
{
    return recorder->options->flight.window_ns ? (Flight *)recorder->destination : NULL;
}

void recorder_set_level(Recorder *recorder, uint32_t level)
{
    if (recorder->drainer && recorder->probes)
        probe_source_set_level(recorder->probes, level);
}

void recorder_set_frequency(Recorder *recorder, int frequency_hz)
{
    g_assert(recorder->capture.target->roster && frequency_hz > 0);
    __atomic_store_n(&recorder->capture.frequency_hz, frequency_hz, __ATOMIC_RELAXED);
}

RecorderCosts recorder_costs(const Recorder *recorder)
{
    return (RecorderCosts){__atomic_load_n(&recorder->capture.kernel_time_ns, __ATOMIC_RELAXED),
                           (int64_t)sequencer_backlog_bytes(recorder->capture.sequencer)};
}

void recorder_stop(Recorder *recorder)
{
    g_clear_pointer(&recorder->system, system_source_finish);
    g_clear_pointer(&recorder->drainer, drainer_stop);
    recorder->has_seen_probes =
        (recorder->probes && probe_source_has_seen_probes(recorder->probes)) ||
        (recorder->memory.shim && shim_source_has_seen_shim(recorder->memory.shim)) ||
        recorder->options->pipelines.is_on ||
        (recorder->java && java_source_has_seen_agent(recorder->java));
    int64_t end_ns = clock_now_ns();
    sequencer_finish(recorder->capture.sequencer);
    free_sources(recorder); /* which may give their last events */
    recorder->destination->stop(recorder->destination, end_ns);
}

bool recorder_wait_for_names(Recorder *recorder, int64_t deadline_ns)
{
    return recorder->destination->wait_for_names(recorder->destination, deadline_ns);
}

bool recorder_finish(Recorder *recorder, GError **error)
{
    bool is_empty = recorder->refusal && !recorder->has_seen_probes && !recorder->options->meter;
    if (!recorder->destination->finish(recorder->destination, is_empty, error))
        return false;
    if (!is_empty)
        return true;
    g_propagate_error(error, g_steal_pointer(&recorder->refusal));
    return false;
}

void recorder_free(Recorder *recorder)
{
    g_clear_pointer(&recorder->system, system_source_finish);
    g_clear_pointer(&recorder->drainer, drainer_stop);
    sequencer_free(recorder->capture.sequencer);
    free_sources(recorder);
    g_ptr_array_unref(recorder->sources);
    g_clear_pointer(&recorder->capture.interpreters, interpreters_free);
    g_clear_pointer(&recorder->capture.stacks, stack_builder_free);
    g_clear_pointer(&recorder->jvms, jvms_free);
    g_clear_pointer(&recorder->capture.tasks, tasks_free);
    if (recorder->destination && !recorder->options->destination)
        recorder->destination->free(recorder->destination);
    g_ptr_array_unref(recorder->capture.environment);
    descriptor_clear(&recorder->capture.epoll_fd);
    g_clear_error(&recorder->refusal);
    g_free(recorder->backend_reason);
    g_clear_pointer(&recorder->early_symbols, early_symbols_free);
    g_free(recorder);
}
