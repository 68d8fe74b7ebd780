/* Makes a known number of system calls on known files, in the current folder, from two threads and
 * a child. */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "planted.h"

static char block[100];

PLANTED static void nap(void)
{
    nanosleep(&(struct timespec){0, 20000000}, NULL);
    STAY();
}

/* Both files get the same descriptor, and are gone before the recorder can look. */
static void write_file(const char *name, int count)
{
    int fd = open(name, O_WRONLY | O_CREAT, 0600);
    for (int i = 0; i < count; i++)
        (void)!write(fd, block, sizeof block);
    close(fd);
    unlink(name);
}

static void *use_devices(void *unused)
{
    int zero = open("/dev/zero", O_RDONLY), pair[2], pipe_ends[2];
    for (int i = 0; i < 7; i++)
        ioctl(zero, _IOWR('S', 9, block), block);
    socketpair(AF_UNIX, SOCK_DGRAM, 0, pair);
    send(pair[0], block, 30, 0);
    (void)!pipe(pipe_ends);
    (void)!write(pipe_ends[1], block, 11);
    return unused;
}

int main(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, use_devices, NULL);
    if (fork() == 0) {
        for (int i = 0; i < 5; i++)
            (void)!open("no/such file", O_RDONLY);
        _exit(0);
    }
    write_file("first", 3000);
    write_file("second", 1000);
    for (int i = 0; i < 3; i++)
        nap();
    pthread_join(thread, NULL);
    wait(NULL);
    return 0;
}
