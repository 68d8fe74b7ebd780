/* Anonymous mappings. Each is a system call already, so all are recorded, as ranges. */
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "heap/allocator.h"
#include "heap/records.h"

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's are reserved
/* An allocator that is setting itself up must not be called, as starting the shim may do. */
static bool is_recorded(const void *return_address)
{
    return !allocator_is_inner_call(return_address) && library_start() && library_interval_bytes();
}

static inline __attribute__((always_inline)) void *map(const void *return_address, void *address,
                                                       size_t size, int protection, int flags,
                                                       int fd, off_t offset)
{
    if (!allocator_find())
        return (void *)syscall(SYS_mmap, address, size, protection, flags, fd, offset);
    bool is_wanted = is_recorded(return_address);
    void *start = allocator.mmap(address, size, protection, flags, fd, offset);
    if (!is_wanted || start == MAP_FAILED)
        return start;
    /* What cannot be touched is only address space. */
    if (flags & MAP_ANONYMOUS && protection != PROT_NONE)
        records_send_gain(HEAP_RECORD_MAPPED, start, size, __builtin_dwarf_cfa());
    else if (flags & MAP_FIXED)
        records_send_release(HEAP_RECORD_UNMAPPED, start, size, ring_now());
    return start;
}

EXPORTED void *mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
    return map(__builtin_return_address(0), address, size, protection, flags, fd, offset);
}

EXPORTED __typeof__(mmap) mmap64 __attribute__((alias("mmap")));

EXPORTED int munmap(void *address, size_t size)
{
    if (!allocator_find())
        return (int)syscall(SYS_munmap, address, size);
    if (!is_recorded(__builtin_return_address(0)))
        return allocator.munmap(address, size);
    uint64_t ticks = ring_now();
    int result = allocator.munmap(address, size);
    if (result == 0)
        records_send_release(HEAP_RECORD_UNMAPPED, address, size, ticks);
    return result;
}

EXPORTED void *mremap(void *old, size_t old_size, size_t size, int flags, ...)
{
    va_list arguments;
    va_start(arguments, flags);
    void *wanted = flags & ~MREMAP_MAYMOVE ? va_arg(arguments, void *) : NULL;
    va_end(arguments);
    if (!allocator_find())
        return (void *)syscall(SYS_mremap, old, old_size, size, flags, wanted);
    bool is_wanted = is_recorded(__builtin_return_address(0));
    uint64_t ticks = ring_now();
    void *start = allocator.mremap(old, old_size, size, flags, wanted);
    if (is_wanted && start != MAP_FAILED) {
        records_send_release(HEAP_RECORD_UNMAPPED, old, old_size, ticks);
        records_send_gain(HEAP_RECORD_REMAPPED, start, size, __builtin_dwarf_cfa());
    }
    return start;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
