/* Puts the counters of the machine and of the target into the recording, from a thread of its own.
 */
#pragma once

#include "capture/source.h"

#define SYSTEM_DEFAULT_INTERVAL_NS INT64_C(1000000000)
#define SYSTEM_LEAST_INTERVAL_NS INT64_C(10000000)

Source *system_source_new(Capture *capture, int64_t interval_ns);

/* Takes the last reading and ends the thread. It may wait for a driver, so it is called before the
 * sources are stopped, and not on the drain thread. It must be called before the source is freed.
 */
void system_source_finish(Source *source);
