/* Reads a clock that the vDSO serves. */
#include "planted.h"

PLANTED void caller(void)
{
    struct timespec now;
    FOR_CPU_MS (200) {
        for (int turn = 0; turn < 1000; turn++)
            clock_gettime(CLOCK_MONOTONIC, &now);
    }
}

int main(void)
{
    caller();
    return 0;
}
