/* The source that keeps the task registry true, from perf's records of mmap, exec, fork, exit and
 * renaming. Both back ends rely on it. */
#pragma once

#include "capture/source.h"

Source *side_band_new(Capture *capture, GError **error);
