/* Allocates known amounts from known functions. The argument names a scenario; heap_support.py has
 * what each plants. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#define PLANTED __attribute__((noinline, used))
#define KB (1 << 10)
#define MB (1 << 20)
#define UNIT (64 * KB) /* a whole number of pages everywhere */

/* The compiler can then neither drop the call nor make a tail call of it. */
static inline __attribute__((always_inline)) void *use(void *block)
{
    __asm__ volatile("" : "+r"(block) : : "memory");
    return block;
}

static inline __attribute__((always_inline)) char *map(size_t size, int protection)
{
    return use(mmap(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

/* Each of these allocates ten blocks and keeps three. */
#define FORM(name, allocation)                                                                     \
    PLANTED static void name(void)                                                                 \
    {                                                                                              \
        for (int i = 0; i < 10; i++) {                                                             \
            void *block = NULL;                                                                    \
            block = use(allocation);                                                               \
            if (i >= 3)                                                                            \
                free(block);                                                                       \
        }                                                                                          \
    }

FORM(by_malloc, malloc(1000))
FORM(by_large_malloc, malloc(40 * MB))
FORM(by_calloc, calloc(7, 300))
FORM(by_memalign, memalign(256, 3000))
FORM(by_aligned_alloc, aligned_alloc(64, 4032))
FORM(by_posix_memalign, posix_memalign(&block, 4096, 5000) ? NULL : block)
FORM(by_valloc, valloc(6000))
FORM(by_strdup, strdup(use("sixteen bytes...") + 1))
FORM(by_reallocarray, reallocarray(use(NULL), 70, 100))

PLANTED static void by_realloc(void)
{
    void *block = NULL;
    for (size_t size = 100; size <= 1000000; size *= 10)
        block = use(realloc(use(block), size));
    use(realloc(block, (size_t)use((void *)(SIZE_MAX / 4)))); /* fails, and the block stays */
}

PLANTED static void by_mmap(void)
{
    char *holed = map(10 * UNIT, PROT_READ | PROT_WRITE);
    munmap(holed + 2 * UNIT, 3 * UNIT);
    munmap(holed + 9 * UNIT, UNIT);
    munmap(map(5 * UNIT, PROT_READ | PROT_WRITE), 5 * UNIT);
    map(100 * UNIT, PROT_NONE);
    use(mremap(map(UNIT, PROT_READ | PROT_WRITE), UNIT, 4 * UNIT, MREMAP_MAYMOVE));
}

static void forms(void)
{
    by_malloc(), by_large_malloc(), by_calloc(), by_memalign(), by_aligned_alloc();
    by_posix_memalign(), by_valloc(), by_strdup(), by_reallocarray(), by_realloc(), by_mmap();
}

#define THREADS 4
#define HANDED_BLOCKS 2000
static void *handed[8];

PLANTED static void *hand_over(void *unused)
{
    for (int i = 0; i < HANDED_BLOCKS; i++)
        free(__atomic_exchange_n(&handed[i % 8], use(malloc(200)), __ATOMIC_ACQ_REL));
    return unused;
}

/* Blocks are freed by other threads, and their addresses used again at once. Eight are left. */
static void threads(void)
{
    pthread_t ids[THREADS];
    for (int i = 0; i < THREADS; i++)
        pthread_create(&ids[i], NULL, hand_over, NULL);
    for (int i = 0; i < THREADS; i++)
        pthread_join(ids[i], NULL);
}

#define REPEAT(name, count, size, keeps)                                                           \
    PLANTED static void name(void)                                                                 \
    {                                                                                              \
        for (int i = 0; i < (count); i++) {                                                        \
            void *block = use(malloc(size));                                                       \
            if (!(keeps))                                                                          \
                free(block);                                                                       \
        }                                                                                          \
    }

REPEAT(churn_small, 10000000, 100, 0)
REPEAT(churn_middling, 3000, 300 * KB, 0)
REPEAT(keep_many, 20000, 20 * KB, 1)
REPEAT(churn_in_child, 10, 1111, 0)
REPEAT(keep_in_child, 10, 2222, 1)
REPEAT(keep_in_handler, 1, 77, 1)
REPEAT(keep_on_coroutine, 1, 3333, 1)
REPEAT(churn_on_coroutine, 20000, 50, 0)
REPEAT(keep_deep, 1, 4444, 1)
REPEAT(keep_at_start, 1, 5555, 1)
REPEAT(leak_steadily, 1, 100 * KB, 1)
REPEAT(set_up_once, 1, 30 * MB, 1)
REPEAT(come_and_go, 1, 3 * MB, 0)

static void sampled(void)
{
    churn_small(), churn_middling(), keep_many();
}

PLANTED static void spike(void)
{
    free(use(malloc(100 * MB)));
}

static double now_s(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* By the clock, so that the leak is steady on a busy machine too. */
static void growth(void)
{
    set_up_once();
    double start_s = now_s();
    for (int step = 1; step <= 100; step++) {
        while (now_s() < start_s + step * 0.01)
            usleep(1000);
        leak_steadily(), come_and_go();
        if (step == 50)
            spike();
    }
}

__attribute__((constructor)) static void at_start(void)
{
    keep_at_start();
}

// NOLINTNEXTLINE(misc-no-recursion)
PLANTED static void descend(int depth)
{
    char frame[500];
    use(frame);
    depth ? descend(depth - 1) : keep_deep();
    use(frame);
}

/* Its frame reaches over several pages. */
static void handle_signal(int number)
{
    char frame[10 * KB];
    use(frame);
    keep_in_handler();
    use(&number);
}

/* The coroutine's stack ends at an unmapped page, and the handler runs on a stack of its own. */
static void odd_stacks(void)
{
    ucontext_t main_context, coroutine;
    char *stack = map(2 * UNIT, PROT_READ | PROT_WRITE);
    munmap(stack + UNIT, UNIT);
    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = UNIT};
    coroutine.uc_link = &main_context;
    makecontext(&coroutine, keep_on_coroutine, 0);
    swapcontext(&main_context, &coroutine);

    sigaltstack(&coroutine.uc_stack, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handle_signal, .sa_flags = SA_ONSTACK},
              NULL);
    raise(SIGUSR1);
    descend(300);
    dlclose(dlopen("libm.so.6", RTLD_NOW));
}

static void *flicker(void *pages)
{
    for (;;) {
        mprotect(pages, UNIT, PROT_NONE);
        mprotect(pages, UNIT, PROT_READ);
    }
    return NULL;
}

/* What lies above the coroutine's stack comes and goes. */
static void fickle_neighbour(void)
{
    ucontext_t main_context, coroutine;
    char *stack = map(2 * UNIT, PROT_READ | PROT_WRITE);
    pthread_t thread;
    pthread_create(&thread, NULL, flicker, stack + UNIT);
    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = UNIT};
    coroutine.uc_link = &main_context;
    makecontext(&coroutine, churn_on_coroutine, 0);
    swapcontext(&main_context, &coroutine);
}

/* The filter kills for process_vm_readv, as a sandbox may. */
static void sandbox(void)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof steps / sizeof *steps, steps};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) < 0)
        exit(1);
}

