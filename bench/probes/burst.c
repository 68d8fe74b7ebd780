/* Makes as many back-to-back spans as its argument says, and prints its CPU time in nanoseconds. */
#include <sonde.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

int main(int argc, char **argv)
{
    struct timespec start, end;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
    for (long left = argc > 1 ? strtol(argv[1], NULL, 10) : 0; left > 0; left--) {
        SONDE_SCOPE("burst");
    }
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &end);
    printf("%.0f\n", (end.tv_sec - start.tv_sec) * 1e9 + (end.tv_nsec - start.tv_nsec));
    return 0;
}
