/* Ten turns in early(), then ten in late(), of which the sixth sleeps past its deadline.
 * Usage: two_phases [MILLISECONDS of CPU a turn] [TURNS a phase]. */
#include <sonde.h>
#include <stdlib.h>

#include "planted.h"

PLANTED static void early(long duration_ms)
{
    SPIN(duration_ms);
}

PLANTED static void late(long duration_ms)
{
    SPIN(duration_ms);
}

PLANTED static void doze(void)
{
    nanosleep(&(struct timespec){0, 400000000}, NULL);
    STAY();
}

int main(int argc, char **argv)
{
    long duration_ms = argc > 1 ? strtol(argv[1], NULL, 10) : 10;
    long turns = argc > 2 ? strtol(argv[2], NULL, 10) : 10;
    for (long turn = 0; turn < 2 * turns; turn++) {
        SONDE_DEADLINE("turn", 300000000);
        (turn < turns ? early : late)(duration_ms);
        if (turn == turns + 5)
            doze();
    }
    return 0;
}
