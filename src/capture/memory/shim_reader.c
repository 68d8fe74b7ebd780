#include "capture/memory/shim_reader.h"

#include <sys/syscall.h>
#include <unistd.h>

#include "capture/channel/ring_reader.h"
#include "capture/channel/thread_ticket.h"

#define BATCH_RECORDS 1024
#define MAX_QUEUED_RECORDS 49152
/* A thread that frees after its destructors have run opens a ring that it cannot close. */
#define MANY_WRITERS 256

typedef struct {
    RingReader ring;
    ShimThread *thread;
    RingRecord head; /* the next record, if `has_head` */
    bool has_head;
    bool is_closed;
    uint64_t dropped;
} Writer;

typedef struct {
    Event event;
    ShimProcess *process;
    size_t count;
    ShimRecord records[];
} Batch;

struct ShimReader {
    ShimReading *reading;
    Attachment *attachment;
    int32_t pid;
    ShimProcess *process;
    GPtrArray *writers;
    uint64_t watched_rings[CHANNEL_RINGS / 64];
    Batch *batch; /* NULL while there is nothing to hand over */
    int64_t handed_ns;
    int64_t checked_ns; /* when writers were last checked for life */
    bool is_gone;
    uint64_t unplaced;
    LossCounter lost;
};

static void apply_batch(void *owner, const Event *event)
{
    ShimReading *reading = owner;
    const Batch *batch = (const Batch *)event;
    for (size_t i = 0; i < batch->count; i++)
        shim_record_apply(&reading->context, batch->process, &batch->records[i]);
    __atomic_sub_fetch(&reading->queued_records, batch->count, __ATOMIC_RELAXED);
}

/* A batch has its last record's time, so the mappings of all its stacks are known by then. */
static void hand_over(ShimReader *reader)
{
    ShimReading *reading = reader->reading;
    if (!reader->batch)
        return;
    size_t size = sizeof(Batch) + reader->batch->count * sizeof(ShimRecord);
    Batch *batch = g_realloc(g_steal_pointer(&reader->batch), size);
    batch->event = (Event){reader->handed_ns, size, apply_batch, reading};
    __atomic_add_fetch(&reading->queued_records, batch->count, __ATOMIC_RELAXED);
    if (reading->is_sequencer_done) {
        apply_batch(reading, &batch->event);
        g_free(batch);
    } else {
        sequencer_post(reading->context.capture->sequencer, &batch->event);
    }
}

/* For the caller to fill in. */
static ShimRecord *add_record(ShimReader *reader, ShimThread *thread, unsigned type,
                              int64_t time_ns)
{
    if (reader->batch && reader->batch->count == BATCH_RECORDS)
        hand_over(reader);
    if (!reader->batch) {
        reader->batch = g_malloc(sizeof(Batch) + BATCH_RECORDS * sizeof(ShimRecord));
        *reader->batch = (Batch){.process = reader->process};
    }
    reader->handed_ns = MAX(reader->handed_ns, time_ns);
    ShimRecord *record = &reader->batch->records[reader->batch->count++];
    *record = (ShimRecord){.thread = thread, .time_ns = time_ns, .type = type};
    return record;
}

static void add_writer(void *data, uint32_t index)
{
    ShimReader *reader = data;
    Channel *channel = reader->attachment->channel;
    ShimThread *thread = g_new0(ShimThread, 1);
    thread->tid = ring_thread_id(reader->pid, &channel->header, &channel->rings[index]);
    memcpy(thread->name, channel->rings[index].thread_name, TASK_NAME_SIZE - 1);
    Writer *writer = g_new(Writer, 1);
    *writer = (Writer){.ring = ring_reader_over(channel, index), .thread = thread};
    g_ptr_array_add(reader->writers, writer);
}

static void take_head(ShimReader *reader, Writer *writer)
{
    const RingRecord *head = &writer->head;
    reader->lost.count += head->type == RECORD_DAMAGE;
    if (head->type < RECORD_FIRST_OWN_TYPE)
        return;
    ShimRecord *record = add_record(reader, writer->thread, head->type,
                                    tick_clock_convert(&reader->reading->clock, head->ticks));
    record->subject = head->subject;
    record->word_count = head->extra_count;
    for (unsigned i = 0; i < head->extra_count; i++)
        record->words[i] = ring_record_extra(head, i);
}

static bool may_go_on(const ShimReading *reading)
{
    return shared_load(reading->queued_records) < MAX_QUEUED_RECORDS;
}

/* Takes the earliest writer's records, up to the first of any other's. False if there are none. */
static bool take_run(ShimReader *reader, GPtrArray *busy, RingPass *pass)
{
    Writer *earliest = NULL;
    uint64_t others_ticks = UINT64_MAX;
    for (guint i = 0; i < busy->len; i++) {
        Writer *writer = busy->pdata[i], *later = writer;
        if (!earliest || writer->head.ticks < earliest->head.ticks) {
            later = earliest;
            earliest = writer;
        }
        others_ticks = later ? MIN(others_ticks, later->head.ticks) : others_ticks;
    }
    if (!earliest)
        return false;
    while (earliest->has_head && earliest->head.ticks <= others_ticks &&
           may_go_on(reader->reading)) {
        take_head(reader, earliest);
        earliest->has_head = ring_reader_next(&earliest->ring, pass, &earliest->head);
    }
    if (!earliest->has_head)
        g_ptr_array_remove_fast(busy, earliest);
    return true;
}

