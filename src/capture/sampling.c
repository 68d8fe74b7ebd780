#include "capture/sampling.h"

#include <inttypes.h>

#include "base/clock.h"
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

typedef struct {
    Event event;
    int64_t period_ns;
} PeriodChange;

static void apply_period(void *period, const Event *event)
{
    ((SamplingPeriod *)period)->present_ns = ((const PeriodChange *)event)->period_ns;
}

bool sampling_period_follow(SamplingPeriod *period, Capture *capture)
{
    int64_t wanted_ns = NS_PER_S / __atomic_load_n(&capture->frequency_hz, __ATOMIC_RELAXED);
    if (wanted_ns == period->set_ns)
        return false;
    period->set_ns = wanted_ns;
    PeriodChange *change = g_new(PeriodChange, 1);
    *change = (PeriodChange){{clock_now_ns(), sizeof *change, apply_period, period}, wanted_ns};
    sequencer_post(capture->sequencer, &change->event);
    return true;
}
