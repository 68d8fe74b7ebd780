/* Spends nearly all of its time in the kernel, reading /dev/zero. */
#include <fcntl.h>

#include "planted.h"

static char buffer[256 * 1024];

PLANTED void reader(int descriptor)
{
    FOR_CPU_MS (200)
        SYSTEM_CALL(SYS_read, descriptor, buffer, sizeof buffer);
}

int main(void)
{
    int descriptor = open("/dev/zero", O_RDONLY);
    if (descriptor < 0)
        return 1;
    reader(descriptor);
    return 0;
}
