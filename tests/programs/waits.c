/* The thread "waiter" waits once on each kind of object, for at least 20 ms, and then takes a free
 * lock many times. With an argument, two threads hand a semaphore back and forth instead. */
#define _GNU_SOURCE 1
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t barrier;
static sem_t semaphore, answer;
static volatile int waiter_tid, stage;

static void *wait_for_each(void *unused)
{
    pthread_setname_np(pthread_self(), "waiter");
    waiter_tid = (int)syscall(SYS_gettid);
    stage = 1;
    pthread_mutex_lock(&mutex);
    stage = 2;
    pthread_cond_wait(&condition, &mutex);
    pthread_mutex_unlock(&mutex);
    stage = 3;
    pthread_barrier_wait(&barrier);
    stage = 4;
    sem_wait(&semaphore);
    for (int i = 0; i < 100000; i++) {
        pthread_mutex_lock(&mutex);
        pthread_mutex_unlock(&mutex);
    }
    return unused;
}

static void let_it_wait(int wanted_stage)
{
    for (int number = -1; number != SYS_futex; usleep(1000)) {
        char path[64], line[16];
        snprintf(path, sizeof path, "/proc/self/task/%d/syscall", waiter_tid);
        FILE *file = stage == wanted_stage ? fopen(path, "r") : NULL;
        if (file && fgets(line, sizeof line, file))
            number = strtol(line, NULL, 10);
        if (file)
            fclose(file);
    }
    usleep(20000);
}

static void *echo(void *unused)
{
    while (sem_wait(&semaphore) == 0)
        sem_post(&answer);
    return unused;
}

int main(int argc, char **argv)
{
    pthread_t thread;
    sem_init(&semaphore, 0, 0);
    sem_init(&answer, 0, 0);
    if (argc > 1) {
        pthread_create(&thread, NULL, echo, NULL);
        for (int i = strtol(argv[1], NULL, 10); i > 0; i--) {
            sem_post(&semaphore);
            sem_wait(&answer);
        }
        return 0;
    }
    pthread_barrier_init(&barrier, NULL, 2);
    pthread_mutex_lock(&mutex);
    pthread_create(&thread, NULL, wait_for_each, NULL);
    let_it_wait(1);
    pthread_mutex_unlock(&mutex);
    let_it_wait(2);
    pthread_cond_signal(&condition);
    let_it_wait(3);
    pthread_barrier_wait(&barrier);
    let_it_wait(4);
    sem_post(&semaphore);
    pthread_join(thread, NULL);
    printf("%lu\n", (unsigned long)&mutex);
}
