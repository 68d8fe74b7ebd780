#include "capture/events/sampler.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/units.h"
#include "capture/events/stream.h"
#include "capture/events/tracepoint.h"
#include "capture/perf/stack_sample.h"
#include "capture/scripts/interpreters.h"

/* Events come in bursts, and each takes up its whole stack size, so rings are as large as is
 * decent. They are drained early, to leave room for the time that the drain takes to wake. */
#define ALL_RINGS_BYTES (128 << 20)
#define MAX_RING_BYTES (64 << 20)
#define SMALL_RING_BYTES (4 << 20)
#define LEAST_RING_BYTES (128 << 10) /* for a sample of the largest size */
#define WAKE_UP_BYTES (1 << 20)
#define LEAST_RUNNING_SHARE 0.95
#define MAX_ECHO_DELAY_NS (200 * NS_PER_US)

typedef struct Sampler Sampler;

typedef struct {
    Sampler *sampler;
    ProfileType type;
    EventStream stream;
} Channel;

struct Sampler {
    Source source;
    Capture *capture;
    PerfEvents *rings;
    GPtrArray *channels;
    LossCounter lost;
    int64_t total_lost;
    bool was_throttled;
    GHashTable *channels_by_id; /* this and the next belong to the drain thread */
    StackSample *last;          /* the latest of a ring, without its stack */
    GByteArray *last_raw;
    uint64_t echo_stream_id; /* of the latest echo of `last`, or 0 */
    GByteArray *fields;      /* this and the rest belong to the sequencer's thread */
    GHashTable *attachments;
    bool has_warned_of_scripts;
};

/* A thread that starts while we attach may have an event twice; see perf_events_attachment(). */
static bool is_superseded(Sampler *sampler, const Channel *channel, const StackSample *sample)
{
    TargetKind kind = sampler->capture->target->kind;
    if (kind != TARGET_PROCESSES && kind != TARGET_NAMESPACE)
        return false;
    if (channel->stream.spec->kind == EVENT_TRACEPOINT) /* is_echo() has seen to those */
        return false;
    void *key = GSIZE_TO_POINTER((size_t)channel->stream.serial << 32 | (uint32_t)sample->task.tid);
    if (sample->attachment < GPOINTER_TO_UINT(g_hash_table_lookup(sampler->attachments, key)))
        return true;
    g_hash_table_insert(sampler->attachments, key, GUINT_TO_POINTER(sample->attachment));
    return false;
}

static void warn_of_scripts(Sampler *sampler, int32_t pid)
{
    const Capture *capture = sampler->capture;
    if (sampler->has_warned_of_scripts || !interpreters_is_walked(capture->interpreters, pid))
        return;
    sampler->has_warned_of_scripts = true;
    sink_warn(capture->sink, "the stacks of -e events have only native frames, and none of the "
                             "scripts that the target runs");
}

static void handle_sample(void *owner, const Event *event)
{
    const Channel *channel = owner;
    const EventStream *stream = &channel->stream;
    Sampler *sampler = channel->sampler;
    Capture *capture = sampler->capture;
    const StackSample *sample = (const StackSample *)event;
    if (stream->hears_outsiders && !tasks_knows(capture->tasks, sample->task.pid))
        return;
    TaskThread *thread = tasks_find(capture->tasks, &sample->task);
    if (thread->process->is_held || is_superseded(sampler, channel, sample))
        return;
    if (stream->takes_stacks)
        warn_of_scripts(sampler, thread->process->pid);

    Stack stack = stack_sample_unwind(sample, capture->stacks, thread->process);
    if (!stream->takes_stacks && stack.end != STACK_32_BIT_TASK)
        stack.end = STACK_NOT_TAKEN;
    g_byte_array_set_size(sampler->fields, 0);
    tracepoint_read_fields(stream->spec, stack_sample_raw(sample), sampler->fields);
    capture->sink->sample(capture->sink,
                          &(Sample){
                              .type = channel->type,
                              .time_ns = event->time_ns,
                              .thread_id = tasks_thread_id(capture->tasks, thread),
                              .cpu = sample->cpu,
                              .count = 1,
                              .value = (int64_t)(stream->period ? stream->period : sample->period),
                              .stack = stack,
                              .fields = sampler->fields->data,
                              .field_bytes = sampler->fields->len,
                          });
}

static Channel *find_channel(Sampler *sampler, Cursor body)
{
    cursor_seek(&body, 2 * sizeof(uint64_t)); /* past the ids of the task, and the time */
    uint64_t id = cursor_u64(&body);
    Channel *channel = g_hash_table_lookup(sampler->channels_by_id, GSIZE_TO_POINTER(id));
    for (guint i = 0; !channel && i < sampler->channels->len; i++) {
        Channel *candidate = sampler->channels->pdata[i];
        if (perf_events_attachment(candidate->stream.events, id)) {
            channel = candidate;
            g_hash_table_insert(sampler->channels_by_id, GSIZE_TO_POINTER(id), channel);
        }
    }
    return channel;
}

