/* One process of the shell loop: it exits once it has had ten milliseconds of CPU time in all. */
#include <time.h>

int main(void)
{
    for (struct timespec used = {0}; used.tv_sec == 0 && used.tv_nsec < 10000000;) {
        for (volatile int i = 0; i < 20000; i++)
            continue;
        clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    }
    return 0;
}
