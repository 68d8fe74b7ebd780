/* The main thread exits, and another spins on. Given a FIFO, that one first waits for a reader,
 * who then sees the end of the file when the process is gone. Usage: main_exits [FIFO] */
#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include "planted.h"

PLANTED void leaf(long duration_ms)
{
    SPIN(duration_ms);
}

PLANTED void *survivor(void *fifo)
{
    if (fifo && open(fifo, O_WRONLY) < 0)
        _exit(1);
    leaf(200);
    _exit(0);
}

int main(int argc, char **argv)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, survivor, argc > 1 ? argv[1] : NULL) == 0)
        SYSTEM_CALL(SYS_exit, 0, 0, 0);
    return 1;
}