static bool has_thread_gone(const ShimReader *reader, const Writer *writer)
{
    return syscall(SYS_tgkill, reader->pid, writer->thread->tid, 0) < 0 && errno == ESRCH;
}

static void find_closed_writers(ShimReader *reader, int64_t now_ns)
{
    bool checks_life =
        reader->writers->len > MANY_WRITERS && now_ns - reader->checked_ns > NS_PER_S;
    reader->checked_ns = checks_life ? now_ns : reader->checked_ns;
    for (guint i = 0; i < reader->writers->len; i++) {
        Writer *writer = reader->writers->pdata[i];
        writer->is_closed |=
            shared_acquire(ring_reader_ring(&writer->ring)->state) == RING_CLOSED ||
            (checks_life && has_thread_gone(reader, writer));
    }
}

static void count_drops(ShimReader *reader, uint64_t *seen, uint64_t dropped)
{
    reader->lost.count += dropped > *seen ? (uint32_t)(dropped - *seen) : 0;
    *seen = dropped;
}

static void retire_writers(ShimReader *reader, int64_t now_ns)
{
    for (guint i = reader->writers->len; i--;) {
        Writer *writer = reader->writers->pdata[i];
        count_drops(reader, &writer->dropped,
                    shared_load(ring_reader_ring(&writer->ring)->dropped));
        if (!writer->is_closed || writer->has_head || !writer->ring.is_at_end)
            continue;
        add_record(reader, writer->thread, SHIM_THREAD_CLOSED, now_ns);
        ring_reader_release(&writer->ring);
        reader->watched_rings[writer->ring.index / 64] &= ~(UINT64_C(1) << writer->ring.index % 64);
        g_ptr_array_remove_index_fast(reader->writers, i);
    }
}

ProcessNews shim_reader_read(ShimReader *reader)
{
    ShimReading *reading = reader->reading;
    Channel *channel = reader->attachment->channel;
    TickAnchor until = reading->clock.latest;
    RingPass pass = {reading->clock.source, 0, until.ticks, CHANNEL_BLOCKS};
    /* After the clock's reading, so that whatever led to a record of this pass is in it too. */
    rings_visit_new(channel, reader->watched_rings, add_writer, reader);
    find_closed_writers(reader, until.time_ns);
    g_autoptr(GPtrArray) busy = g_ptr_array_new();
    for (guint i = 0; i < reader->writers->len; i++) {
        Writer *writer = reader->writers->pdata[i];
        writer->has_head =
            writer->has_head || ring_reader_next(&writer->ring, &pass, &writer->head);
        if (writer->has_head)
            g_ptr_array_add(busy, writer);
    }
    while (may_go_on(reading) && take_run(reader, busy, &pass)) {
    }
    retire_writers(reader, until.time_ns);
    hand_over(reader);
    count_drops(reader, &reader->unplaced, shared_load(channel->header.dropped));
    capture_count_losses(reading->context.capture, &reader->lost, until.time_ns);
    if (reader->is_gone && !busy->len)
        return PROCESS_IS_DONE;
    return busy->len || shared_load(reading->queued_records) > MAX_QUEUED_RECORDS / 2
               ? PROCESS_AWAITS_SEQUENCER
               : 0;
}

ShimReader *shim_reader_new(ShimReading *reading, int32_t pid, Attachment *attachment)
{
    ShimProcess *process = g_new0(ShimProcess, 1);
    process->key = (TaskKey){.pid = pid, .tid = pid};
    memcpy(process->name, attachment->channel->header.process_name, TASK_NAME_SIZE - 1);
    ShimReader *reader = g_new(ShimReader, 1);
    *reader = (ShimReader){reading,
                           attachment,
                           pid,
                           process,
                           g_ptr_array_new_with_free_func(g_free),
                           .lost = {"heap", clock_now_ns(), 0}};
    return reader;
}

void shim_reader_watch(ShimReader *reader, const uint32_t settings[CHANNEL_SETTINGS])
{
    reader->is_gone = attachment_is_abandoned(reader->attachment);
    attachment_set(reader->attachment, settings);
}

static void warn_of_gaps(const ShimReader *reader)
{
    const HeapChannel *channel = (const HeapChannel *)reader->attachment->channel;
    Sink *sink = reader->reading->context.capture->sink;
    int map_errno = shared_load(channel->channel.header.map_errno);
    if (map_errno || shared_load(channel->is_bypassed))
        sink_set_number(sink, HEAP_INCOMPLETE_PROPERTY, 1);
    if (map_errno) {
        sink_warn(sink,
                  "the heap of %s is not recorded: it could not map memory for that (%s). Raise "
                  "its limit on address space",
                  reader->process->name, g_strerror(map_errno));
    } else if (shared_load(channel->is_bypassed)) {
        sink_warn(sink,
                  "%s has a malloc of its own, which --heap cannot wrap. Record it with "
                  "--heap-method uprobes",
                  reader->process->name);
    }
}

void shim_reader_free(ShimReader *reader)
{
    int64_t now_ns = reader->reading->clock.latest.time_ns;
    warn_of_gaps(reader);
    for (guint i = 0; i < reader->writers->len; i++)
        add_record(reader, ((Writer *)reader->writers->pdata[i])->thread, SHIM_THREAD_CLOSED,
                   now_ns);
    add_record(reader, NULL, reader->is_gone ? SHIM_PROCESS_ENDED : SHIM_PROCESS_LEFT, now_ns);
    hand_over(reader);
    g_ptr_array_unref(reader->writers);
    attachment_free(reader->attachment);
    g_free(reader);
}
