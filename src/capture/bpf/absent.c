/* Takes the place of this folder in a build without BPF. */
#include "base/error.h"
#include "capture/bpf/sampler.h"

Source *bpf_sampler_new(G_GNUC_UNUSED Capture *capture,
                        G_GNUC_UNUSED const SamplingOptions *options, GError **error)
{
    error_set(error, ERROR_UNSUPPORTED, "this sonde was built without BPF");
    return NULL;
}
