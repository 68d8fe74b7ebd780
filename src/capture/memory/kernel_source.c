#include "capture/memory/kernel_source.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/error.h"
#include "base/units.h"
#include "capture/bpf/session.h"
#include "capture/memory/prober.h"
#include "capture/trace/events.h"

typedef struct {
    Source source;
    Capture *capture;
    const MemoryOptions *options;
    BackendOptions loaded;
    BpfPrograms *programs;
    WaitingStacks *stacks;
    GArray *measuring_fds;
    int64_t end_ns;
    Prober *heap; /* these two are NULL unless they were asked for */
    Prober *gpu;
} KernelSource;

bool memory_command_has_own_malloc(const char *command)
{
    g_autofree char *path = geteuid() == 0 ? g_find_program_in_path(command) : NULL;
    int fd = path ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    if (fd < 0)
        return false;
    g_autoptr(Binary) binary = binary_new(BINARY_ELF, path, fd, NULL);
    Planner *planner = planner_new();
    g_autoptr(Plan) plan =
        planner_plan(planner, binary, (const char *[]){"malloc", NULL}, true, NULL);
    planner_free(planner);
    return plan && plan->functions->len;
}

static void handle_stack(void *owner, const Event *untyped)
{
    KernelSource *self = owner;
    const BpfStackEvent *event = (const BpfStackEvent *)untyped;
    TaskThread *thread = bpf_session_thread(self->capture->bpf, event);
    if (!thread)
        return;
    Stack stack = bpf_session_stack(self->capture->bpf, thread, event);
    waiting_stacks_add(self->stacks, thread->process->pid, event->record.payload[0], &stack);
}

static void post_call(void *owner, Cursor record)
{
    KernelSource *self = owner;
    BpfCall call;
    cursor_copy(&record, &call, sizeof call);
    prober_post(call.flags & CALL_IS_GPU ? self->gpu : self->heap, &call);
}

static void start_heap(KernelSource *self, int64_t hit_cost_ns)
{
    Sink *sink = self->capture->sink;
    const MemoryOptions *options = self->options;
    self->programs->bss->heap_interval_bytes = options->heap_interval_bytes;
    self->heap = prober_new(&heap_family, self->capture, options, self->stacks, hit_cost_ns);
    sink_set_number(sink, "heap_interval_bytes", options->heap_interval_bytes);
    sink->property(sink, "heap_method", "uprobes");
    const Target *target = self->capture->target;
    g_autofree char *limit =
        options->budget < 1
            ? g_strdup_printf(". A process is let go once that has taken 1 s more than %g%% of its "
                              "time%s",
                              100 * options->budget, target_wording(target, " (--budget)", ""))
            : g_strdup("");
    sink_warn(sink, "%s uses uprobes, which add about %s to each malloc and free%s",
              self->heap->name, units_duration(3 * hit_cost_ns).text, limit);
}

static bool start(Source *source, GError **error)
{
    KernelSource *self = (KernelSource *)source;
    BpfPrograms *programs = self->programs;
    if (self->loaded.marks_heap) {
        programs->links.take_marked_stack = bpf_program__attach(programs->progs.take_marked_stack);
        if (!programs->links.take_marked_stack)
            return fail_errno(error, "cannot watch system calls for --heap");
    }
    if (!self->loaded.probes_heap && !self->loaded.probes_gpu)
        return true;
    if (!probe_events_exist("uprobe")) {
        return fail(error, ERROR_UNSUPPORTED,
                    "%s needs uprobes, which this kernel lacks "
                    "(CONFIG_UPROBE_EVENTS).",
                    target_wording(self->capture->target,
                                   self->loaded.probes_gpu ? "--gpu" : "This --heap",
                                   PROBER_AGENT_NAME));
    }
    int64_t hit_cost_ns = probe_events_measure_user_ns(
        bpf_program__fd(self->loaded.probes_gpu ? programs->progs.leave_gpu
                                                : programs->progs.leave_heap),
        self->measuring_fds);
    if (self->loaded.probes_heap)
        start_heap(self, hit_cost_ns);
    if (self->loaded.probes_gpu) {
        self->gpu =
            prober_new(&gpu_family, self->capture, self->options, self->stacks, hit_cost_ns);
        self->capture->sink->property(self->capture->sink, "gpu_api", "cuda");
    }
    return true;
}

static void drain(Source *source)
{
    KernelSource *self = (KernelSource *)source;
    if (self->heap)
        prober_drain(self->heap);
    if (self->gpu)
        prober_drain(self->gpu);
}

static void stop(Source *source)
{
    KernelSource *self = (KernelSource *)source;
    __atomic_store_n(&self->programs->bss->has_memory_ended, true, __ATOMIC_RELAXED);
    self->end_ns = clock_now_ns();
}

static void finish(KernelSource *self, Prober *prober, const char *explanation)
{
    if (!prober)
        return;
    if (self->end_ns && !self->capture->target->roster &&
        !__atomic_load_n(&prober->has_probed, __ATOMIC_RELAXED))
        self->capture->sink->warning(self->capture->sink, explanation);
    prober_free(prober, self->end_ns, self->measuring_fds);
}

static void free_source(Source *source)
{
    g_autofree KernelSource *self = (KernelSource *)source;
    finish(self, self->heap,
           "--heap found no malloc to probe. A static program needs its symbols, and Go has an "
           "allocator of its own");
    finish(self, self->gpu,
           "--gpu recorded nothing: no process loaded CUDA (libcuda.so or its runtime)");
    probe_events_close(self->measuring_fds);
    g_array_unref(self->measuring_fds);
    waiting_stacks_free(self->stacks);
}

Source *memory_kernel_source_new(Capture *capture, const MemoryOptions *options,
                                 const BackendOptions *programs)
{
    KernelSource *self = g_new(KernelSource, 1);
    *self = (KernelSource){{start, drain, stop, free_source},
                           capture,
                           options,
                           *programs,
                           bpf_session_programs(capture->bpf),
                           waiting_stacks_new(),
                           .measuring_fds = g_array_new(FALSE, FALSE, sizeof(int))};
    BpfListener listener = {"memory", handle_stack, post_call, self, programs->probes_heap};
    bpf_session_listen(capture->bpf, BPF_SLOT_MEMORY, &listener);
    bpf_session_listen(capture->bpf, BPF_SLOT_MEMORY_SPARE, &listener);
    return &self->source;
}

WaitingStacks *memory_kernel_source_stacks(Source *source)
{
    return ((KernelSource *)source)->stacks;
}
