/* For programs whose call paths and time shares are known beforehand.
 *
 * Work is measured in the thread's own CPU time, so shares hold on a busy machine and under
 * emulation. These are macros over raw system calls, so a function that only spins is a true leaf
 * and no inlined frame joins its path. */
#pragma once

#include <sys/syscall.h>
#include <time.h>

/* A function that keeps its name and its own frame at any optimisation level. */
#ifdef __clang__
#define PLANTED __attribute__((noinline))
#else
#define PLANTED __attribute__((noipa))
#endif

/* After a call, keeps it from becoming a jump. */
#define STAY() __asm__ volatile("" ::: "memory")

/* Makes the compiler keep an object that nothing reads. */
#define KEEP(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

#ifdef __x86_64__
#define SYSTEM_CALL(number, first, second, third)                                                  \
    do {                                                                                           \
        long result_ = (number);                                                                   \
        __asm__ volatile("syscall"                                                                 \
                         : "+a"(result_)                                                           \
                         : "D"((long)(first)), "S"((long)(second)), "d"((long)(third))             \
                         : "rcx", "r11", "memory");                                                \
    } while (0)
#else
#define SYSTEM_CALL(number, first, second, third)                                                  \
    __asm__ volatile("mov x8, %0; mov x0, %1; mov x1, %2; mov x2, %3; svc 0"                       \
                     :                                                                             \
                     : "r"((long)(number)), "r"((long)(first)), "r"((long)(second)),               \
                       "r"((long)(third))                                                          \
                     : "x0", "x1", "x2", "x8", "memory")
#endif

#define THREAD_TIME_NS()                                                                           \
    ({                                                                                             \
        struct timespec now_ = {0, 0};                                                             \
        SYSTEM_CALL(SYS_clock_gettime, CLOCK_THREAD_CPUTIME_ID, &now_, 0);                         \
        now_.tv_sec * 1000000000L + now_.tv_nsec;                                                  \
    })

/* Repeats the statement that follows until this thread has used that much more CPU time. */
#define FOR_CPU_MS(duration_ms)                                                                    \
    for (long end_ns_ = THREAD_TIME_NS() + (duration_ms)*1000000L; THREAD_TIME_NS() < end_ns_;)

#define SPIN(duration_ms)                                                                          \
    FOR_CPU_MS (duration_ms)                                                                       \
        for (int turn_ = 0; turn_ < 10000; turn_++)                                                \
    STAY()
