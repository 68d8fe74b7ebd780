/* Spins under DEPTH calls of descend(). Usage: recursion DEPTH */
#include <stdlib.h>

#include "planted.h"

PLANTED void leaf(long duration_ms)
{
    SPIN(duration_ms);
}

PLANTED void descend(long depth)
{
    if (depth > 1)
        descend(depth - 1);
    else
        leaf(200);
    STAY();
}

int main(int argc, char **argv)
{
    descend(argc > 1 ? strtol(argv[1], NULL, 10) : 1);
    return 0;
}
