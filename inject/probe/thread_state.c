#include "probe/thread_state.h"

#include <sys/mman.h>

ThreadState *thread_state_create(RingWriter *writer)
{
    ThreadState *state = channel_allocate(sizeof *state);
    if (state)
        state->random = ring_now() ^ (uintptr_t)state;
    else
        ring_count_unplaced();
    writer->extension = state;
    return state;
}

void thread_state_free(void *state)
{
    munmap(state, sizeof(ThreadState));
}

uint32_t thread_state_sample(ThreadState *state, uint32_t probe, uint32_t period)
{
    SampleRun *run = &state->runs[probe % SAMPLE_RUNS];
    if (run->probe != probe || !run->calls_left) {
        /* A 64-bit linear congruential generator, of which only the high half is used. */
        state->random = state->random * UINT64_C(6364136223846793005) + 1;
        uint32_t chosen = 1 + ((state->random >> 32) * period >> 32);
        *run =
            (SampleRun){.probe = probe, .period = period, .calls_left = period, .chosen = chosen};
    }
    return run->calls_left-- == run->chosen ? run->period : 0;
}
