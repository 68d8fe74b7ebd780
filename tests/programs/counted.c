/* Does a known number of countable things. Usage: counted MODE... */
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "planted.h"

#define LOOP_TURNS 20000000L /* of four instructions each */

PLANTED static void touch_pages(long count)
{
    long page_bytes = sysconf(_SC_PAGESIZE);
    char *pages =
        mmap(NULL, count * page_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(pages, count * page_bytes, MADV_NOHUGEPAGE);
    for (long i = 0; i < count; i++)
        ((volatile char *)pages)[i * page_bytes] = 1;
    munmap(pages, count * page_bytes);
}

PLANTED static void *in_thread(void *nothing)
{
    prctl(PR_SET_NAME, "helper");
    touch_pages(200);
    STAY();
    return nothing;
}

PLANTED static void in_child(void)
{
    touch_pages(300);
    _exit(0);
}

/* 1,000 faults: 500 here, 200 in a thread and 300 in a child. */
PLANTED static void fault(void)
{
    touch_pages(500);
    pthread_t thread;
    pthread_create(&thread, NULL, in_thread, NULL);
    pthread_join(thread, NULL);
    if (fork() == 0)
        in_child();
    wait(NULL);
}

static char block[4096];

PLANTED static void write_small(int fd)
{
    for (int i = 0; i < 300; i++)
        SYSTEM_CALL(SYS_write, fd, block, 7);
}

PLANTED static void write_large(int fd)
{
    for (int i = 0; i < 100; i++)
        SYSTEM_CALL(SYS_write, fd, block, sizeof block);
}

/* 400 writes that succeed, and 5 that give EBADF. */
PLANTED static void write_all(void)
{
    int fd = open("/dev/null", O_WRONLY);
    write_small(fd);
    write_large(fd);
    for (int i = 0; i < 5; i++)
        SYSTEM_CALL(SYS_write, -1, block, 1);
    close(fd);
}

PLANTED static void take_naps(void)
{
    for (int i = 0; i < 100; i++)
        usleep(1000);
}

static void *echo(void *pipes)
{
    int *fds = pipes;
    prctl(PR_SET_NAME, "echo");
    for (char byte; read(fds[0], &byte, 1) == 1 && write(fds[3], &byte, 1) == 1;)
        STAY();
    return NULL;
}

/* The thread called echo is asleep before each of 50 bytes, and so is woken 50 times. */
PLANTED static void wake(void)
{
    static int fds[4];
    pthread_t thread;
    if (pipe(fds) < 0 || pipe(fds + 2) < 0 || pthread_create(&thread, NULL, echo, fds) != 0)
        _exit(1);
    char byte = 0;
    for (int i = 0; i < 50; i++) {
        if (usleep(1000) < 0 || write(fds[1], &byte, 1) != 1 || read(fds[2], &byte, 1) != 1)
            _exit(1);
    }
}

static void *stand_by(void *turns)
{
    while (sem_wait(turns) == 0)
        STAY();
    return NULL;
}

/* 200 equal writes. After each, a thread that never writes has a turn. */
PLANTED static void take_turns(void)
{
    static sem_t turns;
    pthread_t thread;
    if (sem_init(&turns, 0, 0) < 0 || pthread_create(&thread, NULL, stand_by, &turns) != 0)
        _exit(1);
    for (int i = 0; i < 200; i++) {
        SYSTEM_CALL(SYS_write, -1, block, 1);
        sem_post(&turns);
        usleep(200);
    }
}

PLANTED static void run_loop(long turns)
{
#ifdef __x86_64__
    __asm__ volatile("1: nop; nop; dec %0; jnz 1b" : "+r"(turns) : : "cc");
#else
    __asm__ volatile("1: nop; nop; subs %0, %0, 1; b.ne 1b" : "+r"(turns) : : "cc");
#endif
}

PLANTED static void three_quarters(void)
{
    run_loop(LOOP_TURNS / 4 * 3);
    STAY();
}

PLANTED static void one_quarter(void)
{
    run_loop(LOOP_TURNS / 4);
    STAY();
}

static void execute(void)
{
    three_quarters();
    one_quarter();
}

PLANTED static void spin(void)
{
    SPIN(200);
}

/* Says that it is ready, and waits for a line. */
static void pause_here(void)
{
    if (puts("ready") < 0 || fflush(stdout) < 0 || getchar() == EOF)
        _exit(0);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } modes[] = {{"fault", fault},      {"write", write_all}, {"nap", take_naps},
                 {"wake", wake},        {"spin", spin},       {"execute", execute},
                 {"pause", pause_here}, {"turns", take_turns}};
    for (int i = 1; i < argc; i++) {
        for (size_t mode = 0; mode < sizeof modes / sizeof *modes; mode++) {
            if (strcmp(argv[i], modes[mode].name) == 0)
                modes[mode].run();
        }
    }
    return 0;
}
