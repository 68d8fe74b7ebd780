/* The patterns of --trace: GLOB, or LIBRARY:GLOB. */
#pragma once

#include <stdbool.h>

/* GLOB is a shell pattern for a whole function name. LIBRARY is a binary's path, or a pattern for
 * its file name, which may stop before a dot: "libz" stands for libz.so.1. "::" separates nothing.
 */
bool trace_pattern_matches(const char *pattern, const char *binary_path, const char *function);

/* The pattern without its library. */
const char *trace_pattern_glob(const char *pattern);

/* The LIBRARY that stands for the kernel. */
#define TRACE_KERNEL "kernel"
bool trace_pattern_is_kernel(const char *pattern);
