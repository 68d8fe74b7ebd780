/* Spins in one function until it is killed. */
#include "planted.h"

PLANTED static void spin_for_ever(void)
{
    for (;;)
        STAY();
}

int main(void)
{
    spin_for_ever();
}
