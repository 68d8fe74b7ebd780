/* Who allocated and held how much memory in a filter's window, summed by owner. It is what every
 * analysis and export of memory starts from. */
#pragma once

#include "store/filter.h"
#include "store/pair_table.h"

typedef struct {
    const Thread *thread;
    uint32_t stack_id; /* equal stacks have one id here */
    MemoryKind kind;
    int32_t device;
    MemoryAmount at_start;  /* held as the window begins */
    MemoryAmount allocated; /* these five within the window */
    MemoryAmount grown;
    MemoryAmount failed;
    MemoryAmount evicted;
    MemoryAmount at_exit;
    MemoryAmount at_end;
    /* `at_end`, and where the filter sets no end also `at_exit`. On a GPU, that is only if no
     * parent or running process goes on using one. */
    MemoryAmount in_use;
} Holding;

typedef struct {
    const Filter *filter; /* borrowed */
    GArray *holdings;     /* Holding; one may be all zeros */
    unsigned kinds;       /* a bit for each that the recording has, whatever the filter's threads */
    /* Private. */
    uint32_t *stack_ids; /* the first id of each stack's content */
    PairTable positions;
} Holdings;

Holdings *holdings_load(const Filter *filter, GError **error);
void holdings_free(Holdings *holdings);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Holdings, holdings_free)

static inline Holding *holdings_at(const Holdings *holdings, guint position)
{
    return &g_array_index(holdings->holdings, Holding, position);
}

/* A holding grew or shrank within the window. */
typedef struct {
    int64_t time_ns;
    guint position;
    MemoryAction action;
    int64_t change_bytes;
} HoldingStep;

typedef void (*HoldingStepVisitor)(void *data, const HoldingStep *step);

/* Steps of one process come in time order. */
bool holdings_replay(Holdings *holdings, HoldingStepVisitor visit, void *data, GError **error);
