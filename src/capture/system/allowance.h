/* Spaces out costly looks at processes, so that all of them together take a fixed small share of a
 * core, however large or many the processes are. Private to this folder. */
#pragma once

#include "base/clock.h"

#include <stdbool.h>

#define ALLOWANCE_ONE_PART_IN 20000
#define ALLOWANCE_PER_ROUND_NS (20 * NS_PER_MS) /* for first looks, which are all due at once */

/* One round's. */
typedef struct {
    int64_t now_ns;
    int64_t process_count;
    int64_t spent_ns;
    int64_t began_ns;
} Allowance;

static inline Allowance allowance_new(int64_t now_ns, int64_t process_count)
{
    return (Allowance){.now_ns = now_ns, .process_count = process_count};
}

/* True if a look that is due at that time may be taken now. */
static inline bool allowance_begin(Allowance *allowance, int64_t due_ns)
{
    if (allowance->now_ns < due_ns || allowance->spent_ns >= ALLOWANCE_PER_ROUND_NS)
        return false;
    allowance->began_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    return true;
}

/* When the next is due. */
static inline int64_t allowance_end(Allowance *allowance)
{
    int64_t cost_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - allowance->began_ns;
    allowance->spent_ns += cost_ns;
    return allowance->now_ns + cost_ns * ALLOWANCE_ONE_PART_IN * allowance->process_count;
}
