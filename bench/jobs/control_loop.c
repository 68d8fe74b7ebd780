/* A control loop whose turns each have two inner spans. One turn in 250 is late, by sleeping or by
 * computing.
 *
 * Usage: control_loop TURNS PERIOD_NS */
#include <sonde.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <time.h>

#define NS_PER_S 1000000000L

static long now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * NS_PER_S + now.tv_nsec;
}

static void sleep_until(long time_ns)
{
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME,
                    &(struct timespec){time_ns / NS_PER_S, time_ns % NS_PER_S}, NULL);
}

static void compute_for(long length_ns)
{
    for (long end_ns = now_ns() + length_ns; now_ns() < end_ns;)
        continue;
}

static void run_turn(long turn, long period_ns)
{
    SONDE_SCOPE("control");
    {
        SONDE_SCOPE("sense");
        compute_for(period_ns / 10);
        if (turn % 500 == 250)
            sleep_until(now_ns() + 3 * period_ns);
    }
    SONDE_SCOPE("plan");
    compute_for(turn % 500 == 0 ? 3 * period_ns : period_ns / 10);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    long turns = strtol(argv[1], NULL, 10), period_ns = strtol(argv[2], NULL, 10);
    prctl(PR_SET_TIMERSLACK, 1);
    for (long turn = 1; turn <= turns; turn++) {
        run_turn(turn, period_ns);
        sleep_until((now_ns() / period_ns + 1) * period_ns);
    }
    return 0;
}
