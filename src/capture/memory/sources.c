#include "capture/memory/sources.h"

#include "base/error.h"
#include "capture/memory/kernel_source.h"
#include "capture/memory/shim_source.h"

void memory_choose_programs(const Target *target, const MemoryOptions *options,
                            BackendOptions *backend)
{
    backend->probes_gpu = options->records_gpu;
    if (!options->heap_interval_bytes)
        return;
    backend->probes_heap = target->kind != TARGET_COMMAND || options->heap_method == HEAP_UPROBES ||
                           (options->heap_method == HEAP_AUTO && backend->backend != BACKEND_PERF &&
                            memory_command_has_own_malloc(options->command));
    backend->marks_heap = !backend->probes_heap;
}

bool memory_open_sources(Capture *capture, const MemoryOptions *options,
                         const BackendOptions *backend, const char *reason, MemorySources *sources,
                         GError **error)
{
    bool may_preload =
        capture->target->kind == TARGET_COMMAND && options->heap_method != HEAP_UPROBES;
    if (!capture->bpf && backend->probes_gpu) {
        return fail(error, ERROR_UNSUPPORTED,
                    "--gpu needs root and the bpf back end, not perf (%s).", reason);
    }
    if (!capture->bpf && backend->probes_heap && !may_preload) {
        return fail(error, ERROR_UNSUPPORTED,
                    "--heap by uprobes, as for a running process, needs root and the bpf back end, "
                    "not perf (%s). Start the program with 'sonde record --heap -- COMMAND'.",
                    reason);
    }
    if (capture->bpf && (backend->marks_heap || backend->probes_heap || backend->probes_gpu))
        sources->kernel = memory_kernel_source_new(capture, options, backend);
    if (!options->heap_interval_bytes || (capture->bpf && backend->probes_heap))
        return true;
    sources->shim = shim_source_new(
        capture, options, sources->kernel ? memory_kernel_source_stacks(sources->kernel) : NULL,
        error);
    return sources->shim;
}
