#include "capture/perf/scheduler.h"

#include <sys/utsname.h>

#include "base/clock.h"
#include "base/error.h"
#include "capture/perf/stack_sample.h"
#include "capture/sched/census.h"
#include "capture/sched/own_frames.h"

#define RECORD_RING_BYTES (1 << 20)
#define STACK_RING_BYTES (8 << 20)
#define LEAST_RECORD_RING_BYTES (16 << 10)
#define LEAST_STACK_RING_BYTES (128 << 10)
#define IDENTITY (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_CPU)

/* Each has its own rings, so that large stacks never crowd out the switches. */
typedef enum {
    STREAM_SWITCHES,
    STREAM_STACKS,
    STREAM_MINOR_FAULTS,
    STREAM_MAJOR_FAULTS,
    STREAM_FAULT_STARTS,
    STREAM_COUNT,
} StreamKind;

typedef struct Scheduler Scheduler;

typedef struct {
    Scheduler *scheduler;
    StreamKind kind;
    PerfEvents *events; /* NULL where it is not wanted, or not allowed */
    LossCounter lost;
} Stream;

struct Scheduler {
    Source source;
    Capture *capture;
    const SchedOptions *options;
    bool sees_preemption;
    Stream streams[STREAM_COUNT];
    Tracker *tracker;
    Census *census;
    SchedulerText text;
};

/* A switch, or the start or the end of a fault. */
typedef struct {
    Event event;
    TaskKey task;
    uint32_t attachment;
    uint16_t cpu;
    uint16_t misc;
    uint64_t address; /* of a fault's instruction */
} SmallEvent;

/* NULL for a thread that is not to be recorded, and for the double of a record. */
static TaskThread *accept_thread(const Scheduler *scheduler, const TaskKey *task,
                                 uint32_t attachment)
{
    TaskThread *thread = tasks_find(scheduler->capture->tasks, task);
    if (attachment < thread->switch_attachment)
        return NULL;
    thread->switch_attachment = attachment;
    return thread;
}

static SchedRecord record_of(const SmallEvent *event, SchedRecordKind kind)
{
    return (SchedRecord){
        .header.time_ns = event->event.time_ns,
        .kind = kind,
        .cpu = event->cpu,
        .stack_ns = SCHED_LATEST_STACK,
        .subject = {event->task.pid, event->task.tid, SCHED_ACTOR_THREAD, POLICY_UNKNOWN, 0, ""},
    };
}

static void handle_switch(void *owner, const Event *event)
{
    const Scheduler *scheduler = ((Stream *)owner)->scheduler;
    const SmallEvent *change = (const SmallEvent *)event;
    if (!accept_thread(scheduler, &change->task, change->attachment))
        return;
    SchedRecord record = record_of(change, SCHED_SWITCH);
    if (!(change->misc & PERF_RECORD_MISC_SWITCH_OUT)) {
        record.other = record.subject;
        record.subject = (SchedActor){0};
    } else if (scheduler->sees_preemption) {
        record.wait =
            change->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? SCHED_WAIT_CPU : SCHED_WAIT_SLEEP;
    }
    tracker_handle(scheduler->tracker, &record);
}

/* A stack copy would cost more than the fault, so it has only its instruction. The double of an
 * end finds no start, and the tracker drops it. */
