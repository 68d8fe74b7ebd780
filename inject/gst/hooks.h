/* The hooks on a buffer's way. Each looks up a slot, reads the clock and writes one record. */
#pragma once

#include <gst/gst.h>

#pragma GCC visibility push(hidden)

void hooks_register(GstTracer *tracer);

#pragma GCC visibility pop
