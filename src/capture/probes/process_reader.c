#include "capture/probes/process_reader.h"

#include "base/clock.h"
#include "capture/channel/thread_ticket.h"
#include "capture/probes/thread_reader.h"

#define MAX_WAITING_ENDS (1 << 20)
#define UNPLACED_INTERVAL_NS NS_PER_S

typedef struct {
    ThreadReader reader;
    ThreadTicket *ticket;
    bool is_closed; /* as seen before the clock's latest anchor */
} WatchedThread;

struct ProcessReader {
    ProbeContext *context;
    int32_t pid;
    Attachment *attachment;
    ProcessState state;
    GPtrArray *threads;
    uint64_t watched_rings[CHANNEL_RINGS / 64];
    TickAnchor since;
    int64_t alive_ns; /* it was running then, or later */
    int64_t last_record_ns;
    bool is_gone;
    uint64_t unplaced; /* ChannelHeader.dropped, as reported */
    int64_t unplaced_ns;
};

static void watch_thread(ProcessReader *reader, uint32_t index, bool is_old)
{
    Channel *channel = reader->attachment->channel;
    Ring *ring = &channel->rings[index];
    int64_t opened_ns = shared_load(ring->opened_ns);
    WatchedThread *thread = g_new0(WatchedThread, 1);
    thread_reader_init(&thread->reader, channel, index, is_old,
                       CLAMP(opened_ns, reader->since.time_ns, clock_now_ns()));
    thread->ticket = thread_ticket_new(reader->context->capture, reader->pid, &channel->header,
                                       ring, reader->since.time_ns);
    g_ptr_array_add(reader->threads, thread);
}

static void watch_old_thread(void *reader, uint32_t index)
{
    watch_thread(reader, index, true);
}

static void watch_new_thread(void *reader, uint32_t index)
{
    watch_thread(reader, index, false);
}

ProcessReader *process_reader_new(ProbeContext *context, int32_t pid, Attachment *attachment)
{
    ProcessReader *reader = g_new0(ProcessReader, 1);
    reader->context = context;
    reader->pid = pid;
    reader->attachment = attachment;
    reader->threads = g_ptr_array_new_with_free_func(g_free);
    ProcessState *state = &reader->state;
    state->sink = context->capture->sink;
    state->clock = &context->clock;
    state->foreign_ends = g_array_new(FALSE, FALSE, sizeof(ForeignEnd));
    pairing_init(&state->pairing, state->sink);
    probe_table_init(&state->probes, context->registry, context->options, pid,
                     (ProbeChannel *)attachment->channel);
    reader->since = g_array_index(context->clock.anchors, TickAnchor, 0);
    if (!attachment->was_invited) {
        tick_clock_advance(&context->clock);
        reader->since = context->clock.latest;
        reader->unplaced = shared_load(attachment->channel->header.dropped);
        probe_table_reset_controls(&state->probes);
        rings_visit_new(attachment->channel, reader->watched_rings, watch_old_thread, reader);
    }
    reader->unplaced_ns = reader->since.time_ns;
    return reader;
}

void process_reader_watch(ProcessReader *reader, const uint32_t settings[CHANNEL_SETTINGS])
{
    int64_t now_ns = clock_now_ns();
    reader->is_gone = attachment_is_abandoned(reader->attachment);
    if (!reader->is_gone)
        reader->alive_ns = now_ns;
    attachment_set(reader->attachment, settings);
    rings_visit_new(reader->attachment->channel, reader->watched_rings, watch_new_thread, reader);
    for (guint i = 0; i < reader->threads->len; i++) {
        WatchedThread *thread = reader->threads->pdata[i];
        thread->is_closed =
            shared_acquire(ring_reader_ring(&thread->reader.ring)->state) == RING_CLOSED;
    }
}

/* False if the thread that began the span has not been read yet. */
static bool join_end(ProcessReader *reader, const ForeignEnd *end)
{
    Pairing *pairing = &reader->state.pairing;
    if (pairing_end_any(pairing, NULL, end->key, end->end_ns, end->flags))
        return true;
    bool is_all_read = true;
    for (guint i = 0; i < reader->threads->len; i++) {
        SpanStack *stack = &((WatchedThread *)reader->threads->pdata[i])->reader.stack;
        if (pairing_end_any(pairing, stack, end->key, end->end_ns, end->flags))
            return true;
        is_all_read &= stack->thread_id != 0;
    }
    return is_all_read && end->end_ns < reader->alive_ns;
}

