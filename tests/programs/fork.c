/* A child, which has only the mappings that it inherited, uses two thirds of the time. */
#include <sys/wait.h>
#include <unistd.h>

#include "planted.h"

PLANTED void leaf(long duration_ms)
{
    SPIN(duration_ms);
}

PLANTED void in_child(void)
{
    leaf(160);
    STAY();
}

PLANTED void in_parent(void)
{
    leaf(80);
    STAY();
}

int main(void)
{
    pid_t child = fork();
    if (child == 0) {
        in_child();
        _exit(0);
    }
    in_parent();
    return waitpid(child, NULL, 0) != child;
}
