/* The malloc family. A call that is not sampled counts down and jumps to the real function, so it
 * leaves no frame of the shim's on the stack. */
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>

#include "heap/blocks.h"

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's are reserved
#define SLOW_PATH static __attribute__((noinline, cold))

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
        if (!block_is_chosen(size))                                                                \
            return allocator.name(__VA_ARGS__);                                                    \
        return block_note(allocator.name(__VA_ARGS__), size);                                      \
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
    bool is_sampled = block_is_chosen(size);
    int result = allocator.posix_memalign(block, alignment, size);
    if (is_sampled && result == 0)
        block_note(*block, size);
    return result;
}

EXPORTED int posix_memalign(void **block, size_t alignment, size_t size)
{
    return sampling_passes_over(size) ? allocator.posix_memalign(block, alignment, size)
                                      : sample_posix_memalign(block, alignment, size);
}

SLOW_PATH void free_sampled(void *block)
{
    block_note_release(block);
    allocator.free(block);
}

EXPORTED void free(void *block)
{
    if (sampled_may_include(block))
        free_sampled(block);
    else
        allocator.free(block);
}

SLOW_PATH void *sample_realloc(void *old, size_t size)
{
    if (!allocator_find())
        return refuse();
    Resizing resizing = block_begin_resizing(old, size);
    return block_end_resizing(&resizing, allocator.realloc(old, size));
}

EXPORTED void *realloc(void *old, size_t size)
{
    return !sampled_may_include(old) && sampling_passes_over(size) ? allocator.realloc(old, size)
                                                                   : sample_realloc(old, size);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
