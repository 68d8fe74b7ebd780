#include "capture/backend.h"

#include "base/error.h"
#include "capture/bpf/sources.h"

const char *backend_name(Backend backend)
{
    return (const char *[]){"auto", "bpf", "perf"}[backend];
}

bool backend_open(Capture *capture, const BackendOptions *options, Source **source, char **reason,
                  GError **error)
{
    g_autoptr(GError) refusal = NULL;
    *source = options->backend == BACKEND_PERF ? NULL : bpf_session_new(capture, options, &refusal);
    /* Whoever gives a BTF file means the bpf back end, and should hear what is wrong with it. */
    if (refusal && (options->backend == BACKEND_BPF || refusal->code == ERROR_INPUT)) {
        return fail(error, refusal->code, "cannot use the bpf back end: %s. '%s' works without it.",
                    refusal->message,
                    target_wording(capture->target, "--backend perf", "sonde.backend: perf"));
    }
    const char *wish =
        target_wording(capture->target, "asked for with --backend", "asked for by sonde.backend");
    *reason = g_strdup(options->backend != BACKEND_AUTO ? wish
                       : refusal                        ? refusal->message
                                                        : "this kernel can unwind stacks in BPF");
    return true;
}
