/* Waits for orders, one a line, and answers each with a line once it is carried out:
 * "first MS" and "second MS" spin in a function of that name, "nap MS" sleeps in one,
 * "hold MB" allocates that much, and "release" frees it. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "planted.h"

static void *held;

PLANTED static void first(long duration_ms)
{
    SPIN(duration_ms);
}

PLANTED static void second(long duration_ms)
{
    SPIN(duration_ms);
}

PLANTED static void nap(long duration_ms)
{
    nanosleep(&(struct timespec){duration_ms / 1000, duration_ms % 1000 * 1000000}, NULL);
    STAY();
}

PLANTED static void hold(long size_mb)
{
    held = malloc(size_mb << 20);
    KEEP(held);
}

int main(void)
{
    for (char line[64]; fgets(line, sizeof line, stdin);) {
        long amount = strtol(line + strcspn(line, " "), NULL, 10);
        if (line[0] == 'f')
            first(amount);
        else if (line[0] == 's')
            second(amount);
        else if (line[0] == 'n')
            nap(amount);
        else if (line[0] == 'h')
            hold(amount);
        else
            free(held);
        puts("done");
        fflush(stdout);
    }
    return 0;
}
