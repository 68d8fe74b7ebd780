#include "capture/jitter/source.h"

#include "base/clock.h"
#include "base/lock.h"
#include "capture/jitter/machine_counts.h"
#include "model/jitter.h"

#define BATCH_SPANS 1024
/* A reader this close to being lapped gives up the oldest, which may be overwritten as it reads. */
#define RING_MARGIN (METER_RING_SIZE / 4)

typedef struct {
    uint32_t thread_id; /* 0 until the sequencer has named it */
    uint64_t next;
    int64_t read_until_ns;
} Progress;

typedef struct {
    Source source;
    Capture *capture;
    const Meter *meter;
    int32_t pid;
    uint32_t probe_id;
    MachineCounts *counts;
    GMutex lock;        /* over `progress`, since the sequencer's thread drains too */
    Progress *progress; /* by thread */
} JitterSource;

static void read_thread(JitterSource *self, const MeterThread *thread, Progress *progress)
{
    Sink *sink = self->capture->sink;
    uint64_t count = __atomic_load_n(&thread->count, __ATOMIC_ACQUIRE);
    if (count - progress->next > METER_RING_SIZE - RING_MARGIN) {
        uint64_t oldest = count - (METER_RING_SIZE - RING_MARGIN);
        sink->loss(sink, &(Loss){"probes", progress->read_until_ns,
                                 thread->ring[oldest % METER_RING_SIZE].due_ns,
                                 (int64_t)(oldest - progress->next)});
        progress->next = oldest;
    }
    while (progress->next < count) {
        Span spans[BATCH_SPANS];
        SpanBatch batch = {progress->thread_id, spans, MIN(count - progress->next, BATCH_SPANS)};
        for (size_t i = 0; i < batch.count; i++) {
            WakeUp wake_up = thread->ring[progress->next++ % METER_RING_SIZE];
            spans[i] = (Span){.start_ns = wake_up.due_ns,
                              .duration_ns = wake_up.woke_ns - wake_up.due_ns,
                              .self_ns = wake_up.woke_ns - wake_up.due_ns,
                              .argument = thread->cpu,
                              .probe_id = self->probe_id,
                              .weight = 1,
                              .flags = SPAN_HAS_ARGUMENT};
            progress->read_until_ns = wake_up.woke_ns;
        }
        sink->spans(sink, &batch);
    }
}

static void drain(Source *source)
{
    JitterSource *self = (JitterSource *)source;
    LOCK_FOR_SCOPE(&self->lock);
    for (guint i = 0; i < self->meter->thread_count && self->progress[i].thread_id; i++)
        read_thread(self, &self->meter->board->threads[i], &self->progress[i]);
}

/* In a very short run, this comes after the last drain. */
static void name_threads(void *owner, const Event *event)
{
    JitterSource *self = owner;
    Tasks *tasks = self->capture->tasks;
    for (guint i = 0; i < self->meter->thread_count; i++) {
        TaskKey key = {.pid = self->pid,
                       .tid = self->meter->board->threads[i].tid,
                       .time_ns = event->time_ns,
                       .process_name = METER_PROCESS_NAME};
        uint32_t thread_id = tasks_thread_id(tasks, tasks_find(tasks, &key));
        LOCK_FOR_SCOPE(&self->lock);
        self->progress[i] = (Progress){thread_id, 0, event->time_ns};
    }
    drain(&self->source);
}

static void describe_test(const Meter *meter, Sink *sink)
{
    int priority_errno = 0;
    for (guint i = 0; i < meter->thread_count; i++)
        priority_errno = MAX(priority_errno, meter->board->threads[i].priority_errno);
    sink_set_number(sink, JITTER_PERIOD, meter->options.period_ns);
    sink_set_number(sink, JITTER_PRIORITY, priority_errno ? 0 : meter->options.priority);
    if (priority_errno) {
        sink->warning(sink, "real-time priority was refused, so this measured ordinary threads, "
                            "which any busy program delays. Run with sudo, or raise 'ulimit -r'.");
    }
    if (meter->board->locking_errno) {
        sink->warning(sink, "memory could not be locked, so page faults may add to the figures. "
                            "Run with sudo, or raise 'ulimit -l'.");
    }
}

static bool start(Source *source, GError **error G_GNUC_UNUSED)
{
    JitterSource *self = (JitterSource *)source;
    Sink *sink = self->capture->sink;
    self->probe_id = probe_new_id();
    sink->probe(sink, &(Probe){.id = self->probe_id,
                               .kind = PROBE_SPAN,
                               .name = JITTER_SPAN,
                               .deadline_ns = self->meter->options.deadline_ns,
                               .sample_period = 1});
    describe_test(self->meter, sink);
    self->counts = machine_counts_read("/proc");
    Event *event = g_new(Event, 1);
    *event = (Event){.time_ns = clock_now_ns(),
                     .size_bytes = sizeof *event,
                     .handle = name_threads,
                     .owner = self};
    sequencer_post(self->capture->sequencer, event);
    return true;
}

static void stop(Source *source)
{
    JitterSource *self = (JitterSource *)source;
    g_autoptr(MachineCounts) counts = machine_counts_read("/proc");
    machine_counts_store(self->counts, counts, self->capture->sink);
}

static void free_source(Source *source)
{
    JitterSource *self = (JitterSource *)source;
    g_clear_pointer(&self->counts, machine_counts_free);
    g_free(self->progress);
    g_mutex_clear(&self->lock);
    g_free(self);
}

Source *jitter_source_new(Capture *capture, const Meter *meter)
{
    JitterSource *self = g_new(JitterSource, 1);
    *self = (JitterSource){.source = {start, drain, stop, free_source},
                           .capture = capture,
                           .meter = meter,
                           .pid = meter->pid,
                           .progress = g_new0(Progress, meter->thread_count)};
    g_mutex_init(&self->lock);
    return &self->source;
}
