/* Measures what a sample costs from inside its victim. It spins 30 frames deep, reading the clock,
 * and prints the median gap that a 999 Hz timer tears into that, in nanoseconds. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define GAP_COUNT 4096
#define LEAST_GAP_NS 700
#define PERIOD_NS (1000000000 / 999)
#define PERIOD_TOLERANCE_NS 900 /* a 1000 Hz tick is 1,001 ns off */

static int64_t starts_ns[GAP_COUNT], lengths_ns[GAP_COUNT];
static int gap_count;

static int64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

__attribute__((noinline)) static void watch(void)
{
    int64_t last_ns = now_ns();
    for (int64_t end_ns = last_ns + 500000000; last_ns < end_ns && gap_count < GAP_COUNT;) {
        int64_t next_ns = now_ns();
        if (next_ns - last_ns > LEAST_GAP_NS) {
            starts_ns[gap_count] = last_ns;
            lengths_ns[gap_count++] = next_ns - last_ns;
        }
        last_ns = next_ns;
    }
}

/* 24 distinct functions, with three of libc's below them and three frames above. */
#define LEVEL(name, callee)                                                                        \
    __attribute__((noinline)) static void name(void)                                               \
    {                                                                                              \
        volatile char locals[96];                                                                  \
        locals[0] = 0;                                                                             \
        callee();                                                                                  \
        locals[1] = locals[0];                                                                     \
    }
#define LEVELS(name, callee) LEVEL(name##1, callee) LEVEL(name##2, name##1) LEVEL(name, name##2)
LEVELS(a, watch)
LEVELS(b, a)
LEVELS(c, b)
LEVELS(d, c)
LEVELS(e, d)
LEVELS(f, e)
LEVELS(g, f)
LEVELS(h, g)

static int compare(const void *left, const void *right)
{
    return (*(const int64_t *)left > *(const int64_t *)right) -
           (*(const int64_t *)left < *(const int64_t *)right);
}

int main(void)
{
    h();
    /* The timer's gaps are those that recur one period later. */
    static int64_t periodic_ns[GAP_COUNT];
    int count = 0;
    for (int i = 0; i < gap_count; i++) {
        for (int j = i + 1; j < gap_count && starts_ns[j] - starts_ns[i] < 2 * PERIOD_NS; j++) {
            if (llabs(starts_ns[j] - starts_ns[i] - PERIOD_NS) < PERIOD_TOLERANCE_NS) {
                periodic_ns[count++] = lengths_ns[i];
                break;
            }
        }
    }
    qsort(periodic_ns, count, sizeof *periodic_ns, compare);
    printf("%lld\n", (long long)periodic_ns[count / 2]);
    return count < 20;
}
