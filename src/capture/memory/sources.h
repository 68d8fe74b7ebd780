/* Chooses and opens the sources of --heap and --gpu. */
#pragma once

#include "capture/backend.h"
#include "capture/memory/options.h"

/* Asks the back end for the programs that the options need. */
void memory_choose_programs(const Target *target, const MemoryOptions *options,
                            BackendOptions *backend);

typedef struct {
    Source *kernel; /* either may be NULL; they are to start in this order */
    Source *shim;
} MemorySources;

/* Borrows the options. `reason` says why the back end is not bpf, if it is not. On failure too, the
 * caller frees what `sources` holds. */
bool memory_open_sources(Capture *capture, const MemoryOptions *options,
                         const BackendOptions *backend, const char *reason, MemorySources *sources,
                         GError **error);
