/* Built twice into one program, once with -DSECOND, so that two files each have a static `work`.
 * The first spends part of its time on lines of a third file, as after an #include. */
#include <time.h>

#define SPIN_UNTIL(ticks)                                                                          \
    while (clock() < (ticks))                                                                      \
        for (volatile int i = 0; i < 200000; i++)

void second(void);

#ifdef SECOND
#line 1 "second.c"
static void work(void)
{
    SPIN_UNTIL(CLOCKS_PER_SEC * 4 / 10);
}

void second(void)
{
    work();
}
#else
#line 1 "first.c"
static void work(void)
{
    SPIN_UNTIL(CLOCKS_PER_SEC * 2 / 10);
#line 1 "included.c"
    SPIN_UNTIL(CLOCKS_PER_SEC * 3 / 10);
}

int main(void)
{
    work();
    second();
    return 0;
}
#endif
