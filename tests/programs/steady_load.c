/* Every 10 ms by the clock: 64 page faults, a write of 64 KB and a read of 16 KB that bypass the
 * cache, 1,000 bytes over TCP, and enough spinning to have used 30% of a core. It locks 1 MB, and
 * has a thread that only sleeps. Usage: steady_load DISK-OR-FILE. It prints a line once it runs. */
#define _GNU_SOURCE 1
#include <assert.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "planted.h"

#define TURN_NS 10000000L

static char buffer[1 << 20] __attribute__((aligned(65536)));

static void *sleep_for_ever(void *unused)
{
    prctl(PR_SET_NAME, "a (sleeper) 1");
    sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0});
    pause();
    return unused;
}

static void connect_to_self(int *sender, int *receiver)
{
    struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {0}};
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    *sender = socket(AF_INET, SOCK_STREAM, 0);
    assert(bind(listener, (void *)&address, size) == 0 && listen(listener, 1) == 0);
    assert(getsockname(listener, (void *)&address, &size) == 0);
    assert(connect(*sender, (void *)&address, size) == 0);
    setsockopt(*sender, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    *receiver = accept(listener, NULL, NULL);
    close(listener);
}

static void fault(void)
{
    size_t page = getpagesize();
    char *fresh = mmap(NULL, 64 * page, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int i = 0; i < 64; i++)
        fresh[i * page] = 1;
    munmap(fresh, 64 * page);
}

int main(int argc, char **argv)
{
    closefrom(3);
    int disk = open(argv[argc - 1], O_RDWR | O_DIRECT), sender, receiver;
    assert(disk >= 0 && mlock(buffer, sizeof buffer) == 0);
    connect_to_self(&sender, &receiver);
    pthread_create(&(pthread_t){0}, NULL, sleep_for_ever, NULL);
    printf("%d\n", getpid());
    fflush(stdout);
    struct timespec due;
    clock_gettime(CLOCK_MONOTONIC, &due);
    for (long used_ns = THREAD_TIME_NS();;) {
        fault();
        assert(pwrite(disk, buffer, 65536, 0) == 65536 && pread(disk, buffer, 16384, 0) == 16384);
        assert(write(sender, buffer, 1000) == 1000 && read(receiver, buffer, 1000) > 0);
        for (used_ns += TURN_NS * 3 / 10; THREAD_TIME_NS() < used_ns;)
            for (int turn = 0; turn < 10000; turn++)
                STAY();
        due.tv_sec += (due.tv_nsec + TURN_NS) / 1000000000;
        due.tv_nsec = (due.tv_nsec + TURN_NS) % 1000000000;
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
    }
}
