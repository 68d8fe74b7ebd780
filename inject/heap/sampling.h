/* Chooses allocations by a Poisson process over each thread's bytes. A block of N bytes is chosen
 * with the probability 1 - exp(-N / interval), whatever came before it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#pragma GCC visibility push(hidden)

/* Bytes until the next sample. It starts at 0, so a thread's first call takes the slow path. */
extern __thread size_t sampling_countdown __attribute__((tls_model("initial-exec")));

/* The fast path: true for a block that is certainly not chosen. */
static inline bool sampling_passes_over(size_t size)
{
    size_t left = sampling_countdown;
    if (__builtin_expect(size >= left, 0))
        return false;
    sampling_countdown = left - size;
    return true;
}

/* Decides on a block that the fast path did not pass over. */
bool sampling_chooses(size_t size);

/* In the child of a fork, which must not repeat its parent's choices. */
void sampling_restart(void);

#pragma GCC visibility pop
