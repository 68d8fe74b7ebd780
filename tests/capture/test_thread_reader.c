/* Feeds the reader rings that are written here, in private memory. Ticks are nanoseconds. */
#include "capture/probes/thread_reader.h"

#include <sys/mman.h>

#include "unit.h"

#define TID 7
#define PROBES 4

typedef struct {
    Sink sink;
    GArray *spans;
    int64_t lost;
    ProbeChannel *channel;
    uint32_t block;
    int64_t origin_ns;
    TickClock clock;
    ProbeOptions options;
    Registry *registry;
    ProcessState process;
} Rig;

static void on_spans(Sink *sink, const SpanBatch *batch)
{
    g_array_append_vals(((Rig *)sink)->spans, batch->spans, batch->count);
}

static void on_loss(Sink *sink, const Loss *loss)
{
    g_assert_cmpint(loss->start_ns, <=, loss->end_ns);
    ((Rig *)sink)->lost += loss->count;
}

static void on_tally(Sink *sink G_GNUC_UNUSED, const Tally *tally)
{
    g_assert_cmpint(tally->count, >, 0);
}

static void on_probe(Sink *sink G_GNUC_UNUSED, const Probe *probe G_GNUC_UNUSED)
{
}

static void on_counter(Sink *sink G_GNUC_UNUSED, const CounterReading *reading G_GNUC_UNUSED)
{
}

static void on_warning(Sink *sink G_GNUC_UNUSED, const char *message G_GNUC_UNUSED)
{
}

static void put(Rig *rig, unsigned type, uint32_t probe, int64_t time_ns, unsigned extra_count,
                uint64_t first, uint64_t second)
{
    Block *block = &rig->channel->channel.blocks[rig->block - 1];
    if (block->used + 5 > BLOCK_WORDS) {
        block->next = ++rig->block;
        block++;
    }
    uint64_t ticks = rig->origin_ns + time_ns;
    uint64_t words[] = {record_word(RECORD_EPOCH, 1, 0, ticks), ticks >> RECORD_TICK_BITS,
                        record_word(type, extra_count, probe, ticks), first, second};
    memcpy(block->words + block->used, words, sizeof words);
    block->used += 3 + extra_count;
}

static void begin(Rig *rig, uint32_t probe, int64_t time_ns, uint32_t weight)
{
    put(rig, RECORD_BEGIN_WITH, probe, time_ns, 2, weight, 0);
}

static void end(Rig *rig, uint32_t probe, int64_t start_ns, int64_t time_ns)
{
    put(rig, RECORD_END, probe, time_ns, 2, rig->origin_ns + start_ns, TID);
}

static void rig_init(Rig *rig)
{
    *rig = (Rig){.sink = {.spans = on_spans,
                          .loss = on_loss,
                          .tally = on_tally,
                          .probe = on_probe,
                          .counter = on_counter,
                          .warning = on_warning},
                 .spans = g_array_new(FALSE, FALSE, sizeof(Span)),
                 .channel = mmap(NULL, sizeof(ProbeChannel), PROT_READ | PROT_WRITE,
                                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0),
                 .block = 1,
                 .options = {.budget = 0.02, .governs_manual = true}};
    rig->channel->channel.rings[0] = (Ring){.tid = TID, .first_block = 1};
    for (uint32_t probe = 1; probe <= PROBES; probe++)
        rig->channel->entries[probe] = (ProbeEntry){.kind = ENTRY_SPAN, .line = probe};
    tick_clock_init(&rig->clock, TICKS_MONOTONIC);
    rig->origin_ns = rig->clock.latest.time_ns;
    int64_t end_ns = rig->origin_ns + 1000000;
    tick_clock_add(&rig->clock, (TickAnchor){end_ns, end_ns});
    rig->registry = registry_new(&rig->sink, &rig->options, 10);
    rig->process = (ProcessState){.sink = &rig->sink,
                                  .clock = &rig->clock,
                                  .foreign_ends = g_array_new(FALSE, FALSE, sizeof(ForeignEnd))};
    pairing_init(&rig->process.pairing, &rig->sink);
    probe_table_init(&rig->process.probes, rig->registry, &rig->options, 1, rig->channel);
}

static void rig_read(Rig *rig)
{
    ThreadReader reader;
    thread_reader_init(&reader, &rig->channel->channel, 0, false, rig->origin_ns);
    reader.stack.thread_id = 1;
    RingPass pass = {TICKS_MONOTONIC, rig->origin_ns, rig->clock.latest.ticks, 64};
    thread_reader_read(&reader, &rig->process, &pass);
    thread_reader_finish(&reader, &rig->process, false, rig->clock.latest.time_ns);
    ring_reader_release(&reader.ring);
    pairing_finish(&rig->process.pairing, rig->clock.latest.time_ns);
}

