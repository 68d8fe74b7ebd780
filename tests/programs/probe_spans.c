/* Programs that use sonde.h as it is meant, with answers known beforehand. */
#include <pthread.h>
#include <unistd.h>

#include "probe_scenario.h"

/* Prints for each turn the clock just outside and just inside the span, at both of its ends. */
static void durations(void)
{
    for (int turn = 0; turn < 40; turn++) {
        long long before = now_ns(), first, last;
        {
            SONDE_SCOPE_ARG("outer", turn);
            first = now_ns();
            spin(20000LL * turn);
            for (int i = 0; i < 3; i++) {
                SONDE_SCOPE("inner");
                spin(50000);
            }
            last = now_ns();
        }
        printf("%lld %lld %lld %lld\n", before, first, last, now_ns());
    }
}

/* A counter marks each hundredth call, so the work has the same period as the sampling. */
static void sampled(void)
{
    for (int i = 0; i < 1000000; i++) {
        SONDE_SCOPE_SAMPLED("tiny", 100);
        if (i % 100 == 0)
            SONDE_COUNTER("turn", i);
    }
}

static void counts(void)
{
    for (int i = 0; i < 3000000; i++) {
        if (SONDE_BRANCH("third", i % 3 == 0))
            (void)SONDE_CASE("sign", i % 2 ? -1 : 1);
    }
    for (int i = 0; i < 6000; i++)
        (void)SONDE_CASE("many", i % 2000);
}

static void names(void)
{
    char name[400];
    memset(name, 'x', sizeof name - 1);
    name[sizeof name - 1] = 0;
    SONDE_END(SONDE_BEGIN_NAMED(name));
    for (int i = 0; i < 10000; i++) {
        snprintf(name, sizeof name, "job-%d", i % 5000);
        SONDE_SCOPE_NAMED(name);
    }
}

static void *finish_spans(void *data)
{
    sonde_span *spans = data;
    for (int i = 0; i < 100; i++)
        SONDE_END(spans[i]);
    return NULL;
}

static void *start_spans(void *data)
{
    sonde_span *spans = data;
    for (int i = 0; i < 100; i++)
        spans[i] = SONDE_BEGIN("left-behind");
    return NULL;
}

static void run_thread(void *(*function)(void *), void *data)
{
    pthread_t thread;
    require(pthread_create(&thread, NULL, function, data) == 0);
    pthread_join(thread, NULL);
}

static void handed_over(void)
{
    sonde_span spans[100];
    for (int i = 0; i < 100; i++)
        spans[i] = SONDE_BEGIN_ASYNC_ARG("request", i);
    spin(1000000);
    run_thread(finish_spans, spans);
    run_thread(start_spans, spans);
    finish_spans(spans);
}

static void *work_briefly(void *data)
{
    SONDE_SCOPE("brief");
    SONDE_SCOPE_NAMED("shared-name");
    SONDE_SCOPE_SAMPLED("shared-sample", 1);
    return SONDE_BRANCH("has-data", data);
}

static void threads(void)
{
    for (int round = 0; round < 100; round++) {
        pthread_t group[10];
        for (int i = 0; i < 10; i++)
            require(pthread_create(&group[i], NULL, work_briefly, NULL) == 0);
        for (int i = 0; i < 10; i++)
            pthread_join(group[i], NULL);
    }
}

static void *work_in_step(void *barrier)
{
    pthread_barrier_wait(barrier);
    work_briefly(NULL);
    pthread_barrier_wait(barrier);
    return NULL;
}

/* No thread ends before all have worked, so none gets another's ring by way of the recorder. */
static void crowd(void)
{
    pthread_barrier_t barrier;
    pthread_t group[10];
    pthread_barrier_init(&barrier, NULL, 10);
    for (int i = 0; i < 10; i++)
        require(pthread_create(&group[i], NULL, work_in_step, &barrier) == 0);
    for (int i = 0; i < 10; i++)
        pthread_join(group[i], NULL);
}

static void burst(void)
{
    for (int i = 0; i < 5000000; i++) {
        SONDE_SCOPE("burst");
    }
}

/* Runs until its input ends, with a turn for each line, and says which levels are on. */
static void on_demand(void)
{
    SONDE_SCOPE("whole-run");
    for (int byte; (byte = getchar()) != EOF;) {
        if (byte == 't') {
            SONDE_SCOPE("turn");
            SONDE_SCOPE_L(2, "detail");
            (void)SONDE_BRANCH("taken", 1);
        } else if (byte == 'f' && fork() == 0) {
            SONDE_END(SONDE_BEGIN("child"));
            puts("forked");
            _exit(0);
        } else if (byte == '\n') {
            SONDE_COUNTER("poll", 0);
            printf("%u\n", *sonde_levels_on);
        }
    }
}

/* Calls a tiny span in a storm, and a rare one, for long enough that the governor can act. */
static void storm(void)
{
    long long calls = 0, rounds = 0;
    for (long long end_ns = now_ns() + 600000000; now_ns() < end_ns; rounds++) {
        SONDE_SCOPE("rare");
        for (int i = 0; i < 1000; i++, calls++) {
            SONDE_SCOPE("storm");
        }
        spin(200000);
    }
    printf("%lld %lld\n", calls, rounds);
}

int main(int argc, char **argv)
{
    static const Scenario scenarios[] = {
        {"durations", durations},     {"sampled", sampled}, {"counts", counts}, {"names", names},
        {"handed-over", handed_over}, {"threads", threads}, {"burst", burst},   {"storm", storm},
        {"on-demand", on_demand},     {"crowd", crowd},     {NULL, NULL}};
    (void)argc;
    return play(scenarios, argv);
}
