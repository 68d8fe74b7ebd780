/* Starts `sonde record` for a program that has the tracer but was not launched by Sonde. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#pragma GCC visibility push(hidden)

/* Returns once the recorder has the channel. The program's exit then waits for the recording to be
 * whole; after a crash the recorder finishes it alone. */
bool recorder_spawn(GError **error);

#pragma GCC visibility pop
