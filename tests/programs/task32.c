/* Spins as a 32-bit task. It uses no library, so it builds with no 32-bit packages. */

#define CALL_EXIT 1
#define THREAD_CPU_CLOCK 3

#ifdef __arm__
#define CALL_CLOCK_GETTIME 263
static void system_call(long number, long first, void *second)
{
    __asm__ volatile("mov r7, %0; mov r0, %1; mov r1, %2; svc 0"
                     :
                     : "r"(number), "r"(first), "r"(second)
                     : "r0", "r1", "r7", "memory");
}
#else
#define CALL_CLOCK_GETTIME 265
static void system_call(long number, long first, void *second)
{
    __asm__ volatile("int $0x80" : "+a"(number) : "b"(first), "c"(second) : "memory");
}
#endif

void _start(void)
{
    struct {
        long seconds, nanoseconds;
    } used = {0, 0};
    while (used.seconds == 0 && used.nanoseconds < 200000000) {
        for (int turn = 0; turn < 10000; turn++)
            __asm__ volatile("");
        system_call(CALL_CLOCK_GETTIME, THREAD_CPU_CLOCK, &used);
    }
    system_call(CALL_EXIT, 0, 0);
}
