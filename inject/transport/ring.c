#include "transport/ring.h"

#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* An epoch, a gap and the longest record. */
#define ROOM_WORDS (2 + 3 + 1 + RECORD_MAX_EXTRA)

__thread RingWriter ring_writers[RING_NESTING] __attribute__((tls_model("initial-exec")));

/* Made early, so that it is among the first keys, which glibc sets without allocating. */
static pthread_key_t thread_end_key;

/* Sets the lowest clear bit, and gives its number from 1; 0 if all are set. */
static uint32_t take_bit(uint64_t *bitmap, uint32_t bit_count)
{
    for (uint32_t i = 0; i < bit_count / 64; i++) {
        uint64_t taken = shared_load(bitmap[i]);
        while (~taken) {
            uint64_t bit = ~taken & (taken + 1);
            taken = __atomic_fetch_or(&bitmap[i], bit, __ATOMIC_ACQUIRE);
            if (!(taken & bit))
                return i * 64 + __builtin_ctzll(bit) + 1;
        }
    }
    return 0;
}

static Block *take_block(uint32_t *link)
{
    Channel *channel = channel_map();
    uint32_t number = take_bit(channel->blocks_taken, CHANNEL_BLOCKS);
    if (!number)
        return NULL;
    Block *block = &channel->blocks[number - 1];
    block->used = 0;
    block->next = 0;
    shared_release(*link, number);
    return block;
}

static void forget(RingWriter *writer)
{
    void *extension = writer->extension;
    *writer = (RingWriter){.entered_at = writer->entered_at};
    if (extension)
        channel_kind.free_extension(extension);
}

static void close_rings(void *unused)
{
    (void)unused;
    for (RingWriter *writer = ring_writers; writer < ring_writers + RING_NESTING; writer++) {
        ring_try_enter(writer);
        if (writer->ring)
            shared_release(writer->ring->state, RING_CLOSED);
        forget(writer);
        ring_leave(writer);
    }
}

bool ring_set_up(void)
{
    return pthread_key_create(&thread_end_key, close_rings) == 0;
}

void ring_forget_thread(void)
{
    /* A writer that a forking signal handler interrupted still needs its pointers. */
    for (RingWriter *writer = ring_writers; writer < ring_writers + RING_NESTING; writer++) {
        if (!writer->entered_at)
            forget(writer);
    }
}

bool ring_is_on_signal_stack(void)
{
    stack_t stack;
    return sigaltstack(NULL, &stack) == 0 && (stack.ss_flags & SS_ONSTACK);
}

void ring_count_unplaced(void)
{
    __atomic_add_fetch(&channel_header->dropped, 1, __ATOMIC_RELAXED);
}

static void drop(RingWriter *writer)
{
    if (!writer->has_gap)
        shared_store(writer->ring->drop_ticks, ring_now());
    writer->has_gap = true;
    writer->ready_epoch = 0;
    writer->memo[1] = 0;
    shared_release(writer->ring->dropped, ++writer->dropped);
}

RingWriter *ring_enter_nested(uintptr_t stack_address)
{
    for (RingWriter *writer = ring_writers; writer < ring_writers + RING_NESTING; writer++) {
        /* A handler runs far below what it interrupts. If we are not below, the handler has left by
         * siglongjmp(), and the record that it interrupted will never be finished. */
        uintptr_t entered_at = shared_load(writer->entered_at);
        if (entered_at && (stack_address + 512 < entered_at || ring_is_on_signal_stack()))
            continue;
        shared_store(writer->entered_at, stack_address);
        __atomic_signal_fence(__ATOMIC_SEQ_CST);
        if (entered_at && writer->ring)
            drop(writer);
        return writer;
    }
    ring_count_unplaced();
    return NULL;
}

static bool take_ring(RingWriter *writer)
{
    Channel *channel = channel_map();
    uint32_t number = channel ? take_bit(channel->rings_taken, CHANNEL_RINGS) : 0;
    if (!number)
        return false;
    Ring *ring = &channel->rings[number - 1];
    writer->tid = syscall(SYS_gettid);
    ring->tid = writer->tid;
    prctl(PR_GET_NAME, ring->thread_name);
    ring->opened_ns = ticks_now(TICKS_MONOTONIC);
    ring->first_block = ring->side_block = 0;
    ring->dropped = 0;
    shared_release(ring->state, RING_OPEN);
    pthread_setspecific(thread_end_key, writer);
    /* Last, so that a handler that jumps out of all this leaves no half-open ring in use. */
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    writer->ring = ring;
    return true;
}

bool ring_open_anew(RingWriter *writer)
{
    uint32_t owner = channel_owner();
    if (!owner)
        return false;
    if (!writer->ring && !take_ring(writer)) {
        ring_count_unplaced();
        return false;
    }
    writer->ready_epoch = writer->epoch = 0;
    writer->not_owner = ~owner;
    return true;
}

bool ring_make_room(RingWriter *writer)
{
    if (writer->block && writer->used <= BLOCK_WORDS - ROOM_WORDS)
        return true;
    writer->ready_epoch = writer->epoch = 0;
    Block *block = take_block(writer->block ? &writer->block->next : &writer->ring->first_block);
    if (!block) {
        drop(writer);
        return false;
    }
    writer->block = block;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    writer->used = 0;
    return true;
}

bool ring_write(RingWriter *writer, unsigned type, uint32_t subject, uint64_t ticks,
                const uint64_t *extra, uint32_t extra_count)
{
    if (!ring_make_room(writer))
        return false;
    if (writer->epoch != ring_epoch(ticks)) {
        uint64_t high_bits = ticks >> RECORD_TICK_BITS;
        ring_append(writer, RECORD_EPOCH, 0, ticks, &high_bits, 1);
        writer->epoch = ring_epoch(ticks);
    }
    if (writer->has_gap) {
        uint64_t gap[] = {writer->dropped, shared_load(writer->ring->drop_ticks)};
        ring_append(writer, RECORD_GAP, 0, ticks, gap, 2);
        writer->has_gap = false;
    }
    ring_append(writer, type, subject, ticks, extra, extra_count);
    bool is_counter = shared_load(channel_header->invitation.tick_source) == TICKS_COUNTER;
    writer->ready_epoch = is_counter ? writer->epoch : 0;
    return true;
}

void *ring_take_side_block(RingWriter *writer)
{
    return take_block(&writer->ring->side_block);
}
