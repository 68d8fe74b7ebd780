/* Off-CPU time and the scheduler's timeline, as far as perf's own records tell them: when a thread
 * leaves a CPU and gets one, where it does, and its page faults. */
#pragma once

#include "capture/sched/options.h"
#include "capture/source.h"

Source *perf_scheduler_new(Capture *capture, const SchedOptions *options, uint32_t stack_bytes,
                           GError **error);
