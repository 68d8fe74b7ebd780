/* A call that never returns is the last instruction of doomed(), so its return address is the
 * first of the next function. Build it with -Os and -fno-toplevel-reorder. */
#include <unistd.h>

#include "planted.h"

PLANTED _Noreturn void finish(void)
{
    SPIN(200);
    _exit(0);
}

PLANTED _Noreturn void doomed(void)
{
    char padding[200];
    KEEP(padding);
    finish();
}

PLANTED void bystander(void)
{
    STAY();
}

int main(void)
{
    doomed();
}
