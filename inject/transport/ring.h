/* Writes the calling thread's ring. It is async-signal-safe, keeps errno and never waits: a record
 * that has no room is dropped and counted. The channel is written and never believed, so whatever
 * the program does to it, we stay inside it.
 *
 *     RingWriter *writer = ring_enter();
 *     if (!writer) return;
 *     if (ring_open(writer)) ring_write(writer, type, subject, ring_now(), words, count);
 *     ring_leave(writer);
 *
 * A hot path tries ring_try_enter() and ring_is_ready() first, which make no call. */
#pragma once

#include "transport/channel.h"

#pragma GCC visibility push(hidden)

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)

typedef struct {
    uintptr_t entered_at; /* the stack address of the call that is using it, or 0 */
    uint64_t ready_epoch; /* `epoch` while a record needs no preparation, else 0 */
    Block *block;
    uint32_t used;
    uint32_t not_owner; /* the complement of the recorder's mark, so that 0 matches none */
    uint64_t memo[2];   /* the library's note on its last record; cleared by a drop */
    uint32_t tid;
    bool has_gap;
    uint64_t epoch; /* ring_epoch() of the last RECORD_EPOCH in this block, or 0 */
    uint64_t dropped;
    Ring *ring;
    void *extension; /* the library's own state for the thread */
} RingWriter;

/* A signal handler that interrupts a writer uses the next, which has a ring of its own. */
#define RING_NESTING 2
extern __thread RingWriter ring_writers[RING_NESTING] __attribute__((tls_model("initial-exec")));

/* The caller's stack pointer at the call of the current function. */
#define ring_stack_address() ((uintptr_t)__builtin_dwarf_cfa())

static inline __attribute__((always_inline)) bool ring_try_enter(RingWriter *writer)
{
    if (unlikely(shared_load(writer->entered_at)))
        return false;
    shared_store(writer->entered_at, ring_stack_address());
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    return true;
}

RingWriter *ring_enter_nested(uintptr_t stack_address);

/* NULL, with the record counted as dropped, in handlers nested too deep. */
static inline __attribute__((always_inline)) RingWriter *ring_enter(void)
{
    return ring_try_enter(ring_writers) ? ring_writers : ring_enter_nested(ring_stack_address());
}

static inline void ring_leave(RingWriter *writer)
{
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    shared_store(writer->entered_at, 0);
}

static inline uint64_t ring_epoch(uint64_t ticks)
{
    return (ticks >> RECORD_TICK_BITS) + 1;
}

/* True while the recorder that the ring was opened for is still there. */
static inline bool ring_is_open(const RingWriter *writer)
{
    return writer->not_owner == ~shared_load(channel_header->invitation.owner);
}

/* True if ring_append() can take `word_count` words stamped with this reading of ticks_counter().
 * The recorder may have gone: only ring_is_open() and ring_open() notice that. */
static inline bool ring_is_ready(const RingWriter *writer, uint64_t ticks, uint32_t word_count)
{
    return likely(writer->ready_epoch == ring_epoch(ticks)) &&
           likely(writer->used <= BLOCK_WORDS - word_count);
}

static inline void ring_append(RingWriter *writer, unsigned type, uint32_t subject, uint64_t ticks,
                               const uint64_t *extra, uint32_t extra_count)
{
    Block *block = writer->block;
    uint32_t used = writer->used;
    block->words[used] = record_word(type, extra_count, subject, ticks);
    for (uint32_t i = 0; i < extra_count; i++)
        block->words[used + 1 + i] = extra[i];
    writer->used = used + 1 + extra_count;
    shared_release(block->used, used + 1 + extra_count);
}

static inline uint64_t ring_now(void)
{
    return ticks_now(shared_load(channel_header->invitation.tick_source));
}

bool ring_open_anew(RingWriter *writer);

/* False if there is no recorder, or no ring to be had. */
static inline bool ring_open(RingWriter *writer)
{
    return likely(writer->ring && ring_is_open(writer)) || ring_open_anew(writer);
}

/* Makes room for any one record. False if there is none; the record then counts as dropped. */
bool ring_make_room(RingWriter *writer);

/* The general way to write to an open ring. False if the record was dropped. */
bool ring_write(RingWriter *writer, unsigned type, uint32_t subject, uint64_t ticks,
                const uint64_t *extra, uint32_t extra_count);

/* Counts a record that was dropped before it came to a ring. */
void ring_count_unplaced(void);

/* A block for the library's own use, which starts with eight zero bytes; it is Ring.side_block, and
 * goes with the ring. NULL if none is free. */
void *ring_take_side_block(RingWriter *writer);

/* True in a handler on an alternate stack, whose addresses say nothing of the thread's own. */
bool ring_is_on_signal_stack(void);

/* For channel.c. */
bool ring_set_up(void);
void ring_forget_thread(void);

#pragma GCC visibility pop
