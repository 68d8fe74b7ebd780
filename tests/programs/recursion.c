/* Spins under DEPTH calls of descend(). Usage: recursion DEPTH [MILLISECONDS] */
#include <stdlib.h>

#include "planted.h"

static long spin_ms = 200;

PLANTED void leaf(long duration_ms)
{
    SPIN(duration_ms);
}

PLANTED void descend(long depth)
{
    if (depth > 1)
        descend(depth - 1);
    else
        leaf(spin_ms);
    STAY();
}

int main(int argc, char **argv)
{
    if (argc > 2)
        spin_ms = strtol(argv[2], NULL, 10);
    descend(argc > 1 ? strtol(argv[1], NULL, 10) : 1);
    return 0;
}
