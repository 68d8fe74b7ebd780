#include "capture/sched/tracker.h"

#include <sched.h>

#include "base/clock.h"
#include "capture/sched/actors.h"
#include "capture/sched/track.h"

#define TICK_NS NS_PER_S
/* After this many holders of its CPU, the rest of a wait has none. Otherwise the rows would grow
 * with the square of the number of runnable threads. */
#define MAX_HOLDERS_PER_WAIT 32
#define UNDECIDED_NEVER (-1)

struct Tracker {
    Capture *capture;
    TrackOutput output;
    int64_t start_ns;
    int64_t ticked_ns; /* the drain thread's */

    int64_t blind_until_ns;
    Actors *actors;
    GHashTable *tracks; /* by TID */
    GPtrArray *queues;  /* by CPU, a GQueue of the tracks that wait for it */
};

static GQueue *queue_of(Tracker *tracker, guint cpu)
{
    while (tracker->queues->len <= cpu)
        g_ptr_array_add(tracker->queues, g_new0(GQueue, 1));
    return tracker->queues->pdata[cpu];
}

static void leave_queue(Tracker *tracker, Track *track)
{
    if (track->queue_link.data)
        g_queue_unlink(queue_of(tracker, track->cpu), &track->queue_link);
    track->queue_link.data = NULL;
}

static void change(Tracker *tracker, Track *track, ThreadState state, int32_t cpu, int64_t time_ns,
                   uint32_t actor_id)
{
    leave_queue(tracker, track);
    track_change(track, &tracker->output, state, time_ns, actor_id);
    track->cpu = cpu;
    track->first_ticks = UNDECIDED_NEVER;
    if (!thread_state_is_runnable(state))
        track->holder_count = 0;
    else if (cpu >= 0 && tracker->output.options.has_timeline &&
             track->holder_count < MAX_HOLDERS_PER_WAIT) {
        track->queue_link.data = track;
        g_queue_push_tail_link(queue_of(tracker, cpu), &track->queue_link);
    }
}

/* Gives a state to the time for which an adopted thread has had none. */
static void decide(Tracker *tracker, Track *track, ThreadState state)
{
    if (track->first_ticks != UNDECIDED_NEVER)
        change(tracker, track, state, -1, track->since_ns, 0);
}

static void end_track(Tracker *tracker, Track *track, int64_t time_ns)
{
    track_flush_faults(track, &tracker->output);
    change(tracker, track, STATE_UNKNOWN, -1, time_ns, 0);
}

/* Follows the thread through exec. False once it has ended. */
static bool follow(Tracker *tracker, Track *track, int64_t time_ns)
{
    Tasks *tasks = tracker->capture->tasks;
    TaskThread *thread =
        tasks_find(tasks, &(TaskKey){.pid = track->pid, .tid = track->tid, .time_ns = time_ns});
    const TaskProcess *process = thread->process;
    if (!(process->features & FEATURE_OFF_CPU))
        return false;
    bool is_new_program = track->process_start_ns && track->process_start_ns != process->start_ns;
    int64_t end_ns = thread->end_ns ? thread->end_ns : process->end_ns;
    if (is_new_program && track->tid != track->pid) {
        end_ns = process->start_ns;
    } else if (is_new_program || !track->thread_id) {
        if (is_new_program && track->state == STATE_RUNNING)
            change(tracker, track, STATE_RUNNING, track->cpu, process->start_ns, 0);
        track->process_start_ns = process->start_ns;
        track->thread_id = process->is_held ? 0 : tasks_thread_id(tasks, thread);
    }
    if (end_ns && end_ns <= time_ns)
        end_track(tracker, track, end_ns);
    return !end_ns || end_ns > time_ns;
}

/* NULL for an outsider, and for a thread that has ended. */
static Track *find_track(Tracker *tracker, int32_t pid, int32_t tid, int64_t time_ns)
{
    if (pid <= 0 || tid <= 0)
        return NULL;
    Track *track = g_hash_table_lookup(tracker->tracks, GINT_TO_POINTER(tid));
    if (!track) {
        track = g_new(Track, 1);
        *track = (Track){
            .pid = pid, .tid = tid, .since_ns = time_ns, .cpu = -1, .first_ticks = UNDECIDED_NEVER};
        g_hash_table_insert(tracker->tracks, GINT_TO_POINTER(tid), track);
    }
    if (follow(tracker, track, time_ns))
        return track;
    g_hash_table_remove(tracker->tracks, GINT_TO_POINTER(tid));
    return NULL;
}

