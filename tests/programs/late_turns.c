/* A control loop with faults planted at known turns. For each it prints the fault's name and a
 * CLOCK_MONOTONIC time that lies inside the interval which it spoils.
 *
 * Usage: late_turns ROUNDS PATH FAULT...
 * PATH is the file that "io" writes, or the cgroup.procs that a run with "throttled" joins.
 *
 * All its threads share one CPU. They have real-time priorities, to keep other programs out of the
 * figures, except under a quota, which does not apply to such threads. */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <sonde.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "planted.h"

#define MS 1000000L
#define FAULT_MS 20
#define PERIOD_NS (4 * MS)
#define DEADLINE_NS (8 * MS)
#define TURNS_PER_FAULT 6
#define LATE_START_EVERY_NS (60 * MS)
#define LIFETIME_S 60
#define CHUNK_BYTES (1 << 20)
#define HEAP_BYTES (256L << 20)

static const char *path;
static char *heap;
static sem_t hog_may_run, writer_may_run, map_is_held;
static pthread_mutex_t map_lock = PTHREAD_MUTEX_INITIALIZER;

static long now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 * MS + now.tv_nsec;
}

static void require(int condition, const char *what)
{
    if (!condition) {
        perror(what);
        exit(1);
    }
}

static void become(const char *name, int priority)
{
    prctl(PR_SET_NAME, name);
    require(sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){priority}) == 0, name);
}

static void *run_hog(void *unused)
{
    become("camera-hog", 60);
    while (sem_wait(&hog_may_run) == 0)
        SPIN(FAULT_MS);
    return unused;
}

PLANTED static void rebuild_map(void)
{
    SPIN(FAULT_MS);
}

static void *run_writer(void *unused)
{
    become("map-writer", 40);
    while (sem_wait(&writer_may_run) == 0) {
        pthread_mutex_lock(&map_lock);
        sem_post(&map_is_held);
        rebuild_map();
        pthread_mutex_unlock(&map_lock);
    }
    return unused;
}

PLANTED static void filter_sensors(void)
{
    for (long end_ns = now_ns() + MS / 5; now_ns() < end_ns;)
        STAY();
}

PLANTED static void plan_path(void)
{
    SPIN(FAULT_MS);
}

PLANTED static void start_camera(void)
{
    sem_post(&hog_may_run);
}

PLANTED static void publish_map(void)
{
    pthread_mutex_lock(&map_lock);
    pthread_mutex_unlock(&map_lock);
    STAY();
}

PLANTED static void wait_for_sensor(void)
{
    usleep(FAULT_MS * 1000);
    STAY();
}

/* For the length of a fault, however fast the disk is. */
PLANTED static void save_log(void)
{
    static char chunk[CHUNK_BYTES] __attribute__((aligned(4096)));
    int fd = open(path, O_WRONLY | O_CREAT | O_DIRECT, 0600);
    for (long end_ns = now_ns() + FAULT_MS * MS; now_ns() < end_ns;)
        require(pwrite(fd, chunk, sizeof chunk, 0) > 0 && fsync(fd) == 0, path);
    close(fd);
}

PLANTED static void grow_buffer(void)
{
    long end_ns = now_ns() + FAULT_MS * MS;
    for (long used = 0; used < HEAP_BYTES && now_ns() < end_ns; used += CHUNK_BYTES) {
        for (long at = 0; at < CHUNK_BYTES; at += 4096)
            ((volatile char *)heap)[used + at] = 1;
    }
}

/* Until the quota has stopped it once. */
PLANTED static void use_up_quota(void)
{
    long start_ns = now_ns(), start_cpu_ns = THREAD_TIME_NS();
    while (now_ns() - start_ns - (THREAD_TIME_NS() - start_cpu_ns) < 2 * FAULT_MS * MS &&
           now_ns() - start_ns < 1000 * MS)
        STAY();
}

static void hand_over_map(void)
{
    sem_post(&writer_may_run);
    sem_wait(&map_is_held);
}

static void shrink_buffer(void)
{
    madvise(heap, HEAP_BYTES, MADV_DONTNEED);
}

typedef struct {
    const char *name;
    void (*before)(void); /* the turn */
    void (*inside)(void);
} Fault;

static const Fault faults[] = {
    {"running", NULL, plan_path},
    {"preempted", NULL, start_camera},
    {"lock", hand_over_map, publish_map},
    {"sleep", NULL, wait_for_sensor},
    {"io", NULL, save_log},
    {"page-fault", shrink_buffer, grow_buffer},
    {"throttled", NULL, use_up_quota},
    {"late-start", start_camera, NULL},
};

PLANTED static void control_step(const Fault *fault)
{
    SONDE_DEADLINE("control", DEADLINE_NS);
    filter_sensors();
    if (fault && fault->inside) {
        printf("%s %ld\n", fault->name, now_ns());
        fault->inside();
    }
}

static void run_fault(const Fault *fault)
{
    for (int turn = 1, is_planted = 0; !is_planted; turn++) {
        is_planted = turn >= TURNS_PER_FAULT &&
                     (fault->inside || now_ns() % LATE_START_EVERY_NS < PERIOD_NS);
        if (is_planted && !fault->inside)
            printf("%s %ld\n", fault->name, now_ns());
        if (is_planted && fault->before)
            fault->before();
        control_step(is_planted ? fault : NULL);
        long next_ns = (now_ns() / PERIOD_NS + 1) * PERIOD_NS;
        struct timespec next = {next_ns / (1000 * MS), next_ns % (1000 * MS)};
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &next, NULL);
    }
}

static void prepare(int has_quota)
{
    alarm(LIFETIME_S);
    cpu_set_t one_cpu;
    CPU_ZERO(&one_cpu);
    CPU_SET(sched_getcpu(), &one_cpu);
    require(sched_setaffinity(0, sizeof one_cpu, &one_cpu) == 0, "affinity");
    if (has_quota) {
        require(write(open(path, O_WRONLY), "0", 1) == 1, path);
        return;
    }
    heap = mmap(NULL, HEAP_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(heap != MAP_FAILED, "mmap");
    madvise(heap, HEAP_BYTES, MADV_NOHUGEPAGE);
    sem_init(&hog_may_run, 0, 0);
    sem_init(&writer_may_run, 0, 0);
    sem_init(&map_is_held, 0, 0);
    become("control", 50);
    pthread_t thread;
    pthread_create(&thread, NULL, run_hog, NULL);
    pthread_create(&thread, NULL, run_writer, NULL);
}

int main(int argc, char **argv)
{
    require(argc > 3, "usage");
    path = argv[2];
    prepare(strcmp(argv[3], "throttled") == 0);
    for (long round = strtol(argv[1], NULL, 10); round > 0; round--) {
        for (int i = 3; i < argc; i++) {
            for (size_t j = 0; j < sizeof faults / sizeof *faults; j++) {
                if (strcmp(argv[i], faults[j].name) == 0)
                    run_fault(&faults[j]);
            }
        }
    }
    return 0;
}
