/* The scheduler's timelines in a Perfetto trace: under each thread its states, its interruptions
 * and its wake-ups of others, with an arrow to where the other went on. */
#include "formats/perfetto.h"

#include "store/labels.h"
#include "store/schedule.h"

#define MAX_SHOWN_FRAMES 32

typedef struct {
    Trace *trace;
    const Schedule *schedule;
    char **actors;          /* descriptions, by id; NULL until needed, as in the next two */
    char **stacks;          /* likewise */
    uint32_t *state_tracks; /* by a thread's position */
    uint64_t last_arrow;
} Writer;

static const char *describe_actor(Writer *writer, uint32_t id)
{
    if (!writer->actors[id])
        writer->actors[id] = actor_describe(schedule_actor(writer->schedule, id));
    return writer->actors[id];
}

/* The innermost user functions, which say what a thread was doing when it left its CPU. */
static const char *describe_stack(Writer *writer, uint32_t id)
{
    if (writer->stacks[id])
        return writer->stacks[id];
    const Recording *recording = writer->trace->recording;
    GString *text = g_string_new(NULL);
    const RecordedStack *stack = recording_stack(recording, id);
    for (int shown = 0; stack->caller_id && shown < MAX_SHOWN_FRAMES;
         stack = recording_stack(recording, stack->caller_id)) {
        const RecordedFrame *frame = recording_frame(recording, stack->frame_id);
        for (size_t i = 0; frame->binary->kind != BINARY_KERNEL &&
                           i < frame_function_count(frame) && shown < MAX_SHOWN_FRAMES;
             i++) {
            g_autofree char *label = frame_label(frame, i);
            g_string_append_printf(text, "%s%s", shown++ ? " < " : "", label);
        }
    }
    return writer->stacks[id] = g_string_free(text, FALSE);
}

static uint32_t state_track(Writer *writer, const Thread *thread)
{
    uint32_t *track =
        &writer->state_tracks[recording_thread_position(writer->trace->recording, thread)];
    if (!*track) {
        *track = trace_new_track(writer->trace, trace_thread_track(writer->trace, thread), "state",
                                 false);
    }
    return *track;
}

/* Marks the wake-up that ended a stretch on the waker's thread. Returns the id of the arrow that
 * starts there, or 0 if the waker is no thread of the trace. */
static uint64_t put_wake_up(Writer *writer, const Thread *woken, const RecordedStretch *stretch)
{
    Trace *trace = writer->trace;
    const Actor *actor = schedule_actor(writer->schedule, stretch->actor_id);
    const Thread *waker = actor ? recording_thread(trace->recording, actor->thread_id) : NULL;
    if (!thread_state_is_blocked(stretch->state) || !waker ||
        !trace->filter->threads[recording_thread_position(writer->trace->recording, waker)])
        return 0;
    g_autofree char *name = g_strconcat("wake ", woken->name, NULL);
    TraceEvent event = {.type = PERFETTO__EVENT__TYPE__INSTANT,
                        .time_ns = stretch->end_ns,
                        .track = trace_thread_track(trace, waker),
                        .name_id = trace_name_id(trace, name),
                        .arrow_from = ++writer->last_arrow};
    trace_note(&event, (Note){.name = "tid", .number = woken->tid});
    trace_put_event(trace, &event);
    return event.arrow_from;
}

/* Whatever touches the window is shown whole. */
static bool is_shown(const Writer *writer, const Thread *thread, int64_t start_ns, int64_t cpu)
{
    const Filter *filter = writer->trace->filter;
    return filter_accepts(filter, MAX(start_ns, filter->from_ns), thread, cpu);
}

