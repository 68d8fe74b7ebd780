/* Exits after 3 ms of CPU time, well under a period at 99 Hz. */
#include "planted.h"

int main(void)
{
    SPIN(3);
    return 0;
}
