/* What the wrappers of the allocator's functions share. */
#pragma once

#include "heap/allocator.h"
#include "heap/records.h"
#include "heap/sampled.h"
#include "heap/sampling.h"

/* These are a part of their wrapper, whose frame they take for the shim's outermost. */
#define BLOCK_INLINE static inline __attribute__((always_inline))

/* An allocator may serve one of its functions by another, which is then not a second block. */
BLOCK_INLINE bool block_is_chosen(size_t size)
{
    return sampling_chooses(size) && !allocator_owns(__builtin_return_address(0));
}

BLOCK_INLINE void *block_note(void *block, size_t size)
{
    if (block && records_send_gain(HEAP_RECORD_ALLOCATED, block, size, __builtin_dwarf_cfa()))
        sampled_add(block);
    return block;
}

/* Just before it is freed. */
BLOCK_INLINE void block_note_release(void *block)
{
    if (sampled_remove(block) && library_interval_bytes())
        records_send_release(HEAP_RECORD_FREED, block, 0, ring_now());
}

/* A call such as realloc frees the old block and allocates a new one, unless it fails. A size of 0
 * only frees. */
typedef struct {
    void *old;
    size_t size;
    bool is_sampled;
    bool was_sampled;
    uint64_t ticks;
} Resizing;

BLOCK_INLINE Resizing block_begin_resizing(void *old, size_t size)
{
    bool is_sampled = !sampling_passes_over(size) && block_is_chosen(size);
    bool was_sampled = sampled_may_include(old) && sampled_remove(old);
    return (Resizing){old, size, is_sampled, was_sampled, was_sampled ? ring_now() : 0};
}

BLOCK_INLINE void *block_end_resizing(const Resizing *resizing, void *block)
{
    if (resizing->was_sampled && !block && resizing->size)
        sampled_add(resizing->old);
    else if (resizing->was_sampled)
        records_send_release(HEAP_RECORD_FREED, resizing->old, 0, resizing->ticks);
    return resizing->is_sampled ? block_note(block, resizing->size) : block;
}