static ThreadState state_for(SchedWait wait, ThreadState runnable)
{
    const ThreadState states[] = {
        [SCHED_WAIT_UNKNOWN] = STATE_OFF_CPU,
        [SCHED_WAIT_CPU] = runnable,
        [SCHED_WAIT_CGROUP_QUOTA] = STATE_THROTTLED_CGROUP,
        [SCHED_WAIT_REALTIME_QUOTA] = STATE_THROTTLED_REALTIME,
        [SCHED_WAIT_SLEEP] = STATE_SLEEPING,
        [SCHED_WAIT_UNINTERRUPTIBLE] = STATE_UNINTERRUPTIBLE,
        [SCHED_WAIT_IO] = STATE_IO_WAIT,
    };
    return states[wait];
}

/* For an event that cannot follow the thread's state: some other was missed. */
static void disown(Tracker *tracker, Track *track)
{
    change(tracker, track, STATE_UNKNOWN, -1, track->since_ns, 0);
}

/* Before those that wait are charged, among which it would be if its start was missed. */
static void confirm_running(Tracker *tracker, Track *track, int32_t cpu)
{
    decide(tracker, track, STATE_RUNNING);
    if (track->state == STATE_RUNNING)
        track->cpu = cpu;
    else
        disown(tracker, track);
}

static void switch_out(Tracker *tracker, Track *track, const SchedRecord *record, int64_t time_ns)
{
    change(tracker, track, state_for(record->wait, STATE_PREEMPTED), record->cpu, time_ns, 0);
    track->quota = record->quota;
    HeldStack taken = track->next_stack;
    if (record->stack_ns == SCHED_LATEST_STACK || (int64_t)record->stack_ns == taken.time_ns) {
        track->next_stack = track->wait_stack;
        track->wait_stack = taken;
    }
}

static void switch_in(Tracker *tracker, Track *track, const SchedRecord *record, int64_t time_ns)
{
    decide(tracker, track, STATE_PREEMPTED);
    if (track->state == STATE_RUNNING)
        disown(tracker, track);
    /* A waker can come before the thread is off its CPU, which then never blocks at all. */
    if (thread_state_is_blocked(track->state) && track->was_woken_early)
        change(tracker, track, STATE_WOKEN, track->cpu, track->since_ns, 0);
    track->was_woken_early = false;
    change(tracker, track, STATE_RUNNING, record->cpu, time_ns, 0);
    if (track->next_stack.time_ns)
        held_stack_clear(&track->next_stack);
}

static void charge_holder(Tracker *tracker, const SchedRecord *record, int64_t time_ns)
{
    GQueue *queue = queue_of(tracker, record->cpu);
    guint count = queue->length;
    uint32_t holder_id = count ? actors_id(tracker->actors, &record->subject, time_ns) : 0;
    while (count--) {
        Track *track = queue->head->data;
        track->holder_count += track->state == STATE_WOKEN || track->state == STATE_PREEMPTED;
        change(tracker, track, track->state, track->cpu, time_ns, holder_id);
    }
}

/* An interrupt holds a CPU as a thread does. A tick late in a long wait is not worth a row. */
static void charge_interrupt(Tracker *tracker, const SchedRecord *record, int64_t time_ns)
{
    GQueue *queue = queue_of(tracker, record->cpu);
    int64_t start_ns = (int64_t)record->start_ns;
    GList *link = queue->head;
    for (guint count = queue->length; count--;) {
        Track *track = link->data;
        link = link->next;
        if (track->state != STATE_WOKEN || start_ns - track->since_ns > time_ns - start_ns)
            continue;
        if (start_ns > track->since_ns) {
            change(tracker, track, STATE_WOKEN, track->cpu, start_ns,
                   actors_id(tracker->actors, &record->subject, time_ns));
        }
        track->holder_count++;
        change(tracker, track, STATE_WOKEN, track->cpu, time_ns,
               actors_id(tracker->actors, &record->other, time_ns));
    }
}

