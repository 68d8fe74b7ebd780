/* The clocks that code inside a target may stamp its records with. The recorder chooses. */
#pragma once

#include <stdint.h>
#include <time.h>

typedef enum {
    TICKS_MONOTONIC = 0, /* CLOCK_MONOTONIC's nanoseconds */
    TICKS_COUNTER = 1,   /* the CPU's counter */
} TickSource;

/* Unordered: it may be read a few cycles before earlier instructions finish. */
static inline uint64_t ticks_counter(void)
{
#if defined(__x86_64__)
    return __builtin_ia32_rdtsc();
#elif defined(__aarch64__)
    uint64_t ticks;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
#else
#error "Sonde runs on x86-64 and arm64"
#endif
}

static inline uint64_t ticks_now(TickSource source)
{
    if (source == TICKS_COUNTER)
        return ticks_counter();
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}
