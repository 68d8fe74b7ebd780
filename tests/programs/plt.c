/* Calls a tiny function of libc, so that much of the time is in its PLT stub. Under LD_BIND_NOT=1
 * every call goes through the lazy binder. Build it with -fno-builtin. */
#include <stdlib.h>

#include "planted.h"

PLANTED void caller(void)
{
    FOR_CPU_MS (300) {
        for (long turn = 0; turn < 1000; turn++)
            KEEP(labs(turn));
    }
}

int main(void)
{
    caller();
    return 0;
}
