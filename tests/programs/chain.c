/* Half of the time is in alpha;leaf, 30% in beta;delta;leaf and 20% in beta itself.
 * Usage: chain [ROUNDS], of 30 ms each. */
#include <stdlib.h>

#include "planted.h"

PLANTED void leaf(long duration_ms)
{
    SPIN(duration_ms);
}

PLANTED void alpha(void)
{
    leaf(15);
    STAY();
}

PLANTED void delta(void)
{
    leaf(9);
    STAY();
}

PLANTED void beta(void)
{
    delta();
    SPIN(6);
}

int main(int argc, char **argv)
{
    for (long rounds = argc > 1 ? strtol(argv[1], NULL, 10) : 10; rounds > 0; rounds--) {
        alpha();
        beta();
    }
    return 0;
}
