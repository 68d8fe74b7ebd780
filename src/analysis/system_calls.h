/* System calls by name, by file and by device, and where the slow ones were made. */
#pragma once

#include "store/filter.h"

typedef struct {
    int32_t error;
    int64_t count;
} ErrorCount;

/* A table leaves NULL what it does not group by. Strings are borrowed, in any bytes. */
typedef struct {
    const char *name;
    const char *file;
    int64_t request;      /* an ioctl's, or -1 */
    GPtrArray *functions; /* printable, innermost first */
    int64_t count;
    int64_t failed;
    int64_t total_ns;
    int64_t max_ns;
    int64_t bytes;
    GArray *errors; /* ErrorCount, commonest first; NULL if there are none */
} CallTotals;

/* Each table holds CallTotals, longest first. */
typedef struct {
    int64_t slow_ns;
    GPtrArray *calls;  /* by name */
    GPtrArray *files;  /* by file */
    GPtrArray *ioctls; /* by file and request */
    GPtrArray *slow;   /* by name, file and functions */
} SystemCallSummary;

/* Sets *summary to NULL if system calls were not recorded, or the filter leaves none. */
bool system_calls_summarise(const Filter *filter, SystemCallSummary **summary, GError **error);
void system_calls_free(SystemCallSummary *summary);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SystemCallSummary, system_calls_free)
