#include "capture/system/source.h"

#include <signal.h>

#include "base/clock.h"
#include "capture/system/counters.h"

typedef struct {
    Source source;
    Capture *capture;
    int64_t interval_ns;
    GThread *thread;
    GAsyncQueue *stop_requests;
} SystemSource;

typedef struct {
    Event event;
    guint count;
    Reading readings[];
} ReadingsEvent;

/* On the sequencer's thread, which alone knows the tasks' ids. */
static void store(void *owner, const Event *event)
{
    const Capture *capture = ((SystemSource *)owner)->capture;
    ReadingsEvent *batch = (ReadingsEvent *)event;
    ReadingTask last = {0};
    guint kept = 0;
    for (Reading *reading = batch->readings; reading < batch->readings + batch->count; reading++) {
        ReadingTask *task = &reading->task;
        if (task->tid && task->tid != last.tid) {
            TaskKey key = {task->pid, task->tid, reading->start_ns + reading->duration_ns,
                           task->pid == task->tid ? task->name : NULL, task->name};
            TaskThread *thread = tasks_find(capture->tasks, &key);
            last = *task;
            last.thread_id = thread->process->features & FEATURE_INFO
                                 ? tasks_thread_id(capture->tasks, thread)
                                 : 0;
        }
        task->thread_id = task->tid ? last.thread_id : 0;
        if (!task->tid || task->thread_id)
            batch->readings[kept++] = *reading;
    }
    capture->sink->readings(capture->sink, batch->readings, kept);
}

static void post(SystemSource *self, const GArray *readings, int64_t now_ns)
{
    size_t size_bytes = sizeof(ReadingsEvent) + readings->len * sizeof(Reading);
    ReadingsEvent *batch = g_malloc(size_bytes);
    *batch = (ReadingsEvent){{now_ns, size_bytes, store, self}, readings->len};
    memcpy(batch->readings, readings->data, readings->len * sizeof(Reading));
    sequencer_post(self->capture->sequencer, &batch->event);
}

/* The registry follows forks, so it knows a launched or named process's family. */
static GArray *list_targets(const Capture *capture)
{
    const Target *target = capture->target;
    if (target->kind != TARGET_COMMAND && target->kind != TARGET_PROCESSES)
        return target_list_with(target, FEATURE_INFO);
    GArray *pids = tasks_list_running(capture->tasks);
    return pids ? pids : g_array_copy(target->pids);
}

/* By the last round the command has ended, so the machine's levels would misstate the time before.
 */
static void drop_levels(GArray *readings)
{
    Reading *all = (Reading *)readings->data;
    guint kept = 0;
    for (guint i = 0; i < readings->len; i++) {
        if (all[i].series->metric.kind != METRIC_LEVEL || series_is_of_task(all[i].series))
            all[kept++] = all[i];
    }
    g_array_set_size(readings, kept);
}

static void *run(void *data)
{
    SystemSource *self = data;
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, NULL);
    g_autoptr(SystemCounters) counters = system_counters_new(NULL);
    if (self->capture->target->roster)
        system_counters_keep_light(counters);
    g_autoptr(GArray) readings = g_array_new(FALSE, FALSE, sizeof(Reading));
    bool is_last = false, has_posted = false;
    for (int64_t due_ns = clock_now_ns();;) {
        g_autoptr(GArray) pids = list_targets(self->capture);
        int64_t now_ns = clock_now_ns();
        g_array_set_size(readings, 0);
        system_counters_read(counters, now_ns, pids, readings);
        if (is_last && has_posted)
            drop_levels(readings);
        if (is_last)
            system_counters_flush(counters, readings);
        if (readings->len)
            post(self, readings, now_ns);
        has_posted |= readings->len > 0;
        if (is_last)
            return NULL;
        /* After a delay, turns are left out and not made up for. */
        now_ns = clock_now_ns();
        due_ns += ((now_ns - due_ns) / self->interval_ns + 1) * self->interval_ns;
        is_last = g_async_queue_timeout_pop(self->stop_requests, (due_ns - now_ns) / NS_PER_US + 1);
    }
}

static bool start(Source *source, GError **error G_GNUC_UNUSED)
{
    SystemSource *self = (SystemSource *)source;
    sink_set_number(self->capture->sink, "counter_interval_ns", self->interval_ns);
    self->thread = g_thread_new("sonde-counters", run, self);
    return true;
}

void system_source_finish(Source *source)
{
    SystemSource *self = (SystemSource *)source;
    g_async_queue_push(self->stop_requests, self);
    g_clear_pointer(&self->thread, g_thread_join);
}

static void stop(G_GNUC_UNUSED Source *source)
{
}

static void free_source(Source *source)
{
    g_async_queue_unref(((SystemSource *)source)->stop_requests);
    g_free(source);
}

Source *system_source_new(Capture *capture, int64_t interval_ns)
{
    SystemSource *self = g_new(SystemSource, 1);
    *self = (SystemSource){.source = {start, NULL, stop, free_source},
                           .capture = capture,
                           .interval_ns = interval_ns,
                           .stop_requests = g_async_queue_new()};
    return &self->source;
}
