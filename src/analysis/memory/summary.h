/* Memory over a window: totals, the peak, a timeline, and the places that allocate. There is one
 * pool for the host, one for each GPU, and one for pinned memory. */
#pragma once

#include "store/holdings.h"

typedef enum {
    POOL_HOST,
    POOL_GPU,
    POOL_PINNED,
} MemoryPoolKind;

const char *memory_pool_kind_name(MemoryPoolKind kind); /* "host", "gpu", "pinned" */

typedef struct {
    MemoryAmount allocated;
    MemoryAmount in_use; /* as in a Holding */
    MemoryAmount failed;
    MemoryAmount evicted;
    int64_t at_peak_bytes; /* held at the moment of the pool's peak */
} MemoryTotals;

/* The stacks that end in the same few functions of the program's own. */
typedef struct {
    GPtrArray *functions; /* printable, innermost first */
    MemoryTotals totals;
    uint32_t
        stack_id; /* of its stacks, the one that held most at the peak, or else asked for most */
    /* If it keeps growing: by how much, over how long and in which process. Otherwise zeros. */
    int64_t growth_bytes;
    int64_t growth_ns;
    const Process *growing_process;
} MemoryPlace;

typedef struct {
    MemoryPoolKind kind;
    int32_t device;
    MemoryTotals totals;
    int64_t special_bytes; /* of those allocated: mapped in the host, and managed on a GPU */
    int64_t peak_ns;       /* the first moment of the peak */
    GArray *timeline;  /* int64_t: the most that was held in each of equal parts of the window */
    GPtrArray *places; /* MemoryPlace, by falling bytes at the peak, and then allocated */
} MemoryPool;

typedef struct {
    const Recording *recording; /* borrowed */
    int64_t from_ns;            /* the filter's window, within the recording */
    int64_t to_ns;
    int64_t heap_interval_bytes; /* 1 if host figures are exact; 0 if that is not known */
    GPtrArray *pools;            /* MemoryPool: the host, GPUs by number, then pinned memory */
} MemorySummary;

/* Sets *summary to NULL if the filter leaves no memory. Timelines have `part_count` parts. */
bool memory_summarise(const Filter *filter, guint part_count, MemorySummary **summary,
                      GError **error);
void memory_summary_free(MemorySummary *summary);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MemorySummary, memory_summary_free)
