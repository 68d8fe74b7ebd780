#include "heap/sampling.h"

#include "heap/library.h"

#define LN_2 0.6931471805599453

__thread size_t sampling_countdown __attribute__((tls_model("initial-exec")));

static __thread uint64_t random_state __attribute__((tls_model("initial-exec")));

/* SplitMix64. */
static uint64_t next_random(void)
{
    uint64_t bits = random_state += UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

/* -ln(bits / 2^64), without libm. For m in [0.5, 1], ln m = 2 atanh((m - 1) / (m + 1)). */
static double negative_logarithm(uint64_t bits)
{
    int halvings = __builtin_clzll(bits | 1);
    double mantissa = (double)((bits | 1) << halvings) * 0x1p-64;
    double ratio = (1 - mantissa) / (1 + mantissa), power = ratio, sum = 0;
    for (int exponent = 1; exponent <= 17; exponent += 2) {
        sum += power / exponent;
        power *= ratio * ratio;
    }
    return halvings * LN_2 + 2 * sum;
}

static size_t draw_countdown(uint32_t interval_bytes)
{
    return (size_t)(negative_logarithm(next_random()) * interval_bytes) + 1;
}

bool sampling_chooses(size_t size)
{
    if (!library_start())
        return false;
    uint32_t interval_bytes = library_interval_bytes();
    if (interval_bytes <= 1) {
        sampling_countdown = interval_bytes ? 0 : SIZE_MAX;
        return interval_bytes;
    }
    if (!sampling_countdown) {
        random_state = ticks_now(TICKS_MONOTONIC) ^ (uintptr_t)&random_state << 16;
        sampling_countdown = draw_countdown(interval_bytes);
        if (sampling_passes_over(size))
            return false;
    }
    sampling_countdown = draw_countdown(interval_bytes);
    return true;
}

void sampling_restart(void)
{
    sampling_countdown = 0;
}
