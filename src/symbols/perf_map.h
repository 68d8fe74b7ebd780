/* A JIT's /tmp/perf-PID.map: lines of "START SIZE NAME", in hexadecimal, that it appends as it
 * compiles. Where ranges overlap, the later line wins. For use in a worker. */
#pragma once

#include <glib.h>
#include <stdint.h>

#define PERF_MAP_MAX_BYTES (256 << 20) /* lines past this are not read */

typedef struct PerfMap PerfMap;

PerfMap *perf_map_new(void);
void perf_map_free(PerfMap *map);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PerfMap, perf_map_free)

/* Reads the lines that are new, or all of them if the file was rewritten. `addresses` holds
 * ascending uint64_t. Returns a new array with a name or NULL for each. */
GPtrArray *perf_map_find(PerfMap *map, int fd, GArray *addresses);
