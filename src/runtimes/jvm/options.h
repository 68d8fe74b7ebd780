/* The limits on what is kept of each JVM's symbols. */
#pragma once

#include "base/clock.h"

typedef struct {
    int64_t refresh_defer_ns; /* how long the table is kept before it is built afresh */
    int64_t max_size_bytes;
} JvmSymbolOptions;

#define JVM_SYMBOL_DEFAULTS ((JvmSymbolOptions){60 * NS_PER_S, 10 << 20})
