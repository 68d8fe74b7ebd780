/* The destination that commits a recording, with the names of its frames, on a thread of its own:
 * often enough that a killed recorder loses less than a second. */
#pragma once

#include "recorder/destination.h"
#include "recorder/kernel_naming.h"

/* If it succeeds, it takes what `early` points to, which may be NULL. */
Destination *committer_start(const char *path, EarlySymbols **early, GError **error);
