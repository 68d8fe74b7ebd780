/* Functions with planted call counts and durations, for --trace. The argument names a scenario. */
#define _GNU_SOURCE 1
#include <dlfcn.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#define KEPT __attribute__((noinline, used))

static volatile int sink;
static jmp_buf escape;
static ucontext_t caller_context, coroutine_context;

KEPT void t_tiny(void)
{
    sink++;
}
void t_tiny_alias(void) __attribute__((alias("t_tiny")));

KEPT void t_nap(long milliseconds)
{
    nanosleep(&(struct timespec){0, milliseconds * 1000000}, NULL);
    sink++;
}

KEPT void t_outer(void)
{
    t_nap(2);
    t_nap(2);
    sink++;
}

KEPT void hidden_nap(long milliseconds)
{
    nanosleep(&(struct timespec){0, milliseconds * 1000000}, NULL);
    sink++;
}

KEPT void t_tail_to_hidden(void)
{
    hidden_nap(3);
}

KEPT void t_tail_to_traced(void)
{
    t_nap(3);
}

KEPT void t_tail_to_library(void)
{
    usleep(3000);
}

KEPT void t_recurse(int depth)
{
    if (depth > 1)
        t_recurse(depth - 1);
    sink++;
}

/* Its loop starts at its first instruction. */
KEPT void t_loop(volatile int *count)
{
    while (--*count > 0) {
    }
}

KEPT __attribute__((cold)) void complain(void)
{
    sink++;
}

KEPT int t_split(int value)
{
    if (value % 2) {
        complain();
        return sink * 3;
    }
    return sink;
}

static __attribute__((used)) void *choose(void)
{
    return t_tiny;
}
void t_chosen(void) __attribute__((ifunc("choose")));

KEPT void t_jump_out(void)
{
    longjmp(escape, 1);
}

KEPT void t_catch_jump(void)
{
    if (!setjmp(escape))
        t_jump_out();
    sink++;
}

KEPT void t_yield(void)
{
    swapcontext(&coroutine_context, &caller_context);
    sink++;
}

KEPT void t_resume(void)
{
    swapcontext(&caller_context, &coroutine_context);
    sink++;
}

KEPT void *t_thread_exit(void *unused)
{
    pthread_exit(unused);
}

KEPT void *t_cancelled(void *barrier)
{
    pthread_barrier_wait(barrier);
    for (;;)
        pause();
}

KEPT void t_crash(void)
{
    raise(SIGKILL);
    sink++;
}

static void *call_tiny(void *count)
{
    for (long i = 0; i < (long)count; i++)
        t_tiny();
    return NULL;
}

static void counts(void)
{
    void (*volatile through_pointer)(void) = t_tail_to_library;
    pthread_t thread;
    pthread_create(&thread, NULL, call_tiny, (void *)30);
    pthread_join(thread, NULL);
    for (int i = 0; i < 4; i++) {
        t_outer();
        t_tail_to_hidden();
        t_tail_to_traced();
        t_tail_to_library();
        through_pointer();
        t_recurse(5 + (sink < 0));
        t_loop(&(int){7});
        sink = t_split(i) & 1;
    }
}

static void coroutine(void)
{
    for (;;)
        t_yield();
}

static void escapes(void)
{
    static char stack[1 << 16];
    getcontext(&coroutine_context);
    coroutine_context.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    makecontext(&coroutine_context, coroutine, 0);
    for (int i = 0; i < 5; i++) {
        t_catch_jump();
        t_resume();
    }
    pthread_t thread;
    pthread_create(&thread, NULL, t_thread_exit, NULL);
    pthread_join(thread, NULL);
    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, NULL, 2);
    pthread_create(&thread, NULL, t_cancelled, &barrier);
    pthread_barrier_wait(&barrier);
    pthread_cancel(thread);
    pthread_join(thread, NULL);
    if (vfork() == 0) /* NOLINT(clang-analyzer-security.insecureAPI.vfork): it is under test */
        _exit(0);
    wait(NULL);
}

/* True once a breakpoint has replaced the function's first bytes. */
static int is_probed(void (*function)(void))
{
    const volatile unsigned char *code = (const void *)function;
#ifdef __x86_64__
    return code[0] == 0xcc || (code[0] == 0xf3 && code[4] == 0xcc);
#else
    return code[3] == 0xd4;
#endif
}

static void call_once_probed(void (*function)(void))
{
    for (function(); !is_probed(function); function())
        usleep(1000);
    for (int i = 0; i < 10; i++)
        function();
}

static void start_ticking_child(void)
{
    if (fork() != 0)
        return;
    for (prctl(PR_SET_PDEATHSIG, SIGKILL);; usleep(10000))
        t_tiny();
}

static void load_and_call(void)
{
    void (*function)(void) = dlsym(dlopen("libm.so.6", RTLD_NOW), "fegetround");
    for (int i = 0; i < 7; i++)
        function();
}

/* Each call is made at once after a fork, an exec or a dlopen. */
static void at_once(void)
{
    for (int i = 0; i < 3; i++) {
        if (fork() == 0) {
            call_tiny((void *)5);
            load_and_call();
            _exit(0);
        }
        wait(NULL);
    }
}

static void *load_and_wait(void *unused)
{
    call_once_probed(dlsym(dlopen("libm.so.6", RTLD_NOW), "fegetround"));
    return unused;
}

static void load_in_thread(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, load_and_wait, NULL);
    pthread_join(thread, NULL);
}

static void storm(void)
{
    while (is_probed(t_tiny))
        call_tiny((void *)1000);
    t_nap(1);
}

static void busy(void)
{
    for (clock_t end = clock() + CLOCKS_PER_SEC / 4; clock() < end;) {
        t_recurse(20 + (sink < 0));
        t_tiny();
    }
}

static void confined(void)
{
    prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT);
    call_tiny((void *)10);
    syscall(SYS_exit, 0);
}

/* For each line of input: says whether it is probed, after ten calls. A "c" starts a child. */
static void on_demand(void)
{
    for (int order; (order = getchar()) != EOF;) {
        if (order == 'c') {
            start_ticking_child();
            continue;
        }
        int was_probed = is_probed(t_tiny);
        call_tiny((void *)(long)(10 * was_probed));
        printf("%d\n", was_probed);
        fflush(stdout);
    }
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } scenarios[] = {{"counts", counts},      {"escapes", escapes},
                     {"at-once", at_once},    {"thread-load", load_in_thread},
                     {"storm", storm},        {"busy", busy},
                     {"crash", t_crash},      {"confined", confined},
                     {"on-demand", on_demand}};
    for (size_t i = 0; i < sizeof scenarios / sizeof *scenarios; i++) {
        if (argc > 1 && strcmp(argv[1], scenarios[i].name) == 0)
            scenarios[i].run();
    }
    return 0;
}
