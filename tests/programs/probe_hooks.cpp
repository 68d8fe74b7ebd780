/* To be built with -finstrument-functions. It has no probes of its own. */
#include <csetjmp>

#include "probe_scenario.h"

#define KEPT __attribute__((noinline))

static volatile int sink;
static std::jmp_buf escape;

namespace work
{
KEPT void leaf()
{
    spin(20000);
}

KEPT void branch()
{
    leaf();
    leaf();
    sink = 1;
}

KEPT void descend(int depth, int how)
{
    if (depth)
        descend(depth - 1, how);
    else if (how == 1)
        std::longjmp(escape, 1);
    else if (how == 2)
        throw 1;
    sink = depth;
}

KEPT void catcher(int how)
{
    try {
        if (!setjmp(escape))
            descend(3, how);
    } catch (int) {
        sink = 0;
    }
    leaf();
}

KEPT void tiny()
{
    sink = 2;
}
} // namespace work

KEPT static void unmatched()
{
    work::branch();
    sink = 3;
}

static void calls()
{
    for (int i = 0; i < 50; i++)
        unmatched();
    work::descend(9, 0);
}

static void jumps()
{
    for (int i = 0; i < 20; i++)
        work::catcher(scenario_arguments[2][0] - '0');
}

static void very_deep()
{
    work::descend(20000, 0);
    work::leaf();
}

static void storm()
{
    long long count = 0, rounds = 0;
    for (long long end_ns = now_ns() + 600000000; now_ns() < end_ns; rounds++) {
        for (int i = 0; i < 1000; i++, count++)
            work::tiny();
        work::leaf();
        spin(30000);
    }
    printf("%lld %lld\n", count, rounds);
}

int main(int, char **argv)
{
    static const Scenario scenarios[] = {
        {"calls", calls}, {"jumps", jumps}, {"very-deep", very_deep}, {"storm", storm}, {}};
    return play(scenarios, argv);
}
