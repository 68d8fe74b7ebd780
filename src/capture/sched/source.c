#include "capture/sched/source.h"

#include "capture/bpf/sources.h"
#include "capture/perf/scheduler.h"

Source *scheduler_new(Capture *capture, const SchedOptions *options,
                      const SamplingOptions *sampling, GError **error)
{
    return capture->bpf ? bpf_scheduler_new(capture, options, error)
                        : perf_scheduler_new(capture, options, sampling->stack_bytes, error);
}
