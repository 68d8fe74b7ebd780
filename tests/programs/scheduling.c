/* Does one thing to the scheduler, named by its first argument, and prints what it measured itself
 * as JSON. Real-time threads are pinned to one CPU, and spin for a bounded time. */
#define _GNU_SOURCE 1
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#define STEP __attribute__((noinline))
#define MS 1000000L
#define PAGES 3000

static bool read_count(long *count)
{
    char line[32];
    if (!fgets(line, sizeof line, stdin))
        return false;
    *count = strtol(line, NULL, 10);
    return true;
}

static long read_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000 * MS + now.tv_nsec;
}

static long now_ns(void)
{
    return read_ns(CLOCK_MONOTONIC);
}

static void check(int is_fine, const char *what)
{
    if (!is_fine) {
        perror(what);
        exit(1);
    }
}

static void pin(int cpu)
{
    cpu_set_t set;
    CPU_ZERO(&set);
    CPU_SET(cpu, &set);
    check(sched_setaffinity(0, sizeof set, &set) == 0, "sched_setaffinity");
}

static void become_realtime(int priority)
{
    check(sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){priority}) == 0, "SCHED_FIFO");
}

static STEP void spin(long duration_ns)
{
    for (long end_ns = read_ns(CLOCK_THREAD_CPUTIME_ID) + duration_ns;
         read_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns;) {
        for (volatile int i = 0; i < 1000; i++) {
        }
    }
}

static STEP long nap(long duration_ns)
{
    long start_ns = now_ns();
    nanosleep(&(struct timespec){duration_ns / (1000 * MS), duration_ns % (1000 * MS)}, NULL);
    return now_ns() - start_ns;
}

static STEP void take_naps(void)
{
    long total_ns = 0;
    for (int i = 0; i < 10; i++)
        total_ns += nap(10 * MS);
    printf("{\"ns\": %ld}\n", total_ns);
}

static STEP void sleep_for_ever(void)
{
    puts("ready");
    fflush(stdout);
    for (;;)
        nap(1000000 * MS);
}

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static atomic_int stage;

static void *hold_lock(void *unused)
{
    prctl(PR_SET_NAME, "holder");
    pthread_mutex_lock(&mutex);
    stage = 1;
    while (stage != 2)
        nap(MS);
    nap(100 * MS);
    pthread_mutex_unlock(&mutex);
    return unused;
}

static STEP void wait_for_lock(void)
{
    pthread_t holder;
    pthread_create(&holder, NULL, hold_lock, NULL);
    while (stage != 1)
        nap(MS);
    long start_ns = now_ns();
    stage = 2;
    pthread_mutex_lock(&mutex);
    printf("{\"ns\": %ld}\n", now_ns() - start_ns);
    pthread_join(holder, NULL);
}

/* Takes the CPU for 5 ms whenever a byte comes. */
static void *hog(void *fd)
{
    prctl(PR_SET_NAME, "hog");
    pin(0);
    become_realtime(10);
    printf("{\"tid\": %d}\n", gettid());
    fflush(stdout);
    stage = 1;
    for (char byte; read((int)(long)fd, &byte, 1) == 1;)
        spin(5 * MS);
    return NULL;
}

static STEP void provoke_hog(int fd)
{
    pin(0);
    for (int i = 0; i < 8; i++) {
        check(write(fd, "", 1) == 1, "write");
        spin(MS);
    }
}

static void be_preempted(void)
{
    int ends[2];
    pthread_t thread;
    check(pipe(ends) == 0, "pipe");
    pthread_create(&thread, NULL, hog, (void *)(long)ends[0]);
    while (!stage)
        nap(MS);
    provoke_hog(ends[1]);
    close(ends[1]);
    pthread_join(thread, NULL);
}

static STEP void touch_pages(volatile char *memory, long count)
{
    for (long i = 0, page = getpagesize(); i < count; i++)
        memory[i * page] = 1;
}

static void fault(void)
{
    size_t size = (size_t)PAGES * getpagesize();
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, size, MADV_NOHUGEPAGE);
    long start_ns = now_ns();
    touch_pages(memory, PAGES);
    printf("{\"ns\": %ld}\n", now_ns() - start_ns);
}

static STEP void read_blocks(int fd, char *block)
{
    for (int i = 0; i < 20; i++)
        check(pread(fd, block, 8192, i * 8192L) == 8192, "pread");
}

