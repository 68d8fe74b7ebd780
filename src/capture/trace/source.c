#include "capture/trace/source.h"

#include "base/clock.h"
#include "base/error.h"
#include "capture/bpf/session.h"
#include "capture/trace/calls.h"
#include "capture/trace/events.h"
#include "capture/trace/kernel_functions.h"
#include "capture/trace/waits.h"
#include "capture/trace/watcher.h"
#include "capture/trace_pattern.h"

#define SWEEP_INTERVAL_NS (250 * NS_PER_MS)
#define MAX_WAIT_PERIOD 65536

typedef struct {
    Source source;
    Capture *capture;
    const ProbeOptions *options;
    BpfPrograms *programs;
    GPtrArray *user_patterns; /* ending in NULL */
    GArray *measuring_fds;
    int64_t end_ns;
    Calls *calls;
    /* Each of these is NULL unless it was asked for. */
    Catalog *catalog;
    Attacher *attacher;
    KernelFunctions *kernel;
    Waits *waits;
    /* The drain thread's. */
    LossCounter dropped;
    uint32_t dropped_total;
    int64_t swept_ns;
} Tracer;

typedef struct {
    Event event;
    BpfHit hit;
} HitEvent;

static void handle_user_hit(Tracer *tracer, TaskThread *thread, const BpfHit *hit)
{
    const Mapping *mapping =
        address_space_find(thread->process->space, hit->address, (int64_t)hit->header.time_ns);
    const SharedSite *site =
        mapping && tracer->catalog
            ? catalog_find_site(tracer->catalog, mapping->binary, hit->address - mapping->bias)
            : NULL;
    if (site)
        calls_hit_site(tracer->calls, thread, site, hit);
}

static void handle_hit(void *owner, const Event *event)
{
    Tracer *tracer = owner;
    const BpfHit *hit = &((const HitEvent *)event)->hit;
    TaskKey key = {.pid = (int32_t)hit->pid, .tid = (int32_t)hit->tid, .time_ns = event->time_ns};
    TaskThread *thread = key.tid > 0 ? tasks_find(tracer->capture->tasks, &key) : NULL;
    if (!thread || thread->process->is_held || key.pid == getpid())
        return;
    if (hit->kind == BPF_HIT_USER) {
        handle_user_hit(tracer, thread, hit);
    } else if (hit->kind == BPF_HIT_KERNEL_ENTRY) {
        Function *function = kernel_functions_find(tracer->kernel, hit->address);
        if (function)
            calls_enter_kernel(tracer->calls, thread, function, hit, 1);
    } else {
        if (hit->kind == BPF_HIT_WAIT_END)
            waits_add_cost(tracer->waits, (int64_t)hit->address);
        calls_leave_kernel(tracer->calls, thread, hit);
    }
}

static void post_hit(void *owner, Cursor record)
{
    Tracer *tracer = owner;
    if (sequencer_is_full(tracer->capture->sequencer)) {
        tracer->dropped.count++;
        tracer->dropped_total++;
        return;
    }
    HitEvent *event = g_new(HitEvent, 1);
    cursor_copy(&record, &event->hit, sizeof event->hit);
    if (event->hit.kind != BPF_HIT_WAIT_END)
        event->hit.losses += tracer->dropped_total;
    event->event = (Event){(int64_t)event->hit.header.time_ns, sizeof *event, handle_hit, tracer};
    sequencer_post(tracer->capture->sequencer, &event->event);
}

static void handle_wait(void *owner, const Event *event)
{
    Tracer *tracer = owner;
    const BpfStackEvent *wait = (const BpfStackEvent *)event;
    TaskThread *thread = bpf_session_thread(tracer->capture->bpf, wait);
    if (!thread || thread->process->pid == getpid())
        return;
    Stack stack = bpf_session_stack(tracer->capture->bpf, thread, wait);
    /* A wait's end repeats the time of its start in place of the count of losses. */
    BpfHit hit = {.header = wait->record.header,
                  .address = wait->record.payload[0],
                  .losses = (uint32_t)wait->record.header.time_ns};
    calls_enter_kernel(tracer->calls, thread, waits_classify(tracer->waits, &stack), &hit,
                       wait->record.payload[1]);
}

static void carry_out_verdict(void *data, Function *function, uint32_t period)
{
    Tracer *tracer = data;
    if (__atomic_load_n(&tracer->end_ns, __ATOMIC_RELAXED))
        return;
    if (function->probe.origin == ORIGIN_WAIT) {
        period = MIN(period, MAX_WAIT_PERIOD);
        __atomic_store_n(&tracer->programs->bss->wait_sampling_mask, period - 1, __ATOMIC_RELAXED);
        waits_set_period(tracer->waits, period);
        return;
    }
    __atomic_store_n(&function->is_over_budget, true, __ATOMIC_RELAXED);
    if (function->probe.origin == ORIGIN_KPROBE)
        kernel_functions_detach(tracer->kernel, function, tracer->capture->sink);
    else
        attacher_detach(tracer->attacher, function);
}

