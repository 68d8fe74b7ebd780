#include "capture/gst/reader.h"

#include "base/clock.h"
#include "capture/channel/thread_ticket.h"
#include "capture/gst/calls.h"
#include "capture/gst/messages.h"

/* With fewer records than this in a pass, the next need not come soon. */
#define BUSY_RECORDS 20000
/* Streaming threads are looked for often while a process is this new, as its run may be short. */
#define YOUTH_NS NS_PER_S
#define MAX_CARGO_BYTES (INT64_C(1) << 34)

typedef struct {
    RingReader ring;
    ThreadTicket *ticket;
    int32_t tid;
    bool is_closed; /* as seen before the clock's latest anchor */
    bool is_streaming;
    RingRecord record; /* its next, while it is in the merge */
    GSequenceIter *place;
    CallStack stack;
    GByteArray *text;
    int64_t last_ns;
    uint64_t dropped; /* as reported */
} TracedThread;

struct PipelineReader {
    PipelineContext *context;
    int32_t pid;
    Attachment *attachment;
    Graph graph;
    GPtrArray *threads;
    uint64_t watched_rings[CHANNEL_RINGS / 64];
    TickAnchor since;
    int64_t alive_ns; /* it was running then, or later */
    int64_t met_ns;
    uint32_t mark; /* as the tracer knows this reader */
    bool is_gone;
    bool is_on;
};

PipelineReader *pipeline_reader_new(PipelineContext *context, int32_t pid, Attachment *attachment)
{
    PipelineReader *reader = g_new(PipelineReader, 1);
    *reader = (PipelineReader){context,
                               pid,
                               attachment,
                               .threads = g_ptr_array_new(),
                               .met_ns = clock_now_ns(),
                               .since = g_array_index(context->clock.anchors, TickAnchor, 0)};
    graph_init(&reader->graph, &context->rows, pid);
    reader->graph.has_joined_late = context->is_agent;
    reader->mark = context->is_agent ? (uint32_t)g_random_int_range(2, INT32_MAX) : 1;
    return reader;
}

static void watch_thread(void *data, uint32_t index)
{
    PipelineReader *reader = data;
    Channel *channel = reader->attachment->channel;
    const Ring *ring = &channel->rings[index];
    TracedThread *thread = g_new(TracedThread, 1);
    *thread = (TracedThread){ring_reader_over(channel, index),
                             thread_ticket_new(reader->context->capture, reader->pid,
                                               &channel->header, ring, reader->since.time_ns),
                             ring_thread_id(reader->pid, &channel->header, ring),
                             .text = g_byte_array_new()};
    g_ptr_array_add(reader->threads, thread);
}

static void watch_new_threads(PipelineReader *reader)
{
    rings_visit_new(reader->attachment->channel, reader->watched_rings, watch_thread, reader);
}

void pipeline_reader_watch(PipelineReader *reader, const uint32_t settings[CHANNEL_SETTINGS])
{
    int64_t now_ns = clock_now_ns();
    reader->is_gone = attachment_is_abandoned(reader->attachment);
    reader->alive_ns = reader->is_gone ? reader->alive_ns : now_ns;
    reader->is_on = settings[PIPELINE_SETTING_ON];
    reader->graph.wants = shared_acquire(((PipelineChannel *)reader->attachment->channel)->wants);
    attachment_set(reader->attachment,
                   (const uint32_t[CHANNEL_SETTINGS]){[PIPELINE_SETTING_ON] =
                                                          reader->is_on ? reader->mark : 0});
    if (reader->is_on && !reader->is_gone && reader->graph.wants & WANTS_CPU)
        loads_watch(reader->context->loads, reader->pid);
    else
        loads_forget(reader->context->loads, reader->pid);
    watch_new_threads(reader);
    for (guint i = 0; i < reader->threads->len; i++) {
        TracedThread *thread = reader->threads->pdata[i];
        thread->is_closed = shared_acquire(ring_reader_ring(&thread->ring)->state) == RING_CLOSED;
    }
}

static Cargo cargo_in(const RingRecord *record)
{
    uint64_t amount = ring_record_extra(record, 2);
    int64_t size_bytes = (int64_t)(amount % (UINT64_C(1) << CARGO_COUNT_SHIFT));
    return (Cargo){.address = ring_record_extra(record, 0),
                   .pts_ns = target_time_ns(ring_record_extra(record, 1)),
                   .size_bytes = MIN(size_bytes, MAX_CARGO_BYTES),
                   .count = MAX((int64_t)(amount >> CARGO_COUNT_SHIFT), 1)};
}

