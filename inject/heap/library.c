#include "heap/library.h"

#include <stdlib.h>
#include <unistd.h>

#include "heap/allocator.h"
#include "heap/sampled.h"
#include "heap/sampling.h"
#include "heap/stack_mirror.h"

/* The child's frees of its parent's blocks are sent, and mean nothing to the recorder. */
static void inherit(Channel *child, const Channel *parent)
{
    (void)child, (void)parent;
    sampling_restart();
}

const ChannelKind channel_kind = {
    .name = HEAP_CHANNEL_NAME,
    .variable = HEAP_CHANNEL_VARIABLE,
    .size_bytes = sizeof(HeapChannel),
    .inherit = inherit,
    .free_extension = stack_mirror_free,
};

static bool is_claimed, has_started;

bool library_start(void)
{
    if (shared_acquire(has_started))
        return true;
    /* The loader allocates before the C library is ready, which then sets `environ`. */
    if (!environ || !allocator_find() || __atomic_exchange_n(&is_claimed, true, __ATOMIC_ACQ_REL))
        return false;
    channel_open();
    if (library_interval_bytes())
        channel_map();
    if (library_interval_bytes() == 1)
        sampled_include_all();
    shared_release(has_started, true);
    return true;
}

/* Only a call that reaches the shim's malloc moves the countdown. */
__attribute__((constructor)) static void check_that_calls_arrive(void)
{
    if (!library_start() || !library_interval_bytes())
        return;
    size_t before = sampling_countdown;
    sampling_countdown = SIZE_MAX;
    free(malloc(1));
    if (sampling_countdown == SIZE_MAX)
        shared_store(((HeapChannel *)channel_map())->is_bypassed, true);
    sampling_countdown = before;
}
