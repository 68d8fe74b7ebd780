/* The malloc family. A call that is not sampled counts down and jumps to the real function, so it
 * leaves no frame of the shim's on the stack. */
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>

#include "heap/allocator.h"
#include "heap/records.h"
#include "heap/sampled.h"
#include "heap/sampling.h"

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's are reserved
#define SLOW_PATH static __attribute__((noinline, cold))

/* An allocator may serve one of its functions by another, which is then not a second block. */
static bool is_chosen(size_t size, const void *return_address)
{
    return sampling_chooses(size) && !allocator_owns(return_address);
}

static void *note(void *block, size_t size)
{
    if (block && records_send_gain(HEAP_RECORD_ALLOCATED, block, size))
        sampled_add(block);
    return block;
}

static void *refuse(void)
{
    errno = ENOMEM;
    return NULL;
}

/* The slow path is a tail call, so its return address is the program's. */
#define WRAP(name, parameters, size, ...)                                                          \
    SLOW_PATH void *sample_##name parameters                                                       \
    {                                                                                              \
        if (!allocator_find())                                                                     \
            return refuse();                                                                       \
        if (!is_chosen(size, __builtin_return_address(0)))                                         \
            return allocator.name(__VA_ARGS__);                                                    \
        return note(allocator.name(__VA_ARGS__), size);                                            \
    }                                                                                              \
    EXPORTED void *name parameters                                                                 \
    {                                                                                              \
        return sampling_passes_over(size) ? allocator.name(__VA_ARGS__)                            \
                                          : sample_##name(__VA_ARGS__);                            \
    }

WRAP(malloc, (size_t size), size, size)
WRAP(calloc, (size_t count, size_t size), (count * size), count, size)
WRAP(memalign, (size_t alignment, size_t size), size, alignment, size)
WRAP(aligned_alloc, (size_t alignment, size_t size), size, alignment, size)
WRAP(valloc, (size_t size), size, size)
WRAP(pvalloc, (size_t size), size, size)

SLOW_PATH int sample_posix_memalign(void **block, size_t alignment, size_t size)
{
    if (!allocator_find())
        return ENOMEM;
    bool is_sampled = is_chosen(size, __builtin_return_address(0));
    int result = allocator.posix_memalign(block, alignment, size);
    if (is_sampled && result == 0)
        note(*block, size);
    return result;
}

EXPORTED int posix_memalign(void **block, size_t alignment, size_t size)
{
    return sampling_passes_over(size) ? allocator.posix_memalign(block, alignment, size)
                                      : sample_posix_memalign(block, alignment, size);
}

SLOW_PATH void free_sampled(void *block)
{
    if (sampled_remove(block) && library_interval_bytes())
        records_send_release(HEAP_RECORD_FREED, block, 0, ring_now());
    allocator.free(block);
}

EXPORTED void free(void *block)
{
    if (sampled_may_include(block))
        free_sampled(block);
    else
        allocator.free(block);
}

/* It frees the old block and allocates a new one, unless it fails. A size of 0 only frees. */
SLOW_PATH void *sample_realloc(void *old, size_t size)
{
    if (!allocator_find())
        return refuse();
    bool is_sampled = !sampling_passes_over(size) && is_chosen(size, __builtin_return_address(0));
    bool was_sampled = sampled_may_include(old) && sampled_remove(old);
    uint64_t ticks = was_sampled ? ring_now() : 0;
    void *block = allocator.realloc(old, size);
    if (was_sampled && !block && size)
        sampled_add(old);
    else if (was_sampled)
        records_send_release(HEAP_RECORD_FREED, old, 0, ticks);
    return is_sampled ? note(block, size) : block;
}

EXPORTED void *realloc(void *old, size_t size)
{
    return !sampled_may_include(old) && sampling_passes_over(size) ? allocator.realloc(old, size)
                                                                   : sample_realloc(old, size);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
