/* A loop of 10 ms turns with a deadline of 150 ms. Each line of input is a count of turns, of which
 * the last misses if the line ends in '!'. It answers each line with the next turn's number. */
#include <sonde.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "planted.h"

PLANTED void overrun(void)
{
    SPIN(200);
}

int main(void)
{
    long number = 0;
    for (char line[32]; fgets(line, sizeof line, stdin);) {
        char *rest;
        for (long left = strtol(line, &rest, 10); left > 0; left--, number++) {
            SONDE_SCOPE_ARG("turn", number);
            usleep(10000);
            SONDE_DEADLINE("control", 150000000);
            if (left == 1 && *rest == '!')
                overrun();
        }
        printf("%ld\n", number);
        fflush(stdout);
    }
    return 0;
}
