/* A library for dlopen.c. Built twice, with other names and frame sizes at the same offsets. */
#include "planted.h"

#ifndef LEAF
#define LEAF first_leaf
#define FRAME_BYTES 200
#endif

PLANTED static void LEAF(void)
{
    char padding[FRAME_BYTES];
    KEEP(padding);
    SPIN(25);
}

PLANTED void plugin_run(void)
{
    LEAF();
    STAY();
}
