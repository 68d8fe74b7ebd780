/* One model for the memory of the host and of GPUs. Whoever allocates a block owns it: a change to
 * the block, such as its release, names the allocating thread and stack. So a reader needs no
 * addresses, and only sums. The values of the enumerations are stored in recordings. */
#pragma once

#include "model/sample.h"

/* Set where some process's heap was not followed, or not to its end. */
#define HEAP_INCOMPLETE_PROPERTY "heap_incomplete"

typedef enum {
    MEMORY_HEAP = 0,    /* from malloc and its kin */
    MEMORY_MAPPED = 1,  /* from an anonymous mmap outside the allocator */
    MEMORY_DEVICE = 2,  /* on a GPU */
    MEMORY_MANAGED = 3, /* moves between a GPU and the host, and counts for the GPU */
    MEMORY_PINNED = 4,  /* locked in the host for a GPU; it may be heap or mapped memory as well */
    MEMORY_KIND_COUNT,
} MemoryKind;

typedef enum {
    MEMORY_ALLOCATED = 0,
    MEMORY_FREED = 1,
    MEMORY_EXITED = 2,  /* it was still held when its process exited */
    MEMORY_EVICTED = 3, /* the recorder had no room to follow it further, and takes it as freed */
    MEMORY_FAILED = 4,  /* it was asked for, and refused */
    /* No change: all that its owner holds, said again for a recording that starts in the middle. */
    MEMORY_HELD = 5,
    /* A history has sums and levels in place of those. The first is a step's allocations, and no
     * change; the others are the difference between two reports of what is held. */
    MEMORY_SUMMED = 6,
    MEMORY_GREW = 7,
    MEMORY_SHRANK = 8,
    MEMORY_ACTION_COUNT,
} MemoryAction;

#define MEMORY_NO_DEVICE (-1) /* in the host, or on a GPU that is not known */

/* Both are estimates where allocations were sampled. */
typedef struct {
    int64_t count;
    int64_t bytes;
} MemoryAmount;

/* Those of one process come in time order, and those of equal time happened together. */
typedef struct {
    int64_t time_ns;
    MemoryAction action;
    MemoryKind kind;
    int32_t device;
    uint32_t thread_id;
    MemoryAmount amount;
    Stack stack;
} MemoryChange;

const char *memory_kind_name(MemoryKind kind);       /* "heap", "mapped", ... */
const char *memory_action_name(MemoryAction action); /* "allocated", "freed", ... */

static inline bool memory_kind_is_host(MemoryKind kind)
{
    return kind == MEMORY_HEAP || kind == MEMORY_MAPPED;
}

static inline bool memory_kind_is_gpu(MemoryKind kind)
{
    return kind == MEMORY_DEVICE || kind == MEMORY_MANAGED;
}

/* What an action does to the amount held: 1, -1 or 0. */
static inline int memory_action_sign(MemoryAction action)
{
    if (action == MEMORY_FREED || action == MEMORY_EXITED || action == MEMORY_EVICTED ||
        action == MEMORY_SHRANK)
        return -1;
    return action == MEMORY_ALLOCATED || action == MEMORY_GREW;
}

static inline void memory_amount_add(MemoryAmount *sum, MemoryAmount amount, int sign)
{
    sum->count += sign * amount.count;
    sum->bytes += sign * amount.bytes;
}

static inline bool profile_type_is_memory(ProfileType type)
{
    return type >= PROFILE_MEM_ALLOC && type <= PROFILE_HBM_INUSE;
}
