#include "capture/probes/thread_reader.h"

#include "base/clock.h"

#define TALLY_INTERVAL_NS (250 * NS_PER_MS)

void thread_reader_init(ThreadReader *reader, Channel *channel, uint32_t index, bool is_old,
                        int64_t start_ns)
{
    *reader = (ThreadReader){.ring = ring_reader_over(channel, index),
                             .stack = {.tid = shared_load(channel->rings[index].tid)},
                             .window = {.start_ns = start_ns},
                             .tallied_ns = start_ns};
    if (is_old) {
        reader->dropped = shared_load(channel->rings[index].dropped);
        tallies_skip(&reader->tallies, ring_reader_side_block(&reader->ring));
    }
}

static void report_tallies(ThreadReader *reader, ProcessState *process, int64_t time_ns)
{
    tallies_report(&reader->tallies, ring_reader_side_block(&reader->ring), &process->probes,
                   (Tally){.time_ns = time_ns, .thread_id = reader->stack.thread_id},
                   process->sink);
    reader->tallied_ns = time_ns;
}

/* `dropped` is the ring's total so far. */
static void report_drops(ThreadReader *reader, ProcessState *process, uint64_t dropped,
                         uint64_t start_ticks, int64_t end_ns)
{
    int64_t start_ns = tick_clock_convert(process->clock, start_ticks);
    Loss loss = {"probes", MIN(start_ns, end_ns), end_ns, (uint32_t)(dropped - reader->dropped)};
    if (dropped <= reader->dropped)
        return;
    reader->dropped = dropped;
    process->sink->loss(process->sink, &loss);
    pairing_lose(&process->pairing, &reader->stack, loss.start_ns, loss.end_ns);
}

static void report_damage(ThreadReader *reader, ProcessState *process)
{
    if (!reader->is_damaged)
        process->sink->warning(process->sink,
                               "a target overwrote the memory that holds its probes' records, so "
                               "some spans are missing or wrong. Look for a stray write in it.");
    reader->is_damaged = true;
    pairing_lose(&process->pairing, &reader->stack,
                 tick_clock_convert(process->clock, reader->last_ticks),
                 process->clock->latest.time_ns);
}

static inline void begin(ThreadReader *reader, ProcessState *process, const RingRecord *record,
                         ProbeSlot *slot, int64_t time_ns)
{
    reader->last_begin_ticks = record->ticks;
    uint64_t details = ring_record_extra(record, 0);
    uint32_t flags = details >> 32, weight = MAX((uint32_t)details, 1);
    probe_table_count(&process->probes, record->subject, slot, weight);
    OpenSpan stray;
    OpenSpan *span = flags & BEGIN_ASYNC ? &stray : pairing_push(&process->pairing, &reader->stack);
    span->key.start_ticks = record->ticks;
    span->key.probe_id = slot->id;
    span->key.tid = reader->stack.tid;
    span->start_ns = time_ns;
    span->inner_ns = 0;
    span->argument = (int64_t)ring_record_extra(record, 1);
    span->weight = weight;
    span->flags = (flags & BEGIN_HAS_ARGUMENT ? SPAN_HAS_ARGUMENT : 0) |
                  (flags & BEGIN_ASYNC ? SPAN_ASYNC : 0);
    if (G_UNLIKELY(flags & BEGIN_ASYNC))
        pairing_begin_async(&process->pairing, &reader->stack, span);
}

static inline void end(ThreadReader *reader, ProcessState *process, const RingRecord *record,
                       const ProbeSlot *slot, int64_t time_ns)
{
    SpanKey key = {reader->last_begin_ticks, slot->id, reader->stack.tid};
    if (record->type != RECORD_END_LEAF) {
        key.start_ticks = ring_record_extra(record, 0);
        key.tid = ring_record_extra(record, 1);
    }
    if (G_UNLIKELY(record->type == RECORD_ABANDON)) {
        /* The jump was noticed only now; all that is known is that it came after the last record.
         */
        pairing_end_any(&process->pairing, &reader->stack, key,
                        tick_clock_convert(process->clock, reader->last_ticks), SPAN_OPEN);
    } else if (G_LIKELY(key.tid == reader->stack.tid)) {
        pairing_end(&process->pairing, &reader->stack, key, time_ns, 0);
    } else {
        ForeignEnd foreign = {key, time_ns, SPAN_CROSS_THREAD};
        g_array_append_val(process->foreign_ends, foreign);
    }
}

static void read_other(ThreadReader *reader, ProcessState *process, RingRecord record)
{
    int64_t time_ns = tick_clock_convert(process->clock, record.ticks);
    uint64_t value = ring_record_extra(&record, 0);
    if (record.type == RECORD_GAP) {
        report_drops(reader, process, value, ring_record_extra(&record, 1), time_ns);
    } else if (record.type == RECORD_TALLY) {
        if (tallies_add(&reader->tallies, record.subject, (int64_t)value))
            report_tallies(reader, process, time_ns);
    } else if (record.type == RECORD_COUNTER) {
        const ProbeSlot *slot = probe_table_slot(&process->probes, record.subject);
        CounterReading reading = {time_ns, reader->stack.thread_id, slot->id, (int64_t)value};
        if (slot->id && slot->kind == PROBE_COUNTER)
            process->sink->counter(process->sink, &reading);
    } else {
        report_damage(reader, process);
    }
}

