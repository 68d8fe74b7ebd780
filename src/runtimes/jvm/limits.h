/* Bounds the table of symbols that is kept for each JVM.
 *
 * A table that has reached `max_size_bytes` takes no new code until it is refreshed, by emptying
 * it. That is deferred until `refresh_defer_ns` after the last time. */
#pragma once

#include "base/clock.h"

#define JVM_DEFAULT_REFRESH_DEFER_NS (5 * NS_PER_S)
#define JVM_DEFAULT_SYMBOL_BYTES (32 << 20)

/* 0 stands for the default. */
typedef struct {
    int64_t refresh_defer_ns;
    int64_t max_size_bytes;
} JvmSymbolLimits;
