/* Spins, then becomes the program named by its argument, if any. Built twice at one fixed address,
 * with another function name and frame size there: what holds for one is false for the other. */
#include <unistd.h>

#include "planted.h"

#ifndef STAGE
#define STAGE before_exec
#define FRAME_BYTES 200
#endif

PLANTED void STAGE(void)
{
    char padding[FRAME_BYTES];
    KEEP(padding);
    SPIN(120);
}

int main(int argc, char **argv)
{
    STAGE();
    return argc > 1 ? execv(argv[1], argv + 1) : 0;
}
