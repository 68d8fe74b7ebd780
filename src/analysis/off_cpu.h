/* Off-CPU time by the place in the program that waited. */
#pragma once

#include "store/profile.h"

typedef struct {
    int64_t
        total_ns; /* more than the sum of the next two where the back end cannot tell them apart */
    int64_t blocked_ns;
    int64_t runnable_ns;
} WaitTimes;

/* Threads of one name that wait in the same few innermost functions. */
typedef struct {
    const char *thread;   /* borrowed, in any bytes */
    GPtrArray *functions; /* printable, innermost first */
    WaitTimes times;
} WaitPlace;

typedef struct {
    WaitTimes times;
    int64_t min_block_ns;
    GPtrArray *places; /* WaitPlace, longest first */
} OffCpu;

/* A WaitPlace's functions. They start at the program's call into the C library, or into the kernel,
 * since what lies beneath is the same for every caller. */
GPtrArray *wait_place_functions(const Recording *recording, const RecordedStack *stack);

/* Sets *summary to NULL if off-CPU time was not recorded, or the filter leaves none. */
bool off_cpu_summarise(const Filter *filter, OffCpu **summary, GError **error);
void off_cpu_free(OffCpu *summary);
