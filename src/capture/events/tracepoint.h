/* The kernel's tracepoints, and the layout of their records, as tracefs describes them. */
#pragma once

#include "capture/events/spec.h"

/* Appends an EventSpec for each that matches "SYSTEM:NAME", in which both parts may be globs. */
bool tracepoints_find(const char *pattern, GPtrArray *specs, GError **error);

/* Fills in `spec` from the text of a `format` file. */
bool tracepoint_parse_format(const char *format, EventSpec *spec);

/* Appends each field of a record to `fields` (see model/event.h). */
void tracepoint_read_fields(const EventSpec *spec, Cursor record, GByteArray *fields);
