/* Every 200 us by the clock: a sleep and 6 page faults. */
#define _GNU_SOURCE 1
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define TURN_NS 200000L
#define PAGES 6

int main(void)
{
    size_t page = getpagesize();
    char *pages = mmap(NULL, PAGES * page, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct timespec due;
    clock_gettime(CLOCK_MONOTONIC, &due);
    for (;;) {
        for (int i = 0; i < PAGES; i++)
            pages[i * page] = 1;
        madvise(pages, PAGES * page, MADV_DONTNEED);
        due.tv_sec += (due.tv_nsec + TURN_NS) / 1000000000;
        due.tv_nsec = (due.tv_nsec + TURN_NS) % 1000000000;
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
    }
}
