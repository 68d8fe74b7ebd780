/* What all users of perf_event_open() need. */
#pragma once

#include <linux/perf_event.h>

#include "capture/target.h"

/* Gives a descriptor that closes at exec, or -1 and errno. `group_fd` may be -1. */
int perf_open(struct perf_event_attr *attributes, int subject, int cpu, int group_fd,
              unsigned long flags);

/* Sets *error from errno, with how to get permission where that is missing. `verb` is "sample". */
bool perf_fail_to_open(const char *verb, const Target *target, GError **error);

/* The CPUs that are online and, unless it is NULL, in `list`: a new array of int. */
GArray *perf_list_cpus(const char *list, GError **error);

/* There is a descriptor for each thread and CPU and for each mapped file, and rings are locked. */
void perf_raise_limits(void);