static void wake(Tracker *tracker, Track *track, const SchedRecord *record, int64_t time_ns)
{
    decide(tracker, track, STATE_SLEEPING);
    if (track->state == STATE_RUNNING)
        track->was_woken_early = true;
    if (track->state == STATE_RUNNING || thread_state_is_runnable(track->state))
        return;
    /* A real-time thread's priority says whether it should have to wait. */
    if (record->subject.policy > SCHED_OTHER)
        actors_id(tracker->actors, &record->subject, time_ns);
    uint32_t waker_id = actors_id(tracker->actors, &record->other, time_ns);
    change(tracker, track, state_for(record->wait, STATE_WOKEN), record->cpu, time_ns,
           track->state == STATE_UNKNOWN ? 0 : waker_id);
    track->quota = record->quota;
}

static void release(Tracker *tracker, const SchedRecord *record, int64_t time_ns)
{
    GQueue *queue = queue_of(tracker, record->cpu);
    for (GList *link = queue->head, *next; link; link = next) {
        Track *track = link->data;
        next = link->next;
        if (track->quota == record->quota) {
            track->quota = 0;
            change(tracker, track, STATE_PREEMPTED, track->cpu, time_ns, 0);
        }
    }
}

static void add_interruption(Tracker *tracker, Track *track, const SchedRecord *record,
                             int64_t time_ns)
{
    decide(tracker, track, STATE_RUNNING);
    /* Only a running thread is interrupted, so its start was missed. The hole ends here. */
    if (record->kind == SCHED_INTERRUPT && track->state != STATE_RUNNING)
        disown(tracker, track);
    if (track->state == STATE_UNKNOWN)
        change(tracker, track, STATE_RUNNING, record->cpu, time_ns, 0);
    if (track->state == STATE_RUNNING)
        track->cpu = record->cpu;
    bool is_latest = record->stack_ns == SCHED_LATEST_STACK;
    int64_t start_ns = is_latest ? track->fault_start_ns : (int64_t)record->start_ns;
    Interruption event = {
        .start_ns = start_ns,
        .duration_ns = time_ns - start_ns,
        .thread_id = track->thread_id,
        .cpu = record->cpu,
        .count = 1,
    };
    if (!track->thread_id || start_ns < tracker->start_ns || start_ns > time_ns)
        return;
    if (record->kind == SCHED_INTERRUPT) {
        bool is_hard = record->other.kind == SCHED_ACTOR_HARD_IRQ;
        event.kind = is_hard ? INTERRUPTION_HARD_IRQ : INTERRUPTION_SOFT_IRQ;
        event.actor_id = actors_id(tracker->actors, &record->other, time_ns);
        tracker->output.sink->interruption(tracker->output.sink, &event);
        return;
    }
    event.kind =
        record->kind == SCHED_MAJOR_FAULT ? INTERRUPTION_MAJOR_FAULT : INTERRUPTION_MINOR_FAULT;
    track->fault_start_ns = 0;
    track_add_fault(track, &tracker->output, &event,
                    is_latest ? track->fault_stack.time_ns : (int64_t)record->stack_ns);
}

static void add_request(Tracker *tracker, const Track *track, const SchedRecord *record,
                        int64_t time_ns)
{
    BlockRequest request = {
        .start_ns = (int64_t)record->start_ns,
        .duration_ns = time_ns - (int64_t)record->start_ns,
        .thread_id = track->thread_id,
        .device_id = actors_id(tracker->actors, &record->other, time_ns),
        .size_bytes = record->amount,
        .is_write = record->kind == SCHED_WRITE,
    };
    if (track->thread_id && request.duration_ns >= 0)
        tracker->output.sink->block_request(tracker->output.sink, &request);
}