/* A thread's own events differ in their attachment. Another thread's may not, and a stream id alone
 * does not tell, since sibling threads swap their events when one follows the other on a CPU. */
static bool is_from_other_event(const Sampler *sampler, const StackSample *sample)
{
    const StackSample *last = sampler->last;
    const Channel *channel = sample->event.owner;
    if (!channel->stream.hears_outsiders)
        return sample->attachment != last->attachment;
    return sample->stream_id != last->stream_id && sample->stream_id != sampler->echo_stream_id &&
           sample->event.time_ns - last->event.time_ns <= MAX_ECHO_DELAY_NS;
}

/* One hit of a tracepoint comes twice, back to back and from two of our events, if its thread has
 * the event twice or if it is about another of our threads. */
static bool is_echo(Sampler *sampler, const StackSample *sample)
{
    const StackSample *last = sampler->last;
    Cursor raw = stack_sample_raw(sample);
    if (raw.size && last->event.owner == sample->event.owner && last->cpu == sample->cpu &&
        last->task.tid == sample->task.tid && is_from_other_event(sampler, sample) &&
        sampler->last_raw->len == raw.size &&
        memcmp(sampler->last_raw->data, raw.data, raw.size) == 0) {
        sampler->echo_stream_id = sample->stream_id;
        return true;
    }
    sampler->echo_stream_id = 0;
    *sampler->last = *sample;
    g_byte_array_append(g_byte_array_set_size(sampler->last_raw, 0), raw.data, raw.size);
    return false;
}

static void post_record(void *data, const struct perf_event_header *header, Cursor body)
{
    Sampler *sampler = data;
    Sequencer *sequencer = sampler->capture->sequencer;
    sampler->was_throttled |= header->type == PERF_RECORD_THROTTLE;
    if (header->type == PERF_RECORD_LOST)
        sampler->lost.count += perf_ring_lost_count(body);
    Channel *channel = header->type == PERF_RECORD_SAMPLE ? find_channel(sampler, body) : NULL;
    if (!channel)
        return;
    if (sequencer_is_full(sequencer)) {
        sampler->lost.count++;
        return;
    }
    /* Stacks give way first, so that counts stay right and the other sources keep their room. */
    size_t max_stack_bytes = sequencer_is_crowded(sequencer) ? 64 : SIZE_MAX;
    g_autofree StackSample *sample =
        stack_sample_parse_as(channel->stream.events, &body, channel->stream.sample_type,
                              max_stack_bytes, (Event){.handle = handle_sample, .owner = channel});
    if (!sample || (!sample->task.pid && sampler->capture->target->kind != TARGET_MACHINE))
        return;
    /* Interrupts mostly find their CPU idle, so a whole machine's events include that task's. */
    if (!sample->task.pid)
        sample->task.process_name = sample->task.thread_name = "swapper";
    if (!is_echo(sampler, sample))
        sequencer_post(sequencer, &g_steal_pointer(&sample)->event);
}

static bool control(Sampler *sampler, unsigned long request, GError **error)
{
    for (guint i = 0; i < sampler->channels->len; i++) {
        const Channel *channel = sampler->channels->pdata[i];
        if (!perf_events_control(channel->stream.events, request, 0, error))
            return false;
    }
    return perf_events_control(sampler->rings, request, 0, error);
}

static bool start(Source *source, GError **error)
{
    Sampler *sampler = (Sampler *)source;
    sampler->lost = (LossCounter){"events", clock_now_ns(), 0};
    for (guint i = 0; i < sampler->channels->len; i++) {
        const Channel *channel = sampler->channels->pdata[i];
        event_stream_describe(&channel->stream, channel->type, sampler->capture->sink);
    }
    return control(sampler, PERF_EVENT_IOC_ENABLE, error);
}

static void drain(Source *source)
{
    Sampler *sampler = (Sampler *)source;
    perf_events_drain(sampler->rings, post_record, sampler);
    sampler->total_lost += sampler->lost.count;
    capture_count_losses(sampler->capture, &sampler->lost, clock_now_ns());
    for (guint i = 0; i < sampler->channels->len; i++) {
        const Channel *channel = sampler->channels->pdata[i];
        G_GNUC_UNUSED g_autoptr(GArray) newcomers =
            perf_events_follow_newcomers(channel->stream.events);
    }
}

