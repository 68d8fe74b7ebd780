/* The input is the memory of libsonde's channel, in parts that SEPARATOR divides: the rings, the
 * probes' entries, their text, and then each block. A block's count of words is added to the number
 * that it has, so that records can be put in and taken out. */
#include <sys/mman.h>

#include "capture/probes/thread_reader.h"
#include "fuzz/fuzz.h"

#define SEPARATOR "PART"
#define RINGS 2
#define BLOCKS 8
#define START_NS INT64_C(1000000000)

static size_t copy_part(Cursor *input, void *place, size_t limit)
{
    const uint8_t *start = input->data + input->position;
    const uint8_t *end = memmem(start, cursor_remaining(input), SEPARATOR, strlen(SEPARATOR));
    size_t size = end ? (size_t)(end - start) : cursor_remaining(input);
    memcpy(place, start, MIN(size, limit));
    cursor_take(input, size + (end ? strlen(SEPARATOR) : 0));
    return MIN(size, limit);
}

static ProbeChannel *fill_channel(Cursor input)
{
    static ProbeChannel *channel;
    if (!channel) {
        channel = mmap(NULL, sizeof *channel, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    }
    madvise(channel, sizeof *channel, MADV_DONTNEED);
    copy_part(&input, channel->channel.rings, RINGS * sizeof(Ring));
    copy_part(&input, channel->entries, sizeof channel->entries);
    copy_part(&input, channel->text, sizeof channel->text);
    for (size_t i = 0; i < BLOCKS && cursor_remaining(&input); i++) {
        Block *block = &channel->channel.blocks[i];
        size_t size = copy_part(&input, block, sizeof *block);
        block->used += (MAX(size, offsetof(Block, words)) - offsetof(Block, words)) / 8;
    }
    return channel;
}

/* The passes end at growing times, so that some records wait and the governor has its turn. */
static bool read_rings(ProcessState *process, Channel *channel)
{
    ThreadReader readers[RINGS];
    for (uint32_t i = 0; i < RINGS; i++) {
        thread_reader_init(&readers[i], channel, i, i > 0, START_NS);
        readers[i].stack.thread_id = i + 1;
    }
    bool had_records = false;
    for (uint64_t ticks = 1 << 10; ticks <= UINT64_C(1) << 34; ticks <<= 8) {
        tick_clock_add(process->clock, (TickAnchor){ticks, START_NS + (int64_t)ticks / 3});
        RingPass pass = {TICKS_MONOTONIC, 1, ticks, 2 * BLOCKS};
        for (size_t i = 0; i < RINGS; i++)
            had_records |= thread_reader_read(&readers[i], process, &pass);
        for (guint i = 0; i < process->foreign_ends->len; i++) {
            const ForeignEnd *end = &g_array_index(process->foreign_ends, ForeignEnd, i);
            pairing_end_any(&process->pairing, &readers[i % RINGS].stack, end->key, end->end_ns,
                            end->flags);
        }
    }
    for (size_t i = 0; i < RINGS; i++) {
        thread_reader_finish(&readers[i], process, i > 0, process->clock->latest.time_ns);
        ring_reader_release(&readers[i].ring);
    }
    pairing_finish(&process->pairing, process->clock->latest.time_ns);
    return had_records;
}

static void check_spans(Sink *sink G_GNUC_UNUSED, const SpanBatch *batch)
{
    for (const Span *span = batch->spans; span < batch->spans + batch->count; span++) {
        g_assert_true(span->weight && span->probe_id && span->start_ns >= START_NS);
        g_assert_true(span->self_ns >= 0 && span->self_ns <= span->duration_ns);
    }
}

FUZZ_TARGET(probes, input)
{
    ProbeChannel *channel = fill_channel(input);
    Sink *sink = fuzz_sink();
    ProbeOptions options = {.budget = 1e-9, .governs_manual = true};
    Registry *registry = registry_new(sink, &options, 10);
    g_autoptr(GArray) anchors = g_array_new(FALSE, FALSE, sizeof(TickAnchor));
    g_autoptr(GArray) foreign_ends = g_array_new(FALSE, FALSE, sizeof(ForeignEnd));
    TickClock clock = {.source = TICKS_MONOTONIC, .anchors = anchors};
    tick_clock_add(&clock, (TickAnchor){1, START_NS});
    ProcessState process = {.sink = sink, .clock = &clock, .foreign_ends = foreign_ends};
    Sink checker = {.spans = check_spans};
    pairing_init(&process.pairing, &checker);
    probe_table_init(&process.probes, registry, &options, 1, channel);
    bool had_records = read_rings(&process, &channel->channel);
    probe_table_clear(&process.probes);
    registry_free(registry);
    return had_records;
}
