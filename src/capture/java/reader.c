#include "capture/java/reader.h"

#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "capture/java/messages.h"
#include "runtimes/jvm/method.h"

/* The agent names methods every 10 ms, unless the JVM is paused. Ended threads are known for 3 s.
 */
#define NAME_PATIENCE_NS (2 * NS_PER_S)
#define MAX_WAITING_SAMPLES 65536
#define MAX_METHOD_BYTES (64 << 20)

struct JavaReader {
    JavaSamples *samples;
    TickClock *clock;
    int32_t pid;
    Attachment *attachment;
    JavaChannel *channel;
    JavaMessages *messages;
    uint64_t since_ticks;
    bool is_gone, is_finished, has_started;

    Binary *names;
    GHashTable *methods; /* JvmMethod by id; NULL for one that was unloaded */
    size_t method_bytes;
    GQueue waiting; /* JavaEvent */

    /* The channel's counts, as last seen. */
    uint32_t samples_written, samples_dropped, threads_without_timer, periods_missed;
    LossCounter lost;
};

G_GNUC_PRINTF(2, 3) static void warn(const JavaReader *reader, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    sink_warn(reader->samples->capture->sink, "the Java agent in process %d %s", reader->pid, text);
}

JavaReader *java_reader_new(JavaSamples *samples, TickClock *clock, int32_t pid,
                            Attachment *attachment)
{
    JavaChannel *channel = (JavaChannel *)attachment->channel;
    JavaReader *reader = g_new(JavaReader, 1);
    *reader = (JavaReader){
        .samples = samples,
        .clock = clock,
        .pid = pid,
        .attachment = attachment,
        .channel = channel,
        .messages = java_messages_new(attachment->channel, pid),
        .names = script_binary_new(LANGUAGE_JAVA),
        .methods = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)jvm_method_free),
        .lost = {"java", clock_now_ns(), 0},
    };
    if (attachment->was_invited)
        return reader;
    reader->since_ticks = ticks_now(clock->source);
    reader->samples_dropped = shared_load(channel->samples_dropped);
    reader->threads_without_timer = shared_load(channel->threads_without_timer);
    reader->periods_missed = shared_load(channel->periods_missed);
    shared_store(channel->samples_read, shared_load(channel->samples_written));
    shared_release(channel->session, shared_load(channel->session) + 1);
    return reader;
}

void java_reader_watch(JavaReader *reader, const uint32_t settings[CHANNEL_SETTINGS])
{
    reader->is_gone = attachment_is_abandoned(reader->attachment);
    attachment_set(reader->attachment, settings);
    if (!reader->has_started) {
        syscall(SYS_futex, &reader->channel->channel.header.invitation.settings[0], FUTEX_WAKE, 1);
    }
    reader->samples_written = shared_acquire(reader->channel->samples_written);
    java_messages_watch(reader->messages);
}

/* A class's signature is its name between 'L' and ';'. */
static void add_method(JavaReader *reader, Cursor *body)
{
    uint64_t id = cursor_u64(body), line_count = (uint16_t)cursor_u64(body);
    const void *lines = cursor_take(body, line_count * sizeof(JavaLine));
    const char *signature = cursor_string(body), *name = cursor_string(body);
    const char *file = cursor_string(body);
    if (body->failed || g_hash_table_lookup(reader->methods, GSIZE_TO_POINTER(id)))
        return;
    g_autofree char *class_name = g_strndup(signature + (*signature == 'L'), JAVA_MAX_NAME_BYTES);
    *strchrnul(class_name, ';') = '\0';
    JvmMethod *method = *name ? jvm_method_new(class_name, name, file) : NULL;
    if (method)
        g_array_append_vals(method->lines, lines, line_count);
    reader->method_bytes += method ? jvm_method_size_bytes(method) : sizeof(JvmMethod);
    g_hash_table_insert(reader->methods, GSIZE_TO_POINTER(id), method);
}

static void receive(void *data, JavaMessage *message)
{
    JavaReader *reader = data;
    TaskKey task = {reader->pid, message->tid, tick_clock_convert(reader->clock, message->ticks),
                    .thread_name = message->thread_name};
    if (message->type == JAVA_RECORD_METHOD && reader->method_bytes < 2 * MAX_METHOD_BYTES) {
        add_method(reader, &message->body);
    } else if (message->type == JAVA_RECORD_STARTED && !reader->has_started) {
        reader->has_started = true;
        java_samples_begin(reader->samples, &task, cursor_u64(&message->body));
    } else if (message->type == JAVA_RECORD_SAMPLE) {
        JavaEvent *event = reader->waiting.length < MAX_WAITING_SAMPLES
                               ? java_event_new(reader->samples, &task, &message->body)
                               : NULL;
        if (event)
            g_queue_push_tail(&reader->waiting, event);
        reader->lost.count += !event;
    }
}

