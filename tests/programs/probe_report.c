/* Has one of everything that the span report shows, and then crashes. */
#include "probe_scenario.h"

int main(void)
{
    SONDE_SCOPE("whole-run");
    for (int turn = 0; turn < 30; turn++) {
        SONDE_DEADLINE("=control\033", 3000000);
        for (int i = 0; i < 100; i++) {
            SONDE_SCOPE_SAMPLED("a::name::that::is::too::long::for::its::column", 10);
            (void)SONDE_BRANCH("fourth", i % 4 == 0);
            (void)SONDE_CASE("digit", i % 10);
        }
        SONDE_COUNTER("depth", 10 - turn);
        SONDE_SCOPE_ARG("copy", turn % 3);
        spin(turn % 10 == 9 ? 4000000 : 10000);
    }
    abort();
}
