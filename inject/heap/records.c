#include "heap/records.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "heap/stack_mirror.h"
#include "wire/memory.h"

/* The lowest free block is always taken. A lost free would look like a leak, so the last quarter of
 * the pool is kept for frees. */
static bool is_pool_crowded(void)
{
    return shared_load(channel_map()->blocks_taken[CHANNEL_BLOCKS / 64 / 4 * 3 - 1]) == UINT64_MAX;
}

/* No two blocks have one address at one time. */
static uint64_t mark(const void *address, bool is_cut)
{
    if (!shared_load(channel_header->invitation.settings[HEAP_SETTING_MARKS]))
        return 0;
    uint64_t number = ring_now() ^ (uintptr_t)address << 20;
    syscall(SYS_gettid, is_cut ? HEAP_MARK_ALWAYS : HEAP_MARK, number);
    return number;
}

/* The address after the first instruction stands for a return address. */
static inline __attribute__((always_inline)) void read_registers(uint64_t *words)
{
#if defined(__x86_64__)
    __asm__ volatile("lea 1f(%%rip), %%rax; 1: mov %%rax, 0(%0); mov %%rsp, 8(%0);"
                     "mov %%rbp, 16(%0); mov %%rbx, 24(%0)"
                     :
                     : "D"(words + HEAP_WORD_PC)
                     : "rax", "memory");
#else
    __asm__ volatile("adr x9, 1f; 1: mov x10, sp; stp x9, x10, [%0]; stp x29, x19, [%0, 16]"
                     :
                     : "r"(words + HEAP_WORD_PC)
                     : "x9", "x10", "memory");
#endif
}

bool records_send_gain(unsigned type, const void *address, size_t size, const void *frames_end)
{
    int saved_errno = errno;
    RingWriter *writer = ring_enter();
    if (!writer)
        return false;
    bool is_sent = ring_open(writer);
    if (is_sent && is_pool_crowded()) {
        ring_count_unplaced();
        is_sent = false;
    }
    if (is_sent) {
        uint64_t words[HEAP_WORD_COUNT] = {(uintptr_t)address, size};
        read_registers(words);
        StackView stack =
            stack_mirror_view(writer, (uint64_t *)words[HEAP_WORD_STACK_POINTER], frames_end);
        words[HEAP_WORD_MARK] = mark(address, stack.is_cut);
        uint64_t ticks = ring_now();
        is_sent = stack_mirror_send(writer, &stack, ticks) &&
                  ring_write(writer, type, stack.count, ticks, words, HEAP_WORD_COUNT);
    }
    ring_leave(writer);
    errno = saved_errno;
    return is_sent;
}

void records_send_release(unsigned type, const void *address, size_t size, uint64_t ticks)
{
    int saved_errno = errno;
    RingWriter *writer = ring_enter();
    if (!writer)
        return;
    if (ring_open(writer))
        ring_write(writer, type, 0, ticks, (const uint64_t[]){(uintptr_t)address, size}, 2);
    ring_leave(writer);
    errno = saved_errno;
}