static void rig_clear(Rig *rig)
{
    probe_table_clear(&rig->process.probes);
    g_array_unref(rig->process.foreign_ends);
    registry_free(rig->registry);
    tick_clock_clear(&rig->clock);
    munmap(rig->channel, sizeof(ProbeChannel));
    g_array_unref(rig->spans);
}

static void assert_span(const Rig *rig, guint position, int64_t duration_ns, int64_t self_ns,
                        unsigned flags)
{
    g_assert_cmpuint(position, <, rig->spans->len);
    const Span *span = &g_array_index(rig->spans, Span, position);
    g_assert_cmpint(span->duration_ns, ==, duration_ns);
    g_assert_cmpint(span->self_ns, ==, self_ns);
    g_assert_cmpuint(span->flags, ==, flags);
}

TEST(thread_reader, counts_a_child_once_whether_or_not_its_sampled_parent_was_recorded)
{
    /* Two calls of 100 ns, one of them recorded, each hold a child of 30 ns. */
    Rig rig;
    rig_init(&rig);
    begin(&rig, 1, 0, 1);
    begin(&rig, 2, 100, 2);
    begin(&rig, 3, 110, 1);
    end(&rig, 3, 110, 140);
    end(&rig, 2, 100, 200);
    begin(&rig, 3, 310, 1);
    end(&rig, 3, 310, 340);
    end(&rig, 1, 0, 1000);
    rig_read(&rig);
    assert_span(&rig, 1, 100, 70, 0);
    assert_span(&rig, 3, 1000, 800, SPAN_INNER_SAMPLED);
    rig_clear(&rig);
}

TEST(thread_reader, keeps_self_times_within_durations_in_a_sampled_recursion)
{
    Rig rig;
    rig_init(&rig);
    for (int depth = 0; depth < 10; depth++)
        begin(&rig, 1, 100 * depth, 16);
    for (int depth = 10; depth--;)
        end(&rig, 1, 100 * depth, 2000 - 100 * depth);
    rig_read(&rig);
    assert_span(&rig, 0, 200, 200, 0);
    assert_span(&rig, 1, 400, 0, SPAN_INNER_SAMPLED);
    assert_span(&rig, 2, 600, 200, SPAN_INNER_SAMPLED);
    rig_clear(&rig);
}

TEST(thread_reader, never_pairs_an_end_with_the_wrong_call_after_a_drop)
{
    /* The inner call of a recursion loses its end. */
    Rig rig;
    rig_init(&rig);
    begin(&rig, 1, 0, 1);
    begin(&rig, 1, 100, 1);
    put(&rig, RECORD_GAP, 0, 900, 2, 5, rig.origin_ns + 150);
    end(&rig, 1, 0, 1000);
    rig_read(&rig);
    assert_span(&rig, 0, 1000, 1000, SPAN_INNER_LOST);
    assert_span(&rig, 1, 50, 50, SPAN_INNER_LOST | SPAN_OPEN);
    g_assert_cmpint(rig.lost, ==, 5);
    rig_clear(&rig);
}

static void scribble(void *start, size_t size, int count)
{
    while (count--)
        ((uint8_t *)start)[g_test_rand_int_range(0, size)] =
            g_test_rand_int_range(0, 4) ? g_test_rand_int() : g_test_rand_int_range(0, 4);
}

TEST(thread_reader, gives_only_sound_spans_from_a_scribbled_ring)
{
    guint total = 0;
    for (int round = 0; round < 150; round++) {
        Rig rig;
        rig_init(&rig);
        for (int64_t time_ns = 0; time_ns < 100000; time_ns += 100) {
            begin(&rig, 1 + time_ns / 100 % PROBES, time_ns, 1);
            end(&rig, 1 + time_ns / 100 % PROBES, time_ns, time_ns + 50);
        }
        Channel *channel = &rig.channel->channel;
        scribble(channel->blocks, rig.block * sizeof(Block), round * 4);
        scribble(&channel->blocks[round % rig.block], 8, round % 3);
        scribble(channel->rings, sizeof(Ring), round % 5);
        scribble(rig.channel->entries, (PROBES + 1) * sizeof(ProbeEntry), round % 7);
        channel->rings[0].side_block = round % 8;
        rig_read(&rig);
        for (guint i = 0; i < rig.spans->len; i++) {
            const Span *span = &g_array_index(rig.spans, Span, i);
            g_assert_true(span->weight && span->probe_id && span->self_ns >= 0 &&
                          span->self_ns <= span->duration_ns);
            g_assert_cmpint(span->start_ns, >=, rig.origin_ns);
            g_assert_cmpint(span->start_ns + span->duration_ns, <=, rig.clock.latest.time_ns);
        }
        total += rig.spans->len;
        rig_clear(&rig);
    }
    g_assert_cmpuint(total, >, 1000);
}
