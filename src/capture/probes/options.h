/* What the user asks of the probes inside targets. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define PROBE_MAX_LEVEL 2

typedef struct {
    bool reads_members; /* of a roster; any other target's probes are always read */
    uint32_t level;
    double budget;       /* the share of a thread's time that its probes may take */
    bool governs_manual; /* function hooks are always governed */
    char **patterns;     /* of --trace, ending in NULL; may be NULL itself */
    bool records_waits;
    bool has_uprobes; /* set by the recorder; their source then says which patterns miss */
} ProbeOptions;