static void start_uprobes(Tracer *tracer)
{
    Capture *capture = tracer->capture;
    if (!probe_events_exist("uprobe")) {
        sink_warn(capture->sink, "this kernel has no uprobes (CONFIG_UPROBE_EVENTS), so --trace "
                                 "sees only code that is built with -finstrument-functions");
        return;
    }
    int program_fd = bpf_program__fd(tracer->programs->progs.hit_user);
    tracer->catalog = catalog_new(&(CatalogOptions){
        .flag = "--trace",
        .patterns = (const char *const *)tracer->user_patterns->pdata,
        .reserved = tracer->kernel ? kernel_functions_count(tracer->kernel) : 0,
        .hit_cost_ns = probe_events_measure_user_ns(program_fd, tracer->measuring_fds),
        .program_fd = program_fd,
        .sink = capture->sink});
    tracer->attacher = attacher_new(capture->target, tracer->catalog, capture->sink);
    watcher_add(capture->watcher, tracer->attacher);
}

static bool start_waits(Tracer *tracer, GError **error)
{
    BpfPrograms *programs = tracer->programs;
    tracer->waits = waits_new(tracer->capture->sink);
    programs->links.end_wait = bpf_program__attach(programs->progs.end_wait);
    if (programs->links.end_wait)
        programs->links.begin_wait = bpf_program__attach(programs->progs.begin_wait);
    return programs->links.begin_wait || fail_errno(error, "cannot watch system calls for --waits");
}

static bool start(Source *source, GError **error)
{
    Tracer *tracer = (Tracer *)source;
    tracer->dropped = (LossCounter){"trace", clock_now_ns(), 0};
    tracer->calls = calls_new(tracer->capture, tracer->options->budget, carry_out_verdict, tracer);
    if (tracer->kernel) {
        kernel_functions_attach(
            tracer->kernel, bpf_program__fd(tracer->programs->progs.hit_kernel_entry),
            bpf_program__fd(tracer->programs->progs.hit_kernel_return), tracer->capture->sink);
    }
    if (tracer->user_patterns->pdata[0])
        start_uprobes(tracer);
    return !tracer->options->records_waits || start_waits(tracer, error);
}

static void sweep(void *owner, G_GNUC_UNUSED const Event *event)
{
    calls_sweep(((Tracer *)owner)->calls);
}

static void drain(Source *source)
{
    Tracer *tracer = (Tracer *)source;
    capture_count_losses(tracer->capture, &tracer->dropped, clock_now_ns());
    sequencer_post_tick(tracer->capture->sequencer, &tracer->swept_ns, SWEEP_INTERVAL_NS, sweep,
                        tracer);
}

static void stop(Source *source)
{
    Tracer *tracer = (Tracer *)source;
    __atomic_store_n(&tracer->programs->bss->has_tracing_ended, true, __ATOMIC_RELAXED);
    __atomic_store_n(&tracer->end_ns, clock_now_ns(), __ATOMIC_RELAXED);
}

static void free_source(Source *source)
{
    Tracer *tracer = (Tracer *)source;
    g_autoptr(GArray) fds = g_array_new(FALSE, FALSE, sizeof(int));
    if (tracer->attacher)
        attacher_free(tracer->attacher, fds);
    if (tracer->calls)
        calls_free(tracer->calls, tracer->end_ns);
    if (tracer->catalog && tracer->end_ns)
        catalog_explain_misses(tracer->catalog);
    if (tracer->kernel)
        kernel_functions_free(tracer->kernel, fds);
    g_array_append_vals(fds, tracer->measuring_fds->data, tracer->measuring_fds->len);
    probe_events_close(fds);
    g_clear_pointer(&tracer->catalog, catalog_free);
    g_clear_pointer(&tracer->waits, waits_free);
    g_array_unref(tracer->measuring_fds);
    g_ptr_array_unref(tracer->user_patterns);
    g_free(tracer);
}

static GPtrArray *select_patterns(char **patterns, bool of_kernel)
{
    GPtrArray *selected = g_ptr_array_new();
    for (; patterns && *patterns; patterns++) {
        if (trace_pattern_is_kernel(*patterns) == of_kernel)
            g_ptr_array_add(selected, *patterns);
    }
    g_ptr_array_add(selected, NULL);
    return selected;
}

Source *trace_source_new(Capture *capture, const ProbeOptions *options, GError **error)
{
    g_autoptr(GPtrArray) kernel_patterns = select_patterns(options->patterns, true);
    KernelFunctions *kernel = NULL;
    if (kernel_patterns->pdata[0]) {
        kernel = kernel_functions_new((const char *const *)kernel_patterns->pdata, error);
        if (!kernel)
            return NULL;
    }
    Tracer *tracer = g_new(Tracer, 1);
    *tracer = (Tracer){.source = {start, drain, stop, free_source},
                       .capture = capture,
                       .options = options,
                       .programs = bpf_session_programs(capture->bpf),
                       .user_patterns = select_patterns(options->patterns, false),
                       .measuring_fds = g_array_new(FALSE, FALSE, sizeof(int)),
                       .kernel = kernel};
    bpf_session_listen(capture->bpf, BPF_SLOT_TRACE,
                       &(BpfListener){"trace", handle_wait, post_hit, tracer, false});
    return &tracer->source;
}
