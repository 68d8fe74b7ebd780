/* The flags -e and --filter, which `record` and `stat` share. A filter is for the -e before it. */
#pragma once

#include "capture/events/spec.h"

/* For G_OPTION_ARG_CALLBACK. */
gboolean event_flags_note(const char *flag, const char *value, void *data, GError **error);

#define EVENT_FLAGS(description)                                                                   \
    {"event", 'e', 0, G_OPTION_ARG_CALLBACK, event_flags_note, description, "EVENT,..."},          \
    {                                                                                              \
        "filter", 0, 0, G_OPTION_ARG_CALLBACK, event_flags_note,                                   \
            "Only hits of the tracepoints in the -e before that pass, as in 'bytes > 4096'",       \
            "EXPRESSION"                                                                           \
    }

/* A new array of EventSpec, which is empty if there was no -e. */
GPtrArray *event_flags_read(GError **error);