static void add_details(const Graph *graph, const RingRecord *record, int64_t now_ns)
{
    const Edge *edge = graph->edges[record->subject % PIPELINE_SLOTS];
    if (!edge || edge->from->element.flags & ELEMENT_HIDDEN)
        return;
    int64_t words[RECORD_MAX_EXTRA];
    for (unsigned i = 0; i < RECORD_MAX_EXTRA; i++)
        words[i] = (int64_t)ring_record_extra(record, i);
    BufferDetails details = {
        now_ns,   edge->link.id,         words[0],      words[1], words[2], words[3], words[4],
        words[5], words[6] & UINT32_MAX, words[6] >> 32};
    graph->rows->sink->pipeline_rows(graph->rows->sink, ROWS_BUFFER_DETAILS, &details, 1);
}

static void report_loss(PipelineReader *reader, int64_t start_ns, int64_t end_ns, uint32_t count)
{
    Sink *sink = reader->context->rows.sink;
    if (count)
        sink->loss(sink, &(Loss){"pipeline", start_ns, end_ns, count});
}

/* The open calls may have returned in what is missing. */
static void note_gap(PipelineReader *reader, TracedThread *thread, uint64_t dropped, int64_t now_ns)
{
    report_loss(reader, MAX(thread->last_ns, reader->since.time_ns), now_ns,
                dropped - thread->dropped);
    thread->dropped = dropped;
    calls_abandon(&reader->graph, &thread->stack, thread->last_ns);
    g_byte_array_set_size(thread->text, 0);
}

static void handle(PipelineReader *reader, TracedThread *thread, const RingRecord *record)
{
    Graph *graph = &reader->graph;
    CallStack *stack = &thread->stack;
    int64_t now_ns =
        MAX(tick_clock_convert(&reader->context->clock, record->ticks), thread->last_ns);
    uint32_t slot = record->subject % PIPELINE_SLOTS;
    Cargo cargo;
    switch (record->type) {
    case RECORD_PUSH:
        cargo = cargo_in(record);
        calls_push(graph, stack, slot, &cargo, now_ns);
        break;
    case RECORD_RETURN:
        if (record->extra_count)
            cargo = cargo_in(record);
        calls_return(graph, stack, slot, record->extra_count ? &cargo : NULL, now_ns);
        break;
    case RECORD_PULL:
        calls_pull(graph, stack, slot, now_ns);
        break;
    case RECORD_EVENT:
        calls_send_event(graph, stack, slot, ring_record_extra(record, 0), now_ns);
        break;
    case RECORD_HOLD:
        calls_hold(stack, record->subject, now_ns);
        break;
    case RECORD_RELEASE:
        calls_release(stack, record->subject, now_ns);
        break;
    case RECORD_DETAILS:
        add_details(graph, record, now_ns);
        break;
    case RECORD_TEXT:
        messages_add_text(thread->text, record);
        break;
    case RECORD_MESSAGE:
        messages_apply(graph, thread->text, record, now_ns);
        break;
    default:
        note_gap(reader, thread,
                 record->type == RECORD_GAP ? ring_record_extra(record, 0) : thread->dropped + 1,
                 now_ns);
    }
    thread->last_ns = now_ns;
}

static int compare_records(const void *a, const void *b, G_GNUC_UNUSED void *data)
{
    uint64_t left = ((const TracedThread *)a)->record.ticks,
             right = ((const TracedThread *)b)->record.ticks;
    return (left > right) - (left < right);
}

/* Reads the first thread's records until it is another's turn. Returns how many there were. */
static size_t read_run(PipelineReader *reader, TracedThread *thread, RingPass *pass)
{
    GSequenceIter *next = g_sequence_iter_next(thread->place);
    uint64_t until_ticks = g_sequence_iter_is_end(next)
                               ? UINT64_MAX
                               : ((TracedThread *)g_sequence_get(next))->record.ticks;
    size_t count = 0;
    bool has_more;
    do {
        handle(reader, thread, &thread->record);
        count++;
        has_more = ring_reader_next(&thread->ring, pass, &thread->record);
    } while (has_more && thread->record.ticks <= until_ticks);
    if (has_more)
        g_sequence_sort_changed(thread->place, compare_records, NULL);
    else
        g_sequence_remove(thread->place);
    return count;
}

