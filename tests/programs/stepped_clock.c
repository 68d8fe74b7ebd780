/* Preloaded, it sets the wall clock back by a day, DELAY_MS after it is first read. */
#define _GNU_SOURCE 1
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#ifndef DELAY_MS
#define DELAY_MS 500
#endif

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
int clock_gettime(clockid_t clock, struct timespec *time)
{
    static _Atomic long first_ms;
    int result = (int)syscall(SYS_clock_gettime, clock, time);
    if (clock == CLOCK_REALTIME) {
        long now_ms = time->tv_sec * 1000 + time->tv_nsec / 1000000;
        first_ms = first_ms ? first_ms : now_ms;
        time->tv_sec -= now_ms - first_ms > DELAY_MS ? 86400 : 0;
    }
    return result;
}