/* A record's first word without its time. */
static inline uint32_t tag_of(uint64_t word)
{
    return word & record_word(15, RECORD_MAX_EXTRA, RECORD_SUBJECTS - 1, 0);
}

/* A storm is mostly one plain span with nothing inside, over and over, which needs no stack. This
 * takes such a run that follows a record of the same probe, as far as it stays in that record's
 * stretch of the clock, which lies within the pass. Whatever it leaves takes the general way. */
static __attribute__((noinline)) void read_leaves(ThreadReader *reader, ProcessState *process,
                                                  uint32_t number, ProbeSlot *slot)
{
    Span *spans = pairing_next_in_batch(&process->pairing, reader->stack.thread_id);
    const uint64_t *words = reader->ring.next_word;
    const size_t limit = MIN((size_t)(reader->ring.end_word - words) / 2,
                             PAIRING_BATCH_SPANS - process->pairing.batch_count);
    const TickClock clock = *process->clock;
    const uint64_t offset = reader->ring.epoch_ticks - clock.from.ticks;
    const Span model = {.probe_id = slot->id, .weight = 1, .depth = reader->stack.depth};
    uint64_t covered_ns = 0, last_elapsed = reader->last_ticks - clock.from.ticks;
    size_t count = 0;
    for (; count < limit; count++, words += 2) {
        __builtin_prefetch(words + 128);
        uint64_t first = ring_word(words), second = ring_word(words + 1);
        uint64_t start = offset + record_low_ticks(first), end = offset + record_low_ticks(second);
        if (tag_of(first) != record_word(RECORD_BEGIN, 0, number, 0) ||
            tag_of(second) != record_word(RECORD_END_LEAF, 0, number, 0) || start > end ||
            end >= clock.length_ticks)
            break;
        int64_t start_ns = tick_clock_scale(&clock, start);
        int64_t duration_ns = tick_clock_scale(&clock, end) - start_ns;
        spans[count] = model;
        spans[count].start_ns = clock.from.time_ns + start_ns;
        spans[count].duration_ns = spans[count].self_ns = duration_ns;
        covered_ns += duration_ns;
        last_elapsed = end;
    }
    if (!count)
        return;
    probe_table_count(&process->probes, number, slot, count);
    process->pairing.batch_count += count;
    pairing_cover(&reader->stack, covered_ns, false);
    reader->ring.next_word = words;
    reader->last_ticks = clock.from.ticks + last_elapsed;
}

static inline bool begins_next(const RingReader *ring, uint32_t number)
{
    return ring->next_word != ring->end_word &&
           tag_of(ring_word(ring->next_word)) == record_word(RECORD_BEGIN, 0, number, 0);
}

bool thread_reader_read(ThreadReader *reader, ProcessState *process, RingPass *pass)
{
    uint64_t ticks_before = reader->last_ticks;
    for (RingRecord record; ring_reader_next(&reader->ring, pass, &record);) {
        if (G_UNLIKELY(record.type < RECORD_BEGIN || record.type > RECORD_ABANDON)) {
            read_other(reader, process, record);
            reader->last_ticks = MAX(reader->last_ticks, record.ticks);
            continue;
        }
        ProbeSlot *slot = probe_table_slot(&process->probes, record.subject);
        if (G_UNLIKELY(!slot->id || slot->kind != PROBE_SPAN))
            continue;
        int64_t time_ns = tick_clock_convert(process->clock, record.ticks);
        if (record.type <= RECORD_BEGIN_WITH)
            begin(reader, process, &record, slot, time_ns);
        else
            end(reader, process, &record, slot, time_ns);
        if (record.type != RECORD_ABANDON)
            reader->last_ticks = record.ticks;
        if (record.type == RECORD_END_LEAF && begins_next(&reader->ring, record.subject))
            read_leaves(reader, process, record.subject, slot);
    }
    int64_t now_ns = process->clock->latest.time_ns;
    probe_table_govern(&process->probes, &reader->window, now_ns);
    if (now_ns - reader->tallied_ns >= TALLY_INTERVAL_NS)
        report_tallies(reader, process, now_ns);
    return reader->last_ticks != ticks_before;
}

void thread_reader_finish(ThreadReader *reader, ProcessState *process, bool has_ended,
                          int64_t end_ns)
{
    int64_t now_ns = process->clock->latest.time_ns;
    const Ring *ring = ring_reader_ring(&reader->ring);
    uint64_t dropped = shared_acquire(ring->dropped);
    report_drops(reader, process, dropped, shared_load(ring->drop_ticks), now_ns);
    report_tallies(reader, process, now_ns);
    if (has_ended)
        pairing_scatter(&process->pairing, &reader->stack,
                        tick_clock_convert(process->clock, reader->last_ticks), 0);
    pairing_close_stack(&process->pairing, &reader->stack, end_ns);
    tallies_clear(&reader->tallies);
    governor_window_clear(&reader->window);
}
