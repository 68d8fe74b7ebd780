#include "heap/allocator.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stdint.h>

#include "heap/sampling.h"
#include "wire/channel.h"

typedef struct {
    uintptr_t start;
    uintptr_t size;
} CodeRange;

static void free_at_first(void *block)
{
    if (allocator_find())
        allocator.free(block);
}

Allocator allocator = {.free = free_at_first};

static CodeRange allocator_code, shim_code;
static bool is_found;
static __thread bool is_finding __attribute__((tls_model("initial-exec")));

static bool holds(CodeRange range, const void *code)
{
    return (uintptr_t)code - range.start < range.size;
}

static int widen_to_segment(struct dl_phdr_info *file, size_t size, void *data)
{
    (void)size;
    CodeRange *range = data;
    for (int i = 0; i < file->dlpi_phnum; i++) {
        CodeRange segment = {file->dlpi_addr + file->dlpi_phdr[i].p_vaddr,
                             file->dlpi_phdr[i].p_memsz};
        if (file->dlpi_phdr[i].p_type == PT_LOAD && holds(segment, (void *)range->start)) {
            *range = segment;
            return 1;
        }
    }
    return 0;
}

static CodeRange segment_of(const void *code)
{
    CodeRange range = {(uintptr_t)code, 0};
    dl_iterate_phdr(widen_to_segment, &range);
    return range;
}

#define FIND(name) allocator.name = dlsym(RTLD_NEXT, #name)

bool allocator_find(void)
{
    if (shared_acquire(is_found))
        return true;
    if (is_finding)
        return false;
    int saved_errno = errno;
    is_finding = true;
    FIND(malloc), FIND(calloc), FIND(realloc), FIND(memalign), FIND(aligned_alloc);
    FIND(posix_memalign), FIND(valloc), FIND(pvalloc), FIND(mmap), FIND(munmap), FIND(mremap);
    FIND(free);
    shim_code = segment_of(allocator_find);
    /* The C library calls malloc for the program too, as in strdup(). */
    CodeRange code = segment_of(allocator.malloc);
    if (!holds(code, dlsym(RTLD_NEXT, "strdup")) || !holds(code, dlsym(RTLD_NEXT, "getenv")))
        allocator_code = code;
    is_finding = false;
    shared_release(is_found, true);
    errno = saved_errno;
    return true;
}

void *allocator_find_next(const char *name)
{
    /* A search that fails allocates its message, which is not the program's. */
    size_t countdown = sampling_countdown;
    sampling_countdown = SIZE_MAX;
    void *next = dlsym(RTLD_NEXT, name);
    if (!next)
        dlerror();
    sampling_countdown = countdown;
    return next;
}

bool allocator_owns(const void *code)
{
    return holds(allocator_code, code);
}

bool allocator_is_inner_call(const void *return_address)
{
    return holds(allocator_code, return_address) || holds(shim_code, return_address);
}
