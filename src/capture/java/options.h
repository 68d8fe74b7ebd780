/* What the user asks of Java profiling. The keys are those of DeepFlow's agent. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "runtimes/jvm/limits.h"

typedef struct {
    bool is_on;
    uint32_t frequency_hz; /* 0 for that of the kernel's samples, up to the agent's highest */
    uint32_t max_depth;
    uint32_t ring_size;
    uint32_t cache_size;
    bool has_other_user;     /* a launched command does not run as we do */
    JvmSymbolLimits symbols; /* for the kernel's stacks, with or without the agent */
} JavaOptions;

/* These read "KEY=VALUE,...", which may be empty, over the defaults. */
bool java_options_parse(const char *text, JavaOptions *options, GError **error);
bool java_symbol_limits_parse(const char *text, JvmSymbolLimits *limits, GError **error);
