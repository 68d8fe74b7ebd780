#include "capture/sampling.h"

#include <inttypes.h>

#include "base/error.h"
#include "capture/bpf/sources.h"
#include "capture/perf/sampler.h"

Source *sampling_new(Capture *capture, const SamplingOptions *options, GError **error)
{
    /* Faster than this, the kernel would throttle, and samples would stand for unequal times. */
    int64_t limit_hz = procfs_kernel_setting("perf_event_max_sample_rate", INT32_MAX);
    if (options->frequency_hz > limit_hz) {
        error_set(error, ERROR_USAGE,
                  "cannot sample at %d Hz: kernel.perf_event_max_sample_rate is %" PRId64
                  ". Give a lower -F.",
                  options->frequency_hz, limit_hz);
        return NULL;
    }

    return capture->bpf ? bpf_sampler_new(capture, options, error)
                        : perf_sampler_new(capture, options, error);
}
