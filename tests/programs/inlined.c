/* Spends its time in main > outer > middle > inner, of which the last two are inlined. All but main
 * are local, so stripping takes their names. */
#include "planted.h"

__attribute__((always_inline)) static inline void inner(void)
{
    SPIN(60); /* in inner */
}

__attribute__((always_inline)) static inline void middle(void)
{
    inner(); /* in middle */
}

PLANTED static void outer(void)
{
    middle(); /* in outer */
}

int main(void)
{
    outer();
    STAY();
    return 0;
}
