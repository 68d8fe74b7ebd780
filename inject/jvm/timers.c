#include "jvm/timers.h"

#include <dirent.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "jvm/message.h"

#define BUCKETS 1024
#define NS_PER_S 1000000000

typedef struct Timer Timer;
struct Timer {
    Timer *next;
    int tid;
    int id; /* the kernel's */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Timer *buckets[BUCKETS];
static uint32_t period; /* in nanoseconds; 0 while stopped */
static uint32_t phase;

static Timer **find(int tid)
{
    Timer **link = &buckets[tid % BUCKETS];
    while (*link && (*link)->tid != tid)
        link = &(*link)->next;
    return link;
}

static void delete_timer(Timer **link)
{
    Timer *timer = *link;
    if (!timer)
        return;
    *link = timer->next;
    syscall(SYS_timer_delete, timer->id);
    free(timer);
}

/* The kernel's name for a thread's clock, as pthread_getcpuclockid() makes it. */
static clockid_t thread_clock(int tid)
{
    return (clockid_t)(~(unsigned)tid << 3 | 6);
}

static struct timespec timespec_of(uint32_t duration_ns)
{
    return (struct timespec){duration_ns / NS_PER_S, duration_ns % NS_PER_S};
}

/* First periods are spread evenly, by the golden ratio, so that a short thread has its chance. */
static void add_timer(int tid)
{
    delete_timer(find(tid));
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGPROF};
    event._sigev_un._tid = tid;
    Timer *timer = calloc(1, sizeof *timer);
    if (!timer || syscall(SYS_timer_create, thread_clock(tid), &event, &timer->id) != 0) {
        if (syscall(SYS_tgkill, getpid(), tid, 0) == 0)
            __atomic_add_fetch(&java_channel()->threads_without_timer, 1, __ATOMIC_RELAXED);
        free(timer);
        return;
    }
    timer->tid = tid;
    *find(tid) = timer;
    phase += 0x9e3779b9;
    struct itimerspec times = {timespec_of(period),
                               timespec_of(1 + ((uint64_t)phase * period >> 32))};
    syscall(SYS_timer_settime, timer->id, 0, &times, NULL);
}

bool timers_start(uint32_t period_ns)
{
    pthread_mutex_lock(&lock);
    DIR *threads = opendir("/proc/self/task");
    bool is_listed = threads != NULL;
    if (is_listed) {
        period = period_ns;
        for (const struct dirent *entry; (entry = readdir(threads));) {
            int tid = (int)strtol(entry->d_name, NULL, 10);
            if (tid > 0)
                add_timer(tid);
        }
        closedir(threads);
    }
    pthread_mutex_unlock(&lock);
    return is_listed;
}

void timers_stop(void)
{
    pthread_mutex_lock(&lock);
    period = 0;
    for (Timer **bucket = buckets; bucket < buckets + BUCKETS; bucket++) {
        while (*bucket)
            delete_timer(bucket);
    }
    pthread_mutex_unlock(&lock);
}

void timers_add_this_thread(void)
{
    pthread_mutex_lock(&lock);
    if (period)
        add_timer((int)syscall(SYS_gettid));
    pthread_mutex_unlock(&lock);
}

/* The kernel looks at these timers only at its tick. One that is overdue reads as 1 ns. */
static bool is_overdue(const Timer *timer)
{
    struct itimerspec times;
    return syscall(SYS_timer_gettime, timer->id, &times) == 0 && times.it_value.tv_sec == 0 &&
           times.it_value.tv_nsec == 1;
}

void timers_remove_this_thread(void)
{
    pthread_mutex_lock(&lock);
    Timer **link = find((int)syscall(SYS_gettid));
    if (*link && is_overdue(*link))
        __atomic_add_fetch(&java_channel()->periods_missed, 1, __ATOMIC_RELAXED);
    delete_timer(link);
    pthread_mutex_unlock(&lock);
}
