/* For programs that play one of several scenarios, named by their first argument. */
#pragma once

#include <sonde.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define UNINSTRUMENTED __attribute__((no_instrument_function))

typedef struct {
    const char *name;
    void (*play)(void);
} Scenario;

static char **scenario_arguments;

static inline UNINSTRUMENTED long long now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static inline UNINSTRUMENTED void spin(long long duration_ns)
{
    for (long long end_ns = now_ns() + duration_ns; now_ns() < end_ns;)
        continue;
}

static inline UNINSTRUMENTED void require(int condition)
{
    if (!condition)
        abort();
}

/* The list ends with a scenario that has no name. */
static inline UNINSTRUMENTED int play(const Scenario *scenario, char **argv)
{
    scenario_arguments = argv;
    setvbuf(stdout, NULL, _IOLBF, 0);
    for (; scenario->name; scenario++) {
        if (argv[1] && strcmp(argv[1], scenario->name) == 0) {
            scenario->play();
            return 0;
        }
    }
    return 2;
}
