/* The tracer's parameters, as in GST_TRACERS="sonde(proctime,queuelevel,filter=REGEX)". */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)

typedef struct {
    uint32_t wants;
    bool is_for_agent; /* it starts no recorder, and rests until an agent comes */
    GRegex *filter;    /* for the names of elements; or NULL */
} TracerOptions;

extern TracerOptions tracer_options;

/* Sets those from a list, which may be NULL. Returns a new array of warnings. */
GPtrArray *tracer_options_parse(const char *list);

#pragma GCC visibility pop