/* The rings' own event runs whenever the target does, so it shows how much the others missed. */
static void warn_of_turns(const Sampler *sampler)
{
    double whole_ns = (double)perf_events_running_ns(sampler->rings), running_ns = 0;
    for (guint i = 0; i < sampler->channels->len; i++) {
        const EventStream *stream = &((const Channel *)sampler->channels->pdata[i])->stream;
        const Channel *next =
            i + 1 < sampler->channels->len ? sampler->channels->pdata[i + 1] : NULL;
        if (stream->spec->kind != EVENT_HARDWARE)
            continue;
        running_ns += (double)perf_events_running_ns(stream->events);
        if (next && next->stream.spec == stream->spec)
            continue;
        if (running_ns < LEAST_RUNNING_SHARE * whole_ns) {
            sink_warn(sampler->capture->sink,
                      "%s had the PMU for only %.0f%% of the time, so its total is too low by as "
                      "much. Sample fewer events at once",
                      stream->spec->name, 100 * running_ns / whole_ns);
        }
        running_ns = 0;
    }
}

static void stop(Source *source)
{
    Sampler *sampler = (Sampler *)source;
    Sink *sink = sampler->capture->sink;
    control(sampler, PERF_EVENT_IOC_DISABLE, NULL);
    drain(source);
    warn_of_turns(sampler);
    if (sampler->total_lost) {
        sink_warn(sink,
                  "%s samples of events came too fast to keep, so their counts are too low. Take "
                  "fewer with --filter or -c, or smaller ones with --no-event-stacks",
                  units_count(sampler->total_lost).text);
    }
    if (sampler->was_throttled) {
        sink->warning(sink, "the kernel paused an event that interrupted too often, so its count "
                            "is too low. Raise -c, or lower -F");
    }
}

static void free_channel(void *data)
{
    Channel *channel = data;
    perf_events_free(channel->stream.events);
    g_free(channel);
}

static void free_source(Source *source)
{
    Sampler *sampler = (Sampler *)source;
    g_ptr_array_unref(sampler->channels);
    g_clear_pointer(&sampler->rings, perf_events_free);
    g_hash_table_unref(sampler->channels_by_id);
    g_hash_table_unref(sampler->attachments);
    g_byte_array_unref(sampler->last_raw);
    g_byte_array_unref(sampler->fields);
    g_free(sampler->last);
    g_free(sampler);
}

static size_t choose_ring_bytes(const EventOptions *options)
{
    bool comes_in_bursts = options->period;
    for (guint i = 0; i < options->specs->len; i++) {
        const EventSpec *spec = options->specs->pdata[i];
        comes_in_bursts |= spec->period || !event_is_paced(spec);
    }
    size_t share = (size_t)1 << (g_bit_storage(ALL_RINGS_BYTES / g_get_num_processors()) - 1);
    share = CLAMP(share, SMALL_RING_BYTES, MAX_RING_BYTES);
    return comes_in_bursts ? share : MAX(share / 4, SMALL_RING_BYTES);
}

static bool open_channels(Sampler *sampler, const EventOptions *options, GError **error)
{
    PerfOptions rings = {
        .attributes = {.type = PERF_TYPE_SOFTWARE,
                       .config = PERF_COUNT_SW_DUMMY,
                       .exclude_kernel = 1,
                       .wakeup_watermark = geteuid() == 0 ? WAKE_UP_BYTES : 0},
        .ring_bytes = choose_ring_bytes(options),
        .least_ring_bytes = options->takes_stacks ? LEAST_RING_BYTES : LEAST_RING_BYTES / 8,
    };
    sampler->rings = perf_events_open(sampler->capture, &rings, error);
    for (guint i = 0; sampler->rings && i < options->specs->len; i++) {
        const EventSpec *spec = options->specs->pdata[i];
        for (guint j = 0; j < spec->codes->len; j++) {
            Channel channel = {
                sampler, PROFILE_FIRST_EVENT + i, {.spec = spec, .serial = sampler->channels->len}};
            if (!event_stream_open(&channel.stream, &g_array_index(spec->codes, EventCode, j),
                                   options, sampler->capture, sampler->rings, error))
                return false;
            g_ptr_array_add(sampler->channels, memcpy(g_new(Channel, 1), &channel, sizeof channel));
        }
    }
    return sampler->rings != NULL;
}

Source *event_sampler_new(Capture *capture, const EventOptions *options, GError **error)
{
    Sampler *sampler = g_new(Sampler, 1);
    *sampler = (Sampler){
        .source = {start, drain, stop, free_source},
        .capture = capture,
        .channels = g_ptr_array_new_with_free_func(free_channel),
        .channels_by_id = g_hash_table_new(NULL, NULL),
        .last = g_new0(StackSample, 1),
        .last_raw = g_byte_array_new(),
        .fields = g_byte_array_new(),
        .attachments = g_hash_table_new(NULL, NULL),
    };
    if (open_channels(sampler, options, error))
        return &sampler->source;
    free_source(&sampler->source);
    return NULL;
}
