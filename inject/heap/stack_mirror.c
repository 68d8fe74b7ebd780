#include "heap/stack_mirror.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "wire/heap_channel.h"

#define SMALLEST_PAGE_BYTES 4096
#define MAX_STACK_BYTES (64 << 20)
#define MIRROR_BYTES (HEAP_MIRROR_WORDS * sizeof(uint64_t))
#define FOREIGN_STACK_BYTES (32 << 10) /* of a coroutine's or a signal's, whose top is unknown */
#define COMPARED_WORDS 16

typedef struct {
    uint64_t words[HEAP_MIRROR_WORDS];
    uintptr_t top;
    uintptr_t readable_from;          /* all from here to `top` is the thread's own stack */
    uint64_t copy[HEAP_MIRROR_WORDS]; /* of a stack that is not known to be that one */
} Mirror;

static uintptr_t main_descriptor;

__attribute__((constructor)) static void note_main_thread(void)
{
    shared_store(main_descriptor, (uintptr_t)pthread_self());
}

/* The kernel reads the set of signals before it finds the operation invalid. */
static bool is_readable(uintptr_t address)
{
    return syscall(SYS_rt_sigprocmask, -1, address, NULL, sizeof(uint64_t)) < 0 && errno == EINVAL;
}

/* libc puts a thread's descriptor just above its stack, and the kernel puts AT_RANDOM's bytes above
 * the main thread's. 0 if the address lies on neither. */
static uintptr_t find_top(uintptr_t address)
{
    uintptr_t top = (uintptr_t)pthread_self();
    if (top == shared_load(main_descriptor) || top - address > MAX_STACK_BYTES)
        top = getauxval(AT_RANDOM);
    return top - address > MAX_STACK_BYTES ? 0 : top;
}

static size_t count_readable_bytes(Mirror *mirror, uintptr_t start)
{
    if (mirror->top - start > MAX_STACK_BYTES) {
        uintptr_t top = find_top(start);
        if (top)
            mirror->readable_from = mirror->top = top;
    }
    bool has_top = mirror->top - start <= MAX_STACK_BYTES;
    size_t wanted = has_top ? mirror->top - start : FOREIGN_STACK_BYTES;
    wanted = wanted < MIRROR_BYTES ? wanted : MIRROR_BYTES;
    for (uintptr_t next = (start | (SMALLEST_PAGE_BYTES - 1)) + 1;; next += SMALLEST_PAGE_BYTES) {
        if (has_top && next >= mirror->readable_from) {
            mirror->readable_from = start < mirror->readable_from ? start : mirror->readable_from;
            return wanted;
        }
        if (next - start >= wanted)
            return wanted;
        if (!is_readable(next))
            return next - start;
    }
}

/* What lies above a foreign stack may be unmapped at any moment, which only the kernel's copy
 * survives. A seccomp filter may kill for that call. Negative if there is no copy. */
static long copy_foreign(Mirror *mirror, const uint64_t *stack, size_t size_bytes)
{
    if (prctl(PR_GET_SECCOMP) != 0)
        return -1;
    struct iovec to = {mirror->copy, size_bytes}, from = {(void *)stack, size_bytes};
    return syscall(SYS_process_vm_readv, syscall(SYS_gettid), &to, 1L, &from, 1L, 0L);
}

StackView stack_mirror_view(RingWriter *writer, const uint64_t *stack, const void *frames_end)
{
    if (!writer->extension)
        writer->extension = channel_allocate(sizeof(Mirror));
    Mirror *mirror = writer->extension;
    if (!mirror)
        return (StackView){stack, stack, 0, true};
    uintptr_t start = (uintptr_t)stack;
    size_t size_bytes = count_readable_bytes(mirror, start);
    if (start >= mirror->readable_from && start < mirror->top)
        return (StackView){stack, stack, size_bytes / sizeof *stack, false};
    long copied_bytes = copy_foreign(mirror, stack, size_bytes);
    if (copied_bytes >= 0)
        return (StackView){stack, mirror->copy, (size_t)copied_bytes / sizeof *stack, false};
    uintptr_t page_end = (((uintptr_t)frames_end - 1) | (SMALLEST_PAGE_BYTES - 1)) + 1;
    return (StackView){stack, stack, (page_end - start) / sizeof *stack, true};
}

/* Other threads may write to this stack meanwhile, so what is sent is read from the mirror. */
static bool send_changes(RingWriter *writer, const uint64_t *stack, size_t first, size_t count,
                         uint64_t ticks)
{
    uint64_t *words = ((Mirror *)writer->extension)->words;
    for (size_t i = 0; i < count;) {
        if (stack[i] == words[first + i]) {
            i++;
            while (count - i >= COMPARED_WORDS &&
                   !memcmp(stack + i, words + first + i, COMPARED_WORDS * sizeof *stack))
                i += COMPARED_WORDS;
            continue;
        }
        size_t length = count - i < RECORD_MAX_EXTRA ? count - i : RECORD_MAX_EXTRA;
        while (length > 1 && stack[i + length - 1] == words[first + i + length - 1])
            length--;
        if (!ring_make_room(writer))
            return false;
        memcpy(words + first + i, stack + i, length * sizeof *stack);
        ring_write(writer, HEAP_RECORD_STACK, first + i, ticks, words + first + i, length);
        i += length;
    }
    return true;
}

bool stack_mirror_send(RingWriter *writer, const StackView *view, uint64_t ticks)
{
    size_t first = (uintptr_t)view->start / sizeof *view->start % HEAP_MIRROR_WORDS;
    size_t unwrapped = HEAP_MIRROR_WORDS - first;
    unwrapped = unwrapped < view->count ? unwrapped : view->count;
    return !view->count ||
           (send_changes(writer, view->words, first, unwrapped, ticks) &&
            send_changes(writer, view->words + unwrapped, 0, view->count - unwrapped, ticks));
}

void stack_mirror_free(void *mirror)
{
    munmap(mirror, sizeof(Mirror));
}
