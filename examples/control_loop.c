/* A 500 Hz control loop with a 2 ms deadline, and three reasons to miss it: a camera thread of
 * higher priority on the same CPU, a map that is rebuilt under a lock, and a buffer that grows.
 * docs/walkthroughs.md walks through it. Run it as root, for the real-time priorities.
 *
 * Usage: control-loop [SECONDS] */
#include <pthread.h>
#include <sched.h>
#include <sonde.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>

#define MS 1000000L
#define PERIOD_NS (2 * MS)
#define BUFFER_BYTES (12 << 20)

static pthread_mutex_t map_lock = PTHREAD_MUTEX_INITIALIZER;

static long now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 * MS + now.tv_nsec;
}

static void sleep_until(long time_ns)
{
    struct timespec time = {time_ns / (1000 * MS), time_ns % (1000 * MS)};
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL);
}

/* Stands for real work. It is a macro so that the time is its caller's own. */
#define COMPUTE(duration_ns) for (long end_ns = now_ns() + (duration_ns); now_ns() < end_ns;)

static void become(const char *name, int priority)
{
    prctl(PR_SET_NAME, name);
    if (sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){priority}) != 0)
        fprintf(stderr, "%s runs without real-time priority\n", name);
}

static void *run_camera(void *unused)
{
    become("camera", 20);
    for (long next_ns = now_ns();; sleep_until(next_ns += 250 * MS + MS / 3))
        COMPUTE(5 * MS);
    return unused;
}

static void rebuild_map(void)
{
    pthread_mutex_lock(&map_lock);
    COMPUTE(8 * MS);
    pthread_mutex_unlock(&map_lock);
}

static void *run_map_writer(void *unused)
{
    become("map-writer", 5);
    for (long next_ns = now_ns() + 100 * MS;; next_ns += 500 * MS) {
        sleep_until(next_ns);
        rebuild_map();
    }
    return unused;
}

static void read_map(void)
{
    pthread_mutex_lock(&map_lock);
    COMPUTE(MS / 10);
    pthread_mutex_unlock(&map_lock);
}

static void grow_buffer(void)
{
    char *buffer =
        mmap(NULL, BUFFER_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (buffer == MAP_FAILED)
        return;
    madvise(buffer, BUFFER_BYTES, MADV_NOHUGEPAGE);
    memset(buffer, 1, BUFFER_BYTES);
    munmap(buffer, BUFFER_BYTES);
}

static void control_step(long turn)
{
    SONDE_DEADLINE("control", PERIOD_NS);
    read_map();
    if (turn % 700 == 333)
        grow_buffer();
    COMPUTE(MS / 2);
}

int main(int argc, char **argv)
{
    long seconds = argc > 1 ? strtol(argv[1], NULL, 10) : 8;
    cpu_set_t one_cpu;
    CPU_ZERO(&one_cpu);
    CPU_SET(sched_getcpu(), &one_cpu);
    sched_setaffinity(0, sizeof one_cpu, &one_cpu);

    pthread_t thread;
    pthread_create(&thread, NULL, run_camera, NULL);
    pthread_create(&thread, NULL, run_map_writer, NULL);
    become("control", 10);
    long next_ns = now_ns();
    for (long turn = 0; turn < seconds * 1000 * MS / PERIOD_NS; turn++) {
        control_step(turn);
        while (next_ns <= now_ns())
            next_ns += PERIOD_NS;
        sleep_until(next_ns);
    }
    return 0;
}