void tracker_handle(Tracker *tracker, const SchedRecord *record)
{
    int64_t time_ns = (int64_t)record->header.time_ns;
    Sink *sink = tracker->output.sink;
    if (record->kind == SCHED_FREQUENCY)
        sink->cpu_frequency(sink, &(CpuFrequency){time_ns, record->cpu, record->amount});
    if (time_ns < tracker->blind_until_ns)
        return;
    if (record->kind == SCHED_INTERRUPT && record->wait == SCHED_WAIT_CPU)
        charge_interrupt(tracker, record, time_ns);
    Track *track = find_track(tracker, record->subject.pid, record->subject.number, time_ns);
    if (record->kind == SCHED_SWITCH) {
        if (track)
            confirm_running(tracker, track, record->cpu);
        charge_holder(tracker, record, time_ns);
        if (track)
            switch_out(tracker, track, record, time_ns);
        track = find_track(tracker, record->other.pid, record->other.number, time_ns);
        if (track)
            switch_in(tracker, track, record, time_ns);
    } else if (record->kind == SCHED_RELEASE) {
        release(tracker, record, time_ns);
    } else if (!track) {
        return;
    } else if (record->kind == SCHED_WAKE) {
        wake(tracker, track, record, time_ns);
    } else if (record->kind == SCHED_MIGRATION) {
        if (thread_state_is_runnable(track->state)) {
            uint32_t holder_id = actors_id(tracker->actors, &record->other, time_ns);
            change(tracker, track, track->state, record->cpu, time_ns, holder_id);
        }
    } else if (record->kind == SCHED_READ || record->kind == SCHED_WRITE) {
        add_request(tracker, track, record, time_ns);
    } else {
        add_interruption(tracker, track, record, time_ns);
    }
}

void tracker_set_wait_stack(Tracker *tracker, const TaskKey *key, const Stack *stack)
{
    Track *track = find_track(tracker, key->pid, key->tid, key->time_ns);
    if (track)
        held_stack_set(&track->next_stack, stack, key->time_ns);
}

static bool is_same_stack(const Stack *left, const Stack *right)
{
    return left->frame_count == right->frame_count && left->frame_count &&
           memcmp(left->frames, right->frames, left->frame_count * sizeof(Frame)) == 0;
}

void tracker_set_fault_stack(Tracker *tracker, const TaskKey *key, const Stack *stack)
{
    Track *track = find_track(tracker, key->pid, key->tid, key->time_ns);
    if (!track)
        return;
    if (!is_same_stack(stack, &track->fault_stack.stack)) {
        track_flush_faults(track, &tracker->output);
        held_stack_set(&track->fault_stack, stack, key->time_ns);
    }
    track->fault_stack.time_ns = track->fault_start_ns = key->time_ns;
}

void tracker_adopt(Tracker *tracker, const TaskKey *key, const TaskStatus *status,
                   const Stack *stack)
{
    Track *track = find_track(tracker, key->pid, key->tid, key->time_ns);
    if (!track || track->state != STATE_UNKNOWN)
        return;
    if (status->state == 'R') {
        track->first_ticks = status->cpu_ticks;
        return;
    }
    change(tracker, track, status->state == 'D' ? STATE_UNINTERRUPTIBLE : STATE_SLEEPING, -1,
           key->time_ns, 0);
    if (stack)
        held_stack_set(&track->wait_stack, stack, key->time_ns);
}

/* A thread that has had no event has either run all along or not at all. */
static void decide_by_cpu_time(Tracker *tracker, Track *track, int64_t time_ns)
{
    TaskStatus status;
    if (track->first_ticks == UNDECIDED_NEVER ||
        !procfs_read_status(track->pid, track->tid, &status))
        return;
    if (status.cpu_ticks > track->first_ticks)
        decide(tracker, track, STATE_RUNNING);
    else if (time_ns - track->since_ns > TICK_NS / 10)
        decide(tracker, track, STATE_PREEMPTED);
}

typedef struct {
    Event event;
    int64_t end_ns; /* of a loss; INT64_MAX for the recording's end, and 0 for a tick */
} Mark;

static void handle_mark(void *owner, const Event *event)
{
    Tracker *tracker = owner;
    int64_t time_ns = event->time_ns, end_ns = ((const Mark *)event)->end_ns;
    GHashTableIter tracks;
    g_hash_table_iter_init(&tracks, tracker->tracks);
    for (Track *track; g_hash_table_iter_next(&tracks, NULL, (void **)&track);) {
        if (!follow(tracker, track, time_ns)) {
            g_hash_table_iter_remove(&tracks);
            continue;
        }
        decide_by_cpu_time(tracker, track, time_ns);
        track_flush_faults(track, &tracker->output);
        if (end_ns)
            end_track(tracker, track, time_ns);
        else if (time_ns - track->since_ns > TICK_NS / 2 && track->first_ticks == UNDECIDED_NEVER)
            track_flush(track, &tracker->output, time_ns);
    }
    tracker->blind_until_ns = MAX(tracker->blind_until_ns, end_ns);
}