/* A ring that opened after the last watch may hold a beginning, so later ends get another try. */
static void join_foreign_ends(ProcessReader *reader)
{
    GArray *ends = reader->state.foreign_ends;
    guint kept = 0;
    for (guint i = 0; i < ends->len; i++) {
        ForeignEnd end = g_array_index(ends, ForeignEnd, i);
        if (!join_end(reader, &end) && kept < MAX_WAITING_ENDS)
            g_array_index(ends, ForeignEnd, kept++) = end;
    }
    g_array_set_size(ends, kept);
}

static void report_unplaced(ProcessReader *reader)
{
    uint64_t unplaced = shared_load(reader->attachment->channel->header.dropped);
    Loss loss = {"probes", reader->unplaced_ns, reader->context->clock.latest.time_ns,
                 (uint32_t)(unplaced - reader->unplaced)};
    if (unplaced > reader->unplaced)
        reader->state.sink->loss(reader->state.sink, &loss);
    reader->unplaced = unplaced;
    reader->unplaced_ns = loss.end_ns;
}

static void retire_thread(ProcessReader *reader, guint position)
{
    WatchedThread *thread = reader->threads->pdata[position];
    uint32_t index = thread->reader.ring.index;
    thread_reader_finish(&thread->reader, &reader->state, true, 0);
    ring_reader_release(&thread->reader.ring);
    thread_ticket_free(thread->ticket);
    reader->watched_rings[index / 64] &= ~(UINT64_C(1) << index % 64);
    g_ptr_array_remove_index_fast(reader->threads, position);
}

ProcessNews process_reader_read(ProcessReader *reader)
{
    TickClock *clock = &reader->context->clock;
    RingPass pass = {clock->source, reader->since.ticks, clock->latest.ticks, CHANNEL_BLOCKS};
    ProcessNews news = 0;
    probe_table_filter_functions(&reader->state.probes);
    for (guint i = reader->threads->len; i--;) {
        WatchedThread *thread = reader->threads->pdata[i];
        thread->reader.stack.thread_id = thread_ticket_id(thread->ticket);
        if (!thread->reader.stack.thread_id) {
            news |= PROCESS_AWAITS_SEQUENCER;
            continue;
        }
        if (thread_reader_read(&thread->reader, &reader->state, &pass))
            news |= PROCESS_HAD_RECORDS;
        int64_t last_ns = tick_clock_convert(clock, thread->reader.last_ticks);
        reader->last_record_ns = MAX(reader->last_record_ns, last_ns);
        if (thread->is_closed && thread->reader.ring.is_at_end)
            retire_thread(reader, i);
    }
    join_foreign_ends(reader);
    pairing_flush(&reader->state.pairing);
    if (clock->latest.time_ns - reader->unplaced_ns >= UNPLACED_INTERVAL_NS)
        report_unplaced(reader);
    return reader->is_gone && !(news & PROCESS_AWAITS_SEQUENCER) ? news | PROCESS_IS_DONE : news;
}

static void warn_of_limits(ProcessReader *reader)
{
    Sink *sink = reader->state.sink;
    const ProbeChannel *channel = (const ProbeChannel *)reader->attachment->channel;
    int map_errno = shared_load(channel->channel.header.map_errno);
    if (map_errno) {
        sink_warn(
            sink,
            "process %d could not map memory for its probes (%s), so they are not recorded. Raise "
            "its limit on address space.",
            reader->pid, strerror(map_errno));
    }
    if (shared_load(channel->variants_refused))
        sink->warning(sink, "a target made more than 4,096 probe names or deadlines at run time; "
                            "further names read [other], and further deadlines are dropped. Pass "
                            "what varies as an argument instead.");
}

void process_reader_free(ProcessReader *reader)
{
    int64_t end_ns = MAX(reader->alive_ns, reader->last_record_ns);
    for (guint i = 0; i < reader->threads->len; i++) {
        WatchedThread *thread = reader->threads->pdata[i];
        thread_reader_finish(&thread->reader, &reader->state, false, end_ns);
        thread_ticket_free(thread->ticket);
    }
    pairing_finish(&reader->state.pairing, end_ns);
    report_unplaced(reader);
    warn_of_limits(reader);
    probe_table_clear(&reader->state.probes);
    g_array_unref(reader->state.foreign_ends);
    g_ptr_array_unref(reader->threads);
    attachment_free(reader->attachment);
    g_free(reader);
}
