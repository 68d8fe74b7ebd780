/* Reads V8's strings, in any of their shapes. */
#pragma once

#include <glib.h>

#include "runtimes/v8/heap.h"

/* Takes some of a string's UTF-16 code units. */
typedef void (*V8UnitVisitor)(void *data, const uint16_t *units, size_t count);

/* Visits the first `max_units` in order. False if it is no string, or cannot be read. */
bool v8_visit_string(ScriptWalk *walk, uint64_t string, uint32_t max_units, V8UnitVisitor visit,
                     void *data);

/* Its start as UTF-8, or NULL likewise. */
char *v8_read_string(ScriptWalk *walk, uint64_t string);