/* A buffer is recorded before it is handed on, so a cause is always there before its effect. That
 * holds only if no ring is left out: the pass ends where a thread that has no id yet begins. */
static ProcessNews limit_pass(PipelineReader *reader, RingPass *pass)
{
    ProcessNews news = 0;
    for (guint i = 0; i < reader->threads->len; i++) {
        TracedThread *thread = reader->threads->pdata[i];
        thread->stack.thread_id = thread_ticket_id(thread->ticket);
        if (thread->stack.thread_id)
            continue;
        news = PROCESS_AWAITS_SEQUENCER;
        if (ring_reader_seek(&thread->ring, pass, &thread->record) == RING_SEEK_FOUND)
            pass->until_ticks = thread->record.ticks - 1;
    }
    return news;
}

static size_t merge(PipelineReader *reader, RingPass *pass)
{
    g_autoptr(GSequence) order = g_sequence_new(NULL);
    for (guint i = 0; i < reader->threads->len; i++) {
        TracedThread *thread = reader->threads->pdata[i];
        if (thread->stack.thread_id && ring_reader_next(&thread->ring, pass, &thread->record))
            thread->place = g_sequence_insert_sorted(order, thread, compare_records, NULL);
    }
    size_t count = 0;
    while (!g_sequence_is_empty(order))
        count += read_run(reader, g_sequence_get(g_sequence_get_begin_iter(order)), pass);
    return count;
}

static void free_thread(PipelineReader *reader, TracedThread *thread, int64_t end_ns)
{
    uint64_t dropped = shared_load(ring_reader_ring(&thread->ring)->dropped);
    if (dropped > thread->dropped)
        note_gap(reader, thread, dropped, end_ns);
    calls_abandon(&reader->graph, &thread->stack, MAX(end_ns, thread->last_ns));
    thread_ticket_free(thread->ticket);
    g_byte_array_unref(thread->text);
    g_free(thread);
}

static void tend_threads(PipelineReader *reader)
{
    for (guint i = reader->threads->len; i--;) {
        TracedThread *thread = reader->threads->pdata[i];
        if (thread->stack.capacity && !thread->is_streaming) {
            thread->is_streaming = true;
            loads_note_streaming(reader->context->loads, reader->pid, thread->tid);
        }
        if (!thread->is_closed || !thread->ring.is_at_end)
            continue;
        RingReader ring = thread->ring;
        free_thread(reader, thread, thread->last_ns);
        g_ptr_array_remove_index_fast(reader->threads, i);
        ring_reader_release(&ring);
        reader->watched_rings[ring.index / 64] &= ~(UINT64_C(1) << ring.index % 64);
    }
}

ProcessNews pipeline_reader_read(PipelineReader *reader)
{
    const TickClock *clock = &reader->context->clock;
    RingPass pass = {clock->source, reader->since.ticks, clock->latest.ticks, CHANNEL_BLOCKS};
    if (reader->is_on)
        watch_new_threads(reader);
    ProcessNews news = limit_pass(reader, &pass);
    if (merge(reader, &pass) >= BUSY_RECORDS || clock->latest.time_ns - reader->met_ns < YOUTH_NS)
        news |= PROCESS_HAD_RECORDS;
    tend_threads(reader);
    graph_flush(&reader->graph);
    return reader->is_gone && !(news & PROCESS_AWAITS_SEQUENCER) ? news | PROCESS_IS_DONE : news;
}

void pipeline_reader_free(PipelineReader *reader)
{
    int64_t end_ns = MAX(reader->alive_ns, reader->since.time_ns);
    for (guint i = 0; i < reader->threads->len; i++)
        end_ns = MAX(end_ns, ((TracedThread *)reader->threads->pdata[i])->last_ns);
    for (guint i = 0; i < reader->threads->len; i++)
        free_thread(reader, reader->threads->pdata[i], end_ns);
    report_loss(reader, reader->since.time_ns, end_ns,
                shared_load(reader->attachment->channel->header.dropped));
    loads_forget(reader->context->loads, reader->pid);
    graph_clear(&reader->graph, end_ns);
    g_ptr_array_unref(reader->threads);
    attachment_free(reader->attachment);
    g_free(reader);
}