static STEP int read_mapped(volatile const char *file)
{
    return file[0];
}

static void use_disk(const char *path)
{
    static _Alignas(4096) char block[8192] = {1};
    int fd = open(path, O_RDWR | O_CREAT | O_DIRECT, 0600);
    for (int i = 0; i < 20; i++)
        check(write(fd, block, sizeof block) == sizeof block, path);
    read_blocks(fd, block);
    char *file = mmap(NULL, 4096, PROT_READ, MAP_SHARED, fd, 0);
    madvise(file, 4096, MADV_RANDOM);
    read_mapped(file);
}

static void migrate(void)
{
    for (int i = 0; i <= 10; i++)
        pin(i % 2);
}

static void count_switches(void)
{
    struct rusage before, after;
    getrusage(RUSAGE_THREAD, &before);
    for (int i = 0; i < 200; i++)
        nap(MS / 5);
    getrusage(RUSAGE_THREAD, &after);
    printf("{\"switches\": %ld}\n",
           after.ru_nvcsw - before.ru_nvcsw + after.ru_nivcsw - before.ru_nivcsw);
}

static void *answer(void *pipes)
{
    const int *ends = pipes;
    for (char byte; read(ends[0], &byte, 1) == 1 && write(ends[3], &byte, 1) == 1;) {
    }
    return NULL;
}

/* For each line of input, makes that many round trips between two threads on one CPU. */
static STEP void ping_pong(int cpu)
{
    int ends[4];
    pthread_t partner;
    pin(cpu);
    check(pipe(ends) == 0 && pipe(ends + 2) == 0, "pipe");
    pthread_create(&partner, NULL, answer, ends);
    for (long rounds; read_count(&rounds); fflush(stdout)) {
        long start_ns = read_ns(CLOCK_PROCESS_CPUTIME_ID);
        for (char byte = 0; rounds--;)
            check(write(ends[1], &byte, 1) == 1 && read(ends[2], &byte, 1) == 1, "ping");
        printf("{\"cpu_ns\": %ld}\n", read_ns(CLOCK_PROCESS_CPUTIME_ID) - start_ns);
    }
}

/* For each line of input, makes that many turns at 1 kHz. */
static STEP void loop(void)
{
    for (long turns; read_count(&turns); fflush(stdout)) {
        long start_ns = read_ns(CLOCK_PROCESS_CPUTIME_ID);
        for (long due_ns = now_ns() + MS; turns--; due_ns += MS) {
            struct timespec due = {due_ns / (1000 * MS), due_ns % (1000 * MS)};
            clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
        }
        printf("{\"cpu_ns\": %ld}\n", read_ns(CLOCK_PROCESS_CPUTIME_ID) - start_ns);
    }
}

/* Faults from two places in turn, beneath 32 KB of stack, and gives the recorder time to drain. */
static STEP void scatter_faults(void)
{
    volatile char frame[32 << 10];
    for (size_t i = 0; i < sizeof frame; i++)
        frame[i] = 1;
    long page_bytes = getpagesize();
    volatile char *pages =
        mmap(NULL, PAGES * page_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise((void *)pages, PAGES * page_bytes, MADV_NOHUGEPAGE);
    for (int i = 0; i < PAGES; i += 2) {
        pages[i * page_bytes] = 1;
        pages[(i + 1) * page_bytes] = 2;
        usleep(200);
    }
    puts("{}");
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "", *value = argc > 2 ? argv[2] : "0";
#define IS(name) (strcmp(mode, name) == 0)
    if (IS("nap"))
        take_naps();
    else if (IS("asleep"))
        sleep_for_ever();
    else if (IS("lock"))
        wait_for_lock();
    else if (IS("preempted"))
        be_preempted();
    else if (IS("hog"))
        hog(NULL);
    else if (IS("provoke"))
        provoke_hog(STDOUT_FILENO);
    else if (IS("spin"))
        spin(strtol(value, NULL, 10) * MS);
    else if (IS("fault"))
        fault();
    else if (IS("scatter"))
        scatter_faults();
    else if (IS("disk"))
        use_disk(value);
    else if (IS("migrate"))
        migrate();
    else if (IS("switches"))
        count_switches();
    else if (IS("ping-pong"))
        ping_pong(strtol(value, NULL, 10));
    else if (IS("loop"))
        loop();
    else
        return 2;
    return 0;
}
