#include "capture/sampling.h"

#include <inttypes.h>

#include "base/error.h"
#include "capture/bpf/sampler.h"
#include "capture/perf/sampler.h"

const char *backend_name(Backend backend)
{
    return (const char *[]){"auto", "bpf", "perf"}[backend];
}

Source *sampling_new(Capture *capture, const SamplingOptions *options, Backend *chosen,
                     char **reason, GError **error)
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

    g_autoptr(GError) refusal = NULL;
    Source *source =
        options->backend == BACKEND_PERF ? NULL : bpf_sampler_new(capture, options, &refusal);
    *chosen = source ? BACKEND_BPF : BACKEND_PERF;
    /* Whoever gives a BTF file means the bpf back end, and should hear what is wrong with it. */
    if (refusal && (options->backend == BACKEND_BPF || refusal->code == ERROR_INPUT)) {
        error_set(error, refusal->code, "cannot use the bpf back end: %s. %s", refusal->message,
                  "--backend perf works without it.");
        return NULL;
    }
    *reason = g_strdup(options->backend != BACKEND_AUTO ? "asked for with --backend"
                       : refusal                        ? refusal->message
                                                        : "this kernel can unwind stacks in BPF");
    return source ? source : perf_sampler_new(capture, options, error);
}