void tracker_post_loss(Tracker *tracker, int64_t start_ns, int64_t end_ns)
{
    Mark *mark = g_new(Mark, 1);
    *mark = (Mark){{start_ns, sizeof *mark, handle_mark, tracker}, end_ns};
    sequencer_post(tracker->capture->sequencer, &mark->event);
}

void tracker_post_tick(Tracker *tracker)
{
    int64_t now_ns = clock_now_ns();
    if (now_ns - tracker->ticked_ns < TICK_NS)
        return;
    tracker->ticked_ns = now_ns;
    tracker_post_loss(tracker, now_ns, 0);
}

void tracker_post_end(Tracker *tracker)
{
    tracker_post_loss(tracker, clock_now_ns(), INT64_MAX);
}

typedef struct {
    Event event;
    SchedRecord record;
} RecordEvent;

static void handle_record(void *tracker, const Event *event)
{
    tracker_handle(tracker, &((const RecordEvent *)event)->record);
}

bool tracker_post(Tracker *tracker, const SchedRecord *record)
{
    if (sequencer_is_full(tracker->capture->sequencer))
        return false;
    RecordEvent *event = g_new(RecordEvent, 1);
    *event = (RecordEvent){{(int64_t)record->header.time_ns, sizeof *event, handle_record, tracker},
                           *record};
    sequencer_post(tracker->capture->sequencer, &event->event);
    return true;
}

int64_t tracker_start_ns(const Tracker *tracker)
{
    return tracker->start_ns;
}

static void change_features(void *data, const FeatureChange *change)
{
    Tracker *tracker = data;
    if (!(change->lost & FEATURE_OFF_CPU))
        return;
    GHashTableIter threads;
    g_hash_table_iter_init(&threads, change->process->threads);
    for (void *tid, *value; g_hash_table_iter_next(&threads, &tid, &value);) {
        const TaskThread *thread = value;
        Track *track = g_hash_table_lookup(tracker->tracks, tid);
        if (track && track->pid == change->process->pid) {
            end_track(tracker, track, thread->end_ns ?: change->time_ns);
            g_hash_table_remove(tracker->tracks, tid);
        }
    }
}

Tracker *tracker_new(Capture *capture, const SchedOptions *options)
{
    static const char *const labels[LABEL_COUNT] = {OFF_CPU_BLOCKED, OFF_CPU_RUNNABLE,
                                                    OFF_CPU_EITHER};
    int64_t now_ns = clock_now_ns();
    Tracker *tracker = g_new(Tracker, 1);
    *tracker = (Tracker){
        .capture = capture,
        .output = {capture->sink, *options, {0}},
        .start_ns = now_ns,
        .ticked_ns = now_ns,
        .blind_until_ns = now_ns,
        .actors = actors_new(capture),
        .tracks = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)track_free),
        .queues = g_ptr_array_new_with_free_func(g_free),
    };
    for (size_t i = 0; i < LABEL_COUNT; i++)
        tracker->output.labels[i] = binary_new(BINARY_UNKNOWN, labels[i], -1, NULL);
    tasks_observe_members(capture->tasks,
                          &(MemberObserver){.change_features = change_features, .data = tracker});
    sink_set_number(capture->sink, "min_block_ns", options->min_block_ns);
    if (options->has_timeline)
        capture->sink->property(capture->sink, "sched", capture->bpf ? "bpf" : "perf");
    return tracker;
}

void tracker_free(Tracker *tracker)
{
    g_hash_table_unref(tracker->tracks);
    g_ptr_array_unref(tracker->queues);
    actors_free(tracker->actors);
    for (size_t i = 0; i < LABEL_COUNT; i++)
        binary_unref(tracker->output.labels[i]);
    g_free(tracker);
}
