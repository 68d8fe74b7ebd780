/* Takes the place of this folder in a build without BPF. */
#include "base/error.h"
#include "capture/bpf/sources.h"

static Source *refuse(GError **error)
{
    error_set(error, ERROR_UNSUPPORTED, "this sonde was built without BPF");
    return NULL;
}

bool bpf_try(GError **error)
{
    return refuse(error) != NULL;
}

Source *bpf_session_new(G_GNUC_UNUSED Capture *capture, G_GNUC_UNUSED const BackendOptions *options,
                        GError **error)
{
    return refuse(error);
}

Source *bpf_sampler_new(G_GNUC_UNUSED Capture *capture,
                        G_GNUC_UNUSED const SamplingOptions *options, GError **error)
{
    return refuse(error);
}

Source *bpf_scheduler_new(G_GNUC_UNUSED Capture *capture, G_GNUC_UNUSED const SchedOptions *options,
                          GError **error)
{
    return refuse(error);
}
