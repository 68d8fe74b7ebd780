/* What to record of the scheduler. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    bool is_on;           /* off-CPU samples */
    bool has_timeline;    /* also each thread's states, and what interrupted it */
    bool takes_stacks;    /* of waits and faults */
    int64_t min_block_ns; /* a shorter wait gives no sample */
} SchedOptions;
