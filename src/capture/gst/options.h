/* What --gst asks for. */
#pragma once

#include <stdbool.h>

typedef struct {
    bool is_on;
    const char *measures; /* the tracer's parameters, as typed; may be empty */
    bool has_tracer;      /* the target runs it already, and has started us */
    bool is_agent;        /* joins those tracers that wait for an agent, whenever they come */
} PipelineOptions;
