/* Puts the target's cycles and instructions into the recording, as series of the whole target. */
#pragma once

#include "capture/source.h"

/* NULL where they cannot be counted, which is no error. */
Source *ipc_source_new(Capture *capture, int64_t interval_ns);
