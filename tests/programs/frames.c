/* Spins under frames of unusual shapes. Usage: frames [huge|untouched] */
#include <alloca.h>
#include <string.h>

#include "planted.h"

PLANTED void leaf(long duration_ms)
{
    SPIN(duration_ms);
}

PLANTED void with_alloca(size_t size_bytes)
{
    KEEP(memset(alloca(size_bytes), 1, size_bytes));
    leaf(8);
    STAY();
}

/* With both of these, gcc on x86-64 describes the frame by DWARF expressions. */
PLANTED void over_aligned(size_t size_bytes)
{
    _Alignas(256) char aligned[256];
    KEEP(aligned);
    KEEP(memset(alloca(size_bytes), 1, size_bytes));
    leaf(8);
    STAY();
}

PLANTED void large(void)
{
    char buffer[20 * 1024];
    KEEP(memset(buffer, 1, sizeof buffer));
    leaf(8);
    STAY();
}

/* Larger than any copy that perf events can make. */
PLANTED void huge(void)
{
    char buffer[160 * 1024];
    KEEP(memset(buffer, 1, sizeof buffer));
    leaf(200);
    STAY();
}

/* Leaves pages in the middle of the stack that were never made resident. */
PLANTED void untouched(void)
{
    char buffer[56 * 1024];
    KEEP(buffer);
    leaf(200);
    STAY();
}

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "huge") == 0) {
        huge();
    } else if (argc > 1) {
        untouched();
    } else {
        for (size_t round = 1; round <= 12; round++) {
            with_alloca(round * 700);
            over_aligned(round * 300);
            large();
        }
    }
    return 0;
}
