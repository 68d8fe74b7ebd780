#include "model/memory.h"

const char *memory_kind_name(MemoryKind kind)
{
    static const char *const names[MEMORY_KIND_COUNT] = {"heap", "mapped", "device", "managed",
                                                         "pinned"};
    return (unsigned)kind < MEMORY_KIND_COUNT ? names[kind] : "unknown";
}

const char *memory_action_name(MemoryAction action)
{
    static const char *const names[MEMORY_ACTION_COUNT] = {
        "allocated", "freed", "exited", "evicted", "failed", "held", "summed", "grew", "shrank"};
    return (unsigned)action < MEMORY_ACTION_COUNT ? names[action] : "unknown";
}
