/* Times short batches of probes on request. Each line of input names a case; the answer is the
 * thread's CPU time for each call, in nanoseconds. */
#include <sonde.h>
#include <stdio.h>
#include <string.h>

#include "wire/ticks.h"

#define CALLS 50000
#define SITES 5000
#define KEPT __attribute__((noinline))
#define UNINSTRUMENTED __attribute__((no_instrument_function))
#define REPEAT(statement)                                                                          \
    for (int i = 0; i < CALLS; i++) {                                                              \
        statement;                                                                                 \
        __asm__ volatile("" ::: "memory");                                                         \
    }

/* The only instrumented function. */
static KEPT void traced(void)
{
    __asm__ volatile("");
}

static UNINSTRUMENTED void empty(void)
{
    REPEAT((void)0)
}

static UNINSTRUMENTED void timestamps(void)
{
    static volatile uint64_t start, end;
    REPEAT(start = ticks_counter(); end = ticks_counter())
    (void)(start + end);
}

static UNINSTRUMENTED void span(void)
{
    REPEAT(SONDE_SCOPE("span"))
}

static UNINSTRUMENTED void argument(void)
{
    REPEAT(SONDE_SCOPE_ARG("argument", i))
}

static UNINSTRUMENTED void deadline(void)
{
    REPEAT(SONDE_DEADLINE("deadline", 1000))
}

static UNINSTRUMENTED void named(void)
{
    REPEAT(SONDE_SCOPE_NAMED("a-run-time-name"))
}

static UNINSTRUMENTED void sampled(void)
{
    REPEAT(SONDE_SCOPE_SAMPLED("sampled", 100))
}

static UNINSTRUMENTED void branch(void)
{
    REPEAT((void)SONDE_BRANCH("branch", i & 1))
}

static UNINSTRUMENTED void counter(void)
{
    REPEAT(SONDE_COUNTER("counter", i))
}

static UNINSTRUMENTED void call(void){REPEAT(traced())}

/* clang-format off */
#define SITE(name) { SONDE_SCOPE(#name); }
#define TEN(f, n) f(n##0) f(n##1) f(n##2) f(n##3) f(n##4) f(n##5) f(n##6) f(n##7) f(n##8) f(n##9)
#define TEN_SITES(n) SITE(n##0) SITE(n##1) SITE(n##2) SITE(n##3) SITE(n##4) \
                     SITE(n##5) SITE(n##6) SITE(n##7) SITE(n##8) SITE(n##9)
#define DEFINE_HUNDRED(n) static KEPT UNINSTRUMENTED void n(void) { TEN(TEN_SITES, n) }
#define CALL_HUNDRED(n) n();
#define TEN_OUTER(f, n) f(n##0) f(n##1) f(n##2) f(n##3) f(n##4) f(n##5) f(n##6) f(n##7) f(n##8) f(n##9)
#define FIFTY(f) TEN_OUTER(f, a) TEN_OUTER(f, b) TEN_OUTER(f, c) TEN_OUTER(f, d) TEN_OUTER(f, e)
FIFTY(DEFINE_HUNDRED)

static UNINSTRUMENTED void distinct(void)
{
    for (int i = 0; i < CALLS / SITES; i++) {
        FIFTY(CALL_HUNDRED)
    }
}
/* clang-format on */

static UNINSTRUMENTED double cpu_time_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1e9 + now.tv_nsec;
}

UNINSTRUMENTED int main(void)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {{"empty", empty},       {"timestamps", timestamps}, {"span", span},
                 {"argument", argument}, {"deadline", deadline},     {"named", named},
                 {"sampled", sampled},   {"branch", branch},         {"counter", counter},
                 {"call", call},         {"distinct", distinct}};
    for (char name[32]; scanf("%31s", name) == 1; fflush(stdout)) {
        for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
            if (strcmp(name, cases[i].name) != 0)
                continue;
            double start_ns = cpu_time_ns();
            cases[i].run();
            printf("%f\n", (cpu_time_ns() - start_ns) / CALLS);
        }
    }
    return 0;
}