static void handle_fault(void *owner, const Event *event)
{
    const Stream *stream = owner;
    const SmallEvent *fault = (const SmallEvent *)event;
    const Scheduler *scheduler = stream->scheduler;
    if (stream->kind != STREAM_FAULT_STARTS) {
        SchedRecord record = record_of(
            fault, stream->kind == STREAM_MAJOR_FAULTS ? SCHED_MAJOR_FAULT : SCHED_MINOR_FAULT);
        tracker_handle(scheduler->tracker, &record);
        return;
    }
    StackBuilder *builder = scheduler->capture->stacks;
    bool is_in_kernel = (fault->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
    stack_builder_begin(builder, tasks_find(scheduler->capture->tasks, &fault->task)->process,
                        event->time_ns, &fault->address, is_in_kernel);
    if (!is_in_kernel)
        stack_builder_add(builder, fault->address);
    Stack stack = stack_builder_end(builder, STACK_NOT_TAKEN);
    tracker_set_fault_stack(scheduler->tracker, &fault->task, &stack);
}

static void handle_stack(void *owner, const Event *event)
{
    Scheduler *scheduler = ((Stream *)owner)->scheduler;
    const StackSample *sample = (const StackSample *)event;
    TaskProcess *process = tasks_find(scheduler->capture->tasks, &sample->task)->process;
    if (!task_process_records(process, FEATURE_OFF_CPU))
        return;
    Stack stack = stack_sample_unwind(sample, scheduler->capture->stacks, process);
    own_frames_drop(&scheduler->text, &stack);
    tracker_set_wait_stack(scheduler->tracker, &sample->task, &stack);
}

static Event *parse_small(Stream *stream, const struct perf_event_header *header, Cursor *body)
{
    SmallEvent head = {
        .event = {.size_bytes = sizeof head,
                  .handle = stream->kind == STREAM_SWITCHES ? handle_switch : handle_fault,
                  .owner = stream},
        .misc = header->misc,
    };
    /* In a record of a whole CPU, this is the other thread of the switch. */
    if (header->type != PERF_RECORD_SWITCH)
        head.address = cursor_u64(body);
    head.task.pid = (int32_t)cursor_u32(body);
    head.task.tid = (int32_t)cursor_u32(body);
    head.task.time_ns = head.event.time_ns = (int64_t)cursor_u64(body);
    head.attachment = perf_events_attachment(stream->events, cursor_u64(body));
    head.cpu = cursor_u32(body);
    if (body->failed || head.task.pid <= 0 || head.task.tid <= 0)
        return NULL;
    SmallEvent *event = g_new(SmallEvent, 1);
    *event = head;
    return &event->event;
}

static void post_record(void *data, const struct perf_event_header *header, Cursor body)
{
    Stream *stream = data;
    Sequencer *sequencer = stream->scheduler->capture->sequencer;
    if (header->type == PERF_RECORD_LOST)
        stream->lost.count += perf_ring_lost_count(body);
    if (header->type != PERF_RECORD_SAMPLE && header->type != PERF_RECORD_SWITCH &&
        header->type != PERF_RECORD_SWITCH_CPU_WIDE)
        return;
    if (stream->kind == STREAM_STACKS ? sequencer_is_crowded(sequencer)
                                      : sequencer_is_full(sequencer)) {
        stream->lost.count++;
        return;
    }
    Event *event = stream->kind == STREAM_STACKS
                       ? (Event *)stack_sample_parse(stream->events, &body, handle_stack, stream)
                       : parse_small(stream, header, &body);
    if (event)
        sequencer_post(sequencer, event);
}

static void warn_of_gaps(const Scheduler *scheduler)
{
    Sink *sink = scheduler->capture->sink;
    sink->warning(
        sink,
        scheduler->sees_preemption
            ? "the perf back end sees no wake-ups, so time blocked includes the wait for a CPU "
              "after each"
            : "before Linux 4.17 the perf back end cannot tell blocked from waiting for a CPU");
    if (scheduler->options->has_timeline) {
        sink->warning(sink,
                      "the perf back end does not see who woke a thread, which outsider held its "
                      "CPU, priorities, IRQs, block requests, throttling or power states, and of a "
                      "page fault's stack only the instruction; the bpf back end sees them");
    }
    if (scheduler->options->takes_stacks && !scheduler->streams[STREAM_STACKS].events) {
        sink->warning(sink, "waits have no stacks, since those need root or "
                            "kernel.perf_event_paranoid at 1 or less, and memory to lock");
    }
}

static bool control(Scheduler *scheduler, unsigned long request, GError **error)
{
    for (Stream *stream = scheduler->streams; stream < scheduler->streams + STREAM_COUNT;
         stream++) {
        stream->lost.since_ns = stream->lost.since_ns ? stream->lost.since_ns : clock_now_ns();
        if (stream->events && !perf_events_control(stream->events, request, 0, error))
            return false;
    }
    return true;
}

static bool start(Source *source, GError **error)
{
    Scheduler *scheduler = (Scheduler *)source;
    if (!control(scheduler, PERF_EVENT_IOC_ENABLE, error))
        return false;
    warn_of_gaps(scheduler);
    scheduler->tracker = tracker_new(scheduler->capture, scheduler->options);
    scheduler->census = census_start(scheduler->capture, scheduler->tracker,
                                     scheduler->options->takes_stacks, NULL, NULL);
    for (size_t i = 0; i < STREAM_COUNT; i++) {
        if (scheduler->streams[i].events)
            perf_events_follow_members(scheduler->streams[i].events);
    }
    return true;
}

static void drain(Source *source)
{
    Scheduler *scheduler = (Scheduler *)source;
    for (Stream *stream = scheduler->streams; stream < scheduler->streams + STREAM_COUNT;
         stream++) {
        if (!stream->events)
            continue;
        perf_events_drain(stream->events, post_record, stream);
        int64_t now_ns = clock_now_ns();
        if (stream->lost.count && stream->kind != STREAM_STACKS)
            tracker_post_loss(scheduler->tracker, stream->lost.since_ns, now_ns);
        capture_count_losses(scheduler->capture, &stream->lost, now_ns);
        G_GNUC_UNUSED g_autoptr(GArray) newcomers = perf_events_follow_newcomers(stream->events);
    }
    tracker_post_tick(scheduler->tracker);
}

static void stop(Source *source)
{
    Scheduler *scheduler = (Scheduler *)source;
    tracker_post_end(scheduler->tracker);
    control(scheduler, PERF_EVENT_IOC_DISABLE, NULL);
}

static void free_source(Source *source)
{
    Scheduler *scheduler = (Scheduler *)source;
    for (size_t i = 0; i < STREAM_COUNT; i++)
        g_clear_pointer(&scheduler->streams[i].events, perf_events_free);
    g_clear_pointer(&scheduler->census, census_free);
    g_clear_pointer(&scheduler->tracker, tracker_free);
    g_free(scheduler);
}

/* Without leave to see the kernel, all but the stacks still work for user space. */
static bool open_stream(Scheduler *scheduler, StreamKind kind, uint64_t event, GError **error)
{
    PerfOptions perf = {
        .attributes =
            {
                .type = PERF_TYPE_SOFTWARE,
                .config = event,
                .sample_period = 1,
                .sample_type = IDENTITY | (kind == STREAM_SWITCHES ? 0 : PERF_SAMPLE_IP),
                .context_switch = kind == STREAM_SWITCHES,
                .sample_id_all = kind == STREAM_SWITCHES,
            },
        .feature = FEATURE_OFF_CPU,
        .ring_bytes = RECORD_RING_BYTES,
        .least_ring_bytes = LEAST_RECORD_RING_BYTES,
    };
    if (geteuid() != 0)
        perf.ring_bytes = 4 * LEAST_RECORD_RING_BYTES;
    Stream *stream = &scheduler->streams[kind];
    *stream = (Stream){scheduler, kind, NULL, {TRACKER_LOSS_SOURCE, 0, 0}};
    stream->events = perf_events_open(scheduler->capture, &perf, NULL);
    perf.attributes.exclude_kernel = 1;
    if (!stream->events)
        stream->events = perf_events_open(scheduler->capture, &perf, error);
    return stream->events != NULL;
}

static void open_stacks(Scheduler *scheduler, uint32_t stack_bytes)
{
    PerfOptions perf = {
        .attributes = stack_sample_attributes(PERF_COUNT_SW_CONTEXT_SWITCHES, 1, stack_bytes),
        .feature = FEATURE_OFF_CPU,
        .ring_bytes = scheduler->capture->target->roster ? STACK_RING_BYTES / 4 : STACK_RING_BYTES,
        .least_ring_bytes = LEAST_STACK_RING_BYTES,
    };
    scheduler->streams[STREAM_STACKS] = (Stream){scheduler,
                                                 STREAM_STACKS,
                                                 perf_events_open(scheduler->capture, &perf, NULL),
                                                 {"wait stacks", 0, 0}};
}

/* No attribute asks for the flag, so only the version can tell. */
static bool kernel_flags_preemption(void)
{
    struct utsname system;
    uname(&system);
    return strverscmp(system.release, "4.17") >= 0;
}

Source *perf_scheduler_new(Capture *capture, const SchedOptions *options, uint32_t stack_bytes,
                           GError **error)
{
    Scheduler *scheduler = g_new(Scheduler, 1);
    *scheduler = (Scheduler){
        .source = {start, drain, stop, free_source},
        .capture = capture,
        .options = options,
        .sees_preemption = kernel_flags_preemption(),
    };
    bool is_open = open_stream(scheduler, STREAM_SWITCHES, PERF_COUNT_SW_DUMMY, error);
    if (is_open && options->has_timeline) {
        is_open =
            open_stream(scheduler, STREAM_MINOR_FAULTS, PERF_COUNT_SW_PAGE_FAULTS_MIN, error) &&
            open_stream(scheduler, STREAM_MAJOR_FAULTS, PERF_COUNT_SW_PAGE_FAULTS_MAJ, error) &&
            open_stream(scheduler, STREAM_FAULT_STARTS, PERF_COUNT_SW_PAGE_FAULTS, error);
    }
    if (!is_open) {
        free_source(&scheduler->source);
        return NULL;
    }
    if (options->takes_stacks)
        open_stacks(scheduler, stack_bytes);
    return &scheduler->source;
}