static void put_stretches(Writer *writer, const ThreadSchedule *timeline)
{
    const RecordedStretch *all = (const RecordedStretch *)timeline->stretches->data;
    for (guint i = 0; i < timeline->stretches->len; i++) {
        const RecordedStretch *stretch = &all[i];
        if (!is_shown(writer, timeline->thread, stretch->start_ns, stretch->cpu))
            continue;
        TraceEvent event = {
            .time_ns = stretch->start_ns,
            .track = state_track(writer, timeline->thread),
            .name_id = trace_name_id(writer->trace, thread_state_name(stretch->state)),
        };
        if (i && all[i - 1].end_ns == stretch->start_ns)
            event.arrow_to = put_wake_up(writer, timeline->thread, &all[i - 1]);
        if (stretch->cpu >= 0)
            trace_note(&event, (Note){.name = "cpu", .number = stretch->cpu});
        if (stretch->actor_id) {
            const char *role = thread_state_is_blocked(stretch->state) ? "woken_by" : "cpu_held_by";
            trace_note(&event, (Note){role, describe_actor(writer, stretch->actor_id), 0});
        }
        if (stretch->stack_id)
            trace_note(&event, (Note){"stack", describe_stack(writer, stretch->stack_id), 0});
        trace_put_slice(writer->trace, &event, stretch->end_ns);
    }
}

static void put_interruptions(Writer *writer, const ThreadSchedule *timeline)
{
    Trace *trace = writer->trace;
    uint32_t track = 0;
    for (guint i = 0; i < timeline->interruptions->len; i++) {
        const RecordedInterruption *next =
            &g_array_index(timeline->interruptions, RecordedInterruption, i);
        if (!is_shown(writer, timeline->thread, next->start_ns, -1))
            continue;
        if (!track) {
            track = trace_new_track(trace, trace_thread_track(trace, timeline->thread),
                                    "interruptions", false);
        }
        TraceEvent event = {.time_ns = next->start_ns,
                            .track = track,
                            .name_id = trace_name_id(trace, interruption_kind_name(next->kind))};
        if (next->actor_id)
            trace_note(&event, (Note){"source", describe_actor(writer, next->actor_id), 0});
        if (next->count > 1)
            trace_note(&event, (Note){.name = "count", .number = next->count});
        if (next->stack_id)
            trace_note(&event, (Note){"stack", describe_stack(writer, next->stack_id), 0});
        trace_put_slice(trace, &event, next->end_ns);
    }
}

static void put_frequencies(Trace *trace, const GArray *frequencies)
{
    g_auto(PairTable) tracks = {0};
    for (guint i = 0; i < frequencies->len; i++) {
        const CpuFrequency *change = &g_array_index(frequencies, CpuFrequency, i);
        uint32_t *track = pair_table_claim(&tracks, change->cpu, 0);
        if (!*track) {
            g_autofree char *name = g_strdup_printf("CPU %d frequency (kHz)", change->cpu);
            *track = trace_new_track(trace, 0, name, true);
        }
        trace_put_event(trace,
                        &(TraceEvent){.type = PERFETTO__EVENT__TYPE__COUNTER,
                                      .time_ns = MAX(change->time_ns, trace->filter->from_ns),
                                      .track = *track,
                                      .value = change->frequency_khz});
    }
}

static GPtrArray *empty_strings(guint last_id)
{
    GPtrArray *strings = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_set_size(strings, (int)last_id + 1);
    return strings;
}

bool trace_add_schedule(Trace *trace, GError **error)
{
    const Recording *recording = trace->recording;
    g_autoptr(Schedule) schedule =
        schedule_load(recording, trace->filter->from_ns, trace->filter->to_ns, error);
    if (!schedule)
        return false;
    g_autoptr(GPtrArray) actors = empty_strings(schedule->actors->len);
    g_autoptr(GPtrArray) stacks = empty_strings(recording->stacks->len);
    g_autofree uint32_t *state_tracks = g_new0(uint32_t, recording->threads->len);
    Writer writer = {trace,        schedule, (char **)actors->pdata, (char **)stacks->pdata,
                     state_tracks, 0};
    for (guint i = 0; i < schedule->threads->len; i++) {
        const ThreadSchedule *timeline = &g_array_index(schedule->threads, ThreadSchedule, i);
        put_stretches(&writer, timeline);
        put_interruptions(&writer, timeline);
    }
    put_frequencies(trace, schedule->frequencies);
    return true;
}