/* False if a name is still to come. */
static bool name_frames(const JavaReader *reader, JavaEvent *event, bool may_wait)
{
    for (; event->named_count < event->frame_count; event->named_count++) {
        uint64_t word = event->words[event->named_count], id = word & JAVA_METHOD_MASK;
        void *method = NULL;
        if (id &&
            !g_hash_table_lookup_extended(reader->methods, GSIZE_TO_POINTER(id), NULL, &method) &&
            may_wait)
            return false;
        int32_t index = (int32_t)(word >> JAVA_METHOD_BITS);
        event->frames[event->named_count] =
            jvm_method_frame(method, reader->names, index == JAVA_NO_BYTECODE ? -1 : index);
    }
    return true;
}

static void pass_on(JavaReader *reader, bool may_wait)
{
    int64_t overdue_ns = clock_now_ns() - NAME_PATIENCE_NS;
    for (guint count = reader->waiting.length; count--;) {
        JavaEvent *event = g_queue_pop_head(&reader->waiting);
        if (!name_frames(reader, event, may_wait && event->event.time_ns > overdue_ns))
            g_queue_push_tail(&reader->waiting, event);
        else
            reader->lost.count += !java_event_post(event, reader->names);
    }
}

/* Under class loading without end, we and the agent's cache start afresh now and then. */
static void forget_methods(JavaReader *reader)
{
    g_hash_table_remove_all(reader->methods);
    reader->method_bytes = 0;
    binary_unref(reader->names);
    reader->names = script_binary_new(LANGUAGE_JAVA);
    shared_release(reader->channel->session, shared_load(reader->channel->session) + 1);
}

static void report_refusal(const JavaReader *reader)
{
    static const char *const reasons[] = {
        [JAVA_REFUSAL_NOT_HOTSPOT] = "it needs a HotSpot JVM with AsyncGetCallTrace",
        [JAVA_REFUSAL_SIGNAL_TAKEN] = "another profiler there has SIGPROF",
        [JAVA_REFUSAL_NO_RESOURCES] = "it could not get a thread, an early pthread key or /proc",
    };
    uint32_t refusal = shared_acquire(reader->channel->refusal);
    if (refusal && refusal < G_N_ELEMENTS(reasons))
        warn(reader, "cannot sample: %s. Leave %s out.", reasons[refusal],
             java_feature_name(reader->samples->capture));
}

static void read_rings(JavaReader *reader)
{
    TickClock *clock = reader->clock;
    RingPass pass = {clock->source, reader->since_ticks, clock->latest.ticks, CHANNEL_BLOCKS};
    java_messages_read(reader->messages, &pass, receive, reader);
    shared_release(reader->channel->samples_read, reader->samples_written);
    pass_on(reader, !reader->is_gone);
    if (reader->method_bytes > MAX_METHOD_BYTES && !reader->waiting.length)
        forget_methods(reader);

    uint32_t dropped = shared_load(reader->channel->samples_dropped);
    reader->lost.count += (uint32_t)(dropped - reader->samples_dropped);
    reader->samples_dropped = dropped;
}

ProcessNews java_reader_read(JavaReader *reader)
{
    if (reader->is_finished)
        return 0;
    read_rings(reader);
    capture_count_losses(reader->samples->capture, &reader->lost, clock_now_ns());
    return reader->is_gone ? PROCESS_IS_DONE : 0;
}

void java_reader_finish(JavaReader *reader, int64_t deadline_ns)
{
    for (read_rings(reader); reader->waiting.length && clock_now_ns() < deadline_ns;
         read_rings(reader)) {
        g_usleep(2 * G_TIME_SPAN_MILLISECOND);
        java_messages_watch(reader->messages);
        tick_clock_advance(reader->clock);
    }
    pass_on(reader, false);
    capture_count_losses(reader->samples->capture, &reader->lost, clock_now_ns());
    reader->is_finished = true;
}

void java_reader_free(JavaReader *reader)
{
    if (!reader->has_started)
        report_refusal(reader);
    else if (reader->samples->capture->target->roster)
        java_samples_end(reader->samples, reader->pid);
    uint32_t untimed =
        shared_load(reader->channel->threads_without_timer) - reader->threads_without_timer;
    if (untimed) {
        warn(reader,
             "got no timer for %u threads, whose time in Java code is missing. Raise its "
             "limit on pending signals (ulimit -i).",
             untimed);
    }
    reader->samples->periods_missed +=
        (uint32_t)(shared_load(reader->channel->periods_missed) - reader->periods_missed);
    g_queue_clear_full(&reader->waiting, g_free);
    g_hash_table_unref(reader->methods);
    binary_unref(reader->names);
    java_messages_free(reader->messages);
    attachment_free(reader->attachment);
    g_free(reader);
}
