/* Like costs.c, for probes that the kernel takes. With an argument, it sets the kernel's own entry
 * and return probes on itself, which only count: the least that a tool built on those can cost. */
#define _GNU_SOURCE 1
#include <linux/futex.h>
#include <linux/perf_event.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define CALLS 1000

/* The linker's name for the address of the file's first byte. */
extern const char file_start[] __asm__("__executable_start");

/* It saves a register first, as most functions do. */
__attribute__((noinline)) static void traced(void)
{
#ifdef __x86_64__
    __asm__ volatile("" ::: "rbx");
#else
    __asm__ volatile("" ::: "x19");
#endif
}

/* It returns at once, since the word is not the expected one. */
static void wait_for_nothing(void)
{
    static int word;
    syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 1, NULL);
}

static void probe_self(int type, int is_return)
{
    struct perf_event_attr attributes = {.size = sizeof attributes,
                                         .type = type,
                                         .config = is_return,
                                         .uprobe_path = (uintptr_t) "/proc/self/exe",
                                         .probe_offset = (uintptr_t)traced - (uintptr_t)file_start};
    if (syscall(SYS_perf_event_open, &attributes, getpid(), -1, -1, 0) < 0)
        exit(1);
}

static double cpu_time_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1e9 + now.tv_nsec;
}

int main(int argc, char **argv)
{
    for (int is_return = 0; argc > 1 && is_return < 2; is_return++)
        probe_self((int)strtol(argv[1], NULL, 10), is_return); /* the uprobe PMU's type */
    for (char name[32]; scanf("%31s", name) == 1; fflush(stdout)) {
        void (*volatile run)(void) = strcmp(name, "wait") == 0 ? wait_for_nothing : traced;
        double start_ns = cpu_time_ns();
        for (int i = 0; i < CALLS; i++)
            run();
        printf("%f\n", (cpu_time_ns() - start_ns) / CALLS);
    }
    return 0;
}
