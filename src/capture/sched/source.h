/* Records off-CPU time and the scheduler, on whichever back end was opened. */
#pragma once

#include "capture/sampling.h"
#include "capture/sched/options.h"

Source *scheduler_new(Capture *capture, const SchedOptions *options,
                      const SamplingOptions *sampling, GError **error);
