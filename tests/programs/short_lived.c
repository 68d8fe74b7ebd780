/* Lives for ten milliseconds, half of them before main(). */
#include "planted.h"

PLANTED void leaf(long duration_ms)
{
    SPIN(duration_ms);
}

PLANTED __attribute__((constructor)) void before_main(void)
{
    leaf(5);
    STAY();
}

int main(void)
{
    leaf(5);
    return 0;
}
