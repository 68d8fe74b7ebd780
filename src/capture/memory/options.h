/* What is asked of --heap and --gpu. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/clock.h"
#include "capture/governor.h"

#define HEAP_DEFAULT_INTERVAL_BYTES (512 << 10)
#define HEAP_MAX_INTERVAL_BYTES (1 << 30)

typedef enum {
    HEAP_AUTO, /* uprobes for a running process, and for a command that has its own malloc */
    HEAP_PRELOAD,
    HEAP_UPROBES,
} HeapMethod;

typedef struct {
    uint32_t heap_interval_bytes; /* the mean between samples; 1 for every block, 0 for no --heap */
    HeapMethod heap_method;
    const char *command; /* the name or path of a launched one, or NULL */
    bool records_gpu;
    double budget; /* the share of a process's time that its uprobes may take */

    /* If not 0, changes are summed by owner, and given to the sink this often. */
    int64_t report_interval_ns;
    /* If not 0, the sink hears this often of all that is held, so that it may forget the past. */
    int64_t restate_interval_ns;
    /* Past this many live blocks the oldest is evicted. The heap and GPUs each have this many. */
    uint32_t allocated_addresses_lru_len;

    /* Uprobes' events are put in order by holding each until this many wait, or for this long. */
    uint32_t sort_length;
    int64_t sort_interval_ns;
    /* How many of them may be on their way there. Further ones are dropped and counted. */
    uint32_t queue_size;
} MemoryOptions;

/* With both features off. */
static inline MemoryOptions memory_options_default(void)
{
    return (MemoryOptions){.budget = GOVERNOR_DEFAULT_BUDGET,
                           .allocated_addresses_lru_len = 4 << 20,
                           .sort_length = 16384,
                           .sort_interval_ns = 100 * NS_PER_MS,
                           .queue_size = 1 << 18};
}