static void forks(void)
{
    void *inherited = use(malloc(9999));
    for (int i = 0; i < 3; i++) {
        if (fork() == 0) {
            free(inherited);
            churn_in_child(), keep_in_child();
            _exit(0);
        }
    }
    while (wait(NULL) > 0) {
    }
}

static volatile sig_atomic_t handled;

PLANTED static void map_in_handler(int number)
{
    munmap(map(UNIT, PROT_READ), UNIT);
    handled += number > 0;
}

/* mmap is safe in a handler, which here often interrupts the shim itself. */
static void interruptions(void)
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = map_in_handler}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
    for (int i = 0; i < 50000; i++)
        free(use(malloc(64)));
    signal(SIGALRM, SIG_IGN);
    printf("%d\n", handled);
}

static void await_word(void)
{
    puts("ready");
    fflush(stdout);
    getchar();
}

static void later(void)
{
    void *old = use(malloc(123456));
    await_word();
    free(old);
    forms(), threads();
}

/* Allocates as fast as it can, once for each byte of input. */
static void storm(void)
{
    for (await_word(); !feof(stdin); await_word()) {
        for (int i = 0; i < 500000; i++)
            free(use(malloc(100)));
    }
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } scenarios[] = {
        {"forms", forms},
        {"threads", threads},
        {"sampled", sampled},
        {"growth", growth},
        {"odd-stacks", odd_stacks},
        {"sandbox", sandbox},
        {"forks", forks},
        {"later", later},
        {"storm", storm},
        {"interruptions", interruptions},
        {"fickle-neighbour", fickle_neighbour},
    };
    for (int i = 1; i < argc; i++) {
        for (size_t j = 0; j < sizeof scenarios / sizeof *scenarios; j++) {
            if (strcmp(argv[i], scenarios[j].name) == 0)
                scenarios[j].run();
        }
    }
    return 0;
}
