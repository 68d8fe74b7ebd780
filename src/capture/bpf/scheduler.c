/* Off-CPU time and the scheduler's timeline, from tracepoints. */
#include "base/clock.h"
#include "capture/bpf/scheduler_programs.h"
#include "capture/bpf/session.h"
#include "capture/bpf/sources.h"
#include "capture/perf/events.h"
#include "capture/sched/census.h"
#include "capture/sched/own_frames.h"

#define FAULT_EVENT_COUNT 3

typedef struct {
    Source source;
    Capture *capture;
    const SchedOptions *options;
    PerfEvents *faults[FAULT_EVENT_COUNT];
    GPtrArray *links;
    Tracker *tracker;
    Census *census;
    SchedulerText text;
    LossCounter dropped; /* for want of room in the sequencer */
    uint64_t lost_in_kernel;
} Scheduler;

static void handle_stack(void *owner, const Event *event)
{
    Scheduler *scheduler = owner;
    const BpfStackEvent *taken = (const BpfStackEvent *)event;
    const TaskThread *thread = bpf_session_thread(scheduler->capture->bpf, taken);
    if (!thread)
        return;
    TaskKey key = {.pid = thread->process->pid, .tid = thread->tid, .time_ns = event->time_ns};
    Stack stack = bpf_session_stack(scheduler->capture->bpf, thread, taken);
    if (taken->record.header.slot == BPF_SLOT_FAULT) {
        tracker_set_fault_stack(scheduler->tracker, &key, &stack);
    } else {
        own_frames_drop(&scheduler->text, &stack);
        tracker_set_wait_stack(scheduler->tracker, &key, &stack);
    }
}

static void read_record(void *owner, Cursor bytes)
{
    Scheduler *scheduler = owner;
    SchedRecord record;
    cursor_copy(&bytes, &record, sizeof record);
    scheduler->dropped.count += !tracker_post(scheduler->tracker, &record);
}

/* The tracepoint reports only changes. */
static void read_frequencies(Sink *sink)
{
    for (int cpu = 0; cpu < libbpf_num_possible_cpus(); cpu++) {
        g_autofree char *path =
            g_strdup_printf("/sys/devices/system/cpu/cpu%d/cpufreq/scaling_cur_freq", cpu);
        g_autofree char *text = NULL;
        if (g_file_get_contents(path, &text, NULL, NULL))
            sink->cpu_frequency(
                sink, &(CpuFrequency){clock_now_ns(), cpu, g_ascii_strtoull(text, NULL, 10)});
    }
}

static GArray *list_sleepers(const void *programs)
{
    return scheduler_programs_list_sleepers(programs);
}

static bool start(Source *source, GError **error)
{
    Scheduler *scheduler = (Scheduler *)source;
    Capture *capture = scheduler->capture;
    const BpfPrograms *programs = bpf_session_programs(capture->bpf);
    scheduler->links = scheduler_programs_attach(programs, error);
    if (!scheduler->links)
        return false;
    for (size_t i = 0; i < FAULT_EVENT_COUNT && scheduler->faults[i]; i++) {
        if (!perf_events_control(scheduler->faults[i], PERF_EVENT_IOC_ENABLE, 0, error))
            return false;
    }
    scheduler->tracker = tracker_new(capture, scheduler->options);
    scheduler->dropped = (LossCounter){TRACKER_LOSS_SOURCE, clock_now_ns(), 0};
    scheduler->census = census_start(capture, scheduler->tracker, scheduler->options->takes_stacks,
                                     list_sleepers, programs);
    if (scheduler->options->has_timeline)
        read_frequencies(capture->sink);
    return true;
}

/* The session has just emptied the ring, and counts the kernel's losses itself. */
static void drain(Source *source)
{
    Scheduler *scheduler = (Scheduler *)source;
    const BpfPrograms *programs = bpf_session_programs(scheduler->capture->bpf);
    int64_t now_ns = clock_now_ns();
    uint64_t lost =
        __atomic_load_n(&programs->bss->lost_records[BPF_SLOT_SWITCH], __ATOMIC_RELAXED);
    if (scheduler->dropped.count || lost != scheduler->lost_in_kernel)
        tracker_post_loss(scheduler->tracker, scheduler->dropped.since_ns, now_ns);
    scheduler->lost_in_kernel = lost;
    capture_count_losses(scheduler->capture, &scheduler->dropped, now_ns);
    tracker_post_tick(scheduler->tracker);
}

static void stop(Source *source)
{
    Scheduler *scheduler = (Scheduler *)source;
    tracker_post_end(scheduler->tracker);
}

static void free_source(Source *source)
{
    Scheduler *scheduler = (Scheduler *)source;
    g_clear_pointer(&scheduler->links, g_ptr_array_unref);
    for (size_t i = 0; i < FAULT_EVENT_COUNT; i++)
        g_clear_pointer(&scheduler->faults[i], perf_events_free);
    g_clear_pointer(&scheduler->census, census_free);
    g_clear_pointer(&scheduler->tracker, tracker_free);
    g_free(scheduler);
}

static bool open_faults(Scheduler *scheduler, GError **error)
{
    const BpfPrograms *programs = bpf_session_programs(scheduler->capture->bpf);
    const struct {
        uint64_t event;
        const struct bpf_program *program;
    } kinds[FAULT_EVENT_COUNT] = {
        {PERF_COUNT_SW_PAGE_FAULTS_MIN, programs->progs.sched_fault_minor},
        {PERF_COUNT_SW_PAGE_FAULTS_MAJ, programs->progs.sched_fault_major},
        {PERF_COUNT_SW_PAGE_FAULTS, programs->progs.sched_fault_begin},
    };
    for (size_t i = 0; i < FAULT_EVENT_COUNT; i++) {
        PerfOptions each = {
            .attributes = {.type = PERF_TYPE_SOFTWARE,
                           .config = kinds[i].event,
                           .sample_period = 1},
            .is_on_every_cpu = true,
        };
        scheduler->faults[i] = perf_events_open(scheduler->capture, &each, error);
        if (!scheduler->faults[i] ||
            !perf_events_control(scheduler->faults[i], PERF_EVENT_IOC_SET_BPF,
                                 bpf_program__fd(kinds[i].program), error))
            return false;
    }
    return true;
}

Source *bpf_scheduler_new(Capture *capture, const SchedOptions *options, GError **error)
{
    Scheduler *scheduler = g_new(Scheduler, 1);
    *scheduler = (Scheduler){
        .source = {start, drain, stop, free_source},
        .capture = capture,
        .options = options,
    };
    if (options->has_timeline && !open_faults(scheduler, error)) {
        free_source(&scheduler->source);
        return NULL;
    }
    bpf_session_listen(
        capture->bpf, BPF_SLOT_SWITCH,
        &(BpfListener){TRACKER_LOSS_SOURCE, handle_stack, read_record, scheduler, true});
    bpf_session_listen(capture->bpf, BPF_SLOT_FAULT,
                       &(BpfListener){"fault stacks", handle_stack, NULL, scheduler, true});
    return &scheduler->source;
}
