/* What `record -e` asks for. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    const GPtrArray *specs; /* EventSpec; may be NULL */
    /* These two are for events that have neither of their own. */
    uint64_t period;      /* 0 if not given */
    int frequency_hz;     /* of hardware events and clocks; the others are taken one by one */
    uint32_t stack_bytes; /* 0 if not given */
    bool takes_stacks;
} EventOptions;
