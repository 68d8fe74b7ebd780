/* The allocator that the program would have used without the shim. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

#define EXPORTED __attribute__((visibility("default")))

#pragma GCC visibility push(hidden)

typedef struct {
    void *(*malloc)(size_t size);
    void (*free)(void *block);
    void *(*calloc)(size_t count, size_t size);
    void *(*realloc)(void *block, size_t size);
    void *(*memalign)(size_t alignment, size_t size);
    void *(*aligned_alloc)(size_t alignment, size_t size);
    int (*posix_memalign)(void **block, size_t alignment, size_t size);
    void *(*valloc)(size_t size);
    void *(*pvalloc)(size_t size);
    void *(*mmap)(void *address, size_t size, int protection, int flags, int fd, off_t offset);
    int (*munmap)(void *address, size_t size);
    void *(*mremap)(void *address, size_t old_size, size_t size, int flags, ...);
} Allocator;

/* Only `free` may be called before allocator_find() has succeeded. */
extern Allocator allocator;

/* False for the calls that looking it up makes itself, which can do without memory. */
bool allocator_find(void);

/* The definition that follows the shim's, or NULL. */
void *allocator_find_next(const char *name);

/* Whether code belongs to an allocator other than the C library's, such as jemalloc. */
bool allocator_owns(const void *code);

/* Whether a call from there is made for a block that is counted already, or by the shim. */
bool allocator_is_inner_call(const void *return_address);

#pragma GCC visibility pop
