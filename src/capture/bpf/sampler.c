#include "capture/bpf/sampler.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/error.h"
#include "capture/bpf/stack_finisher.h"
#include "capture/perf/events.h"

typedef struct {
    Source source;
    Capture *capture;
    int64_t period_ns;
    BpfPrograms *programs;
    PerfEvents *timers;

    /* The drain thread's. */
    BpfStackReader *reader;
    LossCounter lost;
    uint64_t lost_in_kernel;

    /* The sequencer's. */
    KernelTables *tables;
    StackBuilder *builder;
    int64_t finished_in_host;
} Sampler;

static void handle_sample(void *owner, const Event *event)
{
    Sampler *sampler = owner;
    Capture *capture = sampler->capture;
    const BpfStackEvent *stack = (const BpfStackEvent *)event;
    TaskKey key = {.pid = (int32_t)stack->record.pid,
                   .tid = (int32_t)stack->record.tid,
                   .time_ns = event->time_ns};
    if (key.tid <= 0) /* it has given up its id, in the last instructions of its exit */
        return;
    TaskThread *thread = tasks_find(capture->tasks, &key);
    if (thread->process->is_held)
        return;

    sampler->finished_in_host += stack->record.end == BPF_STACK_UNFINISHED;
    capture->sink->sample(
        capture->sink,
        &(Sample){
            .type = PROFILE_CPU,
            .time_ns = event->time_ns,
            .thread_id = tasks_thread_id(capture->tasks, thread),
            .cpu = (int32_t)stack->record.header.cpu,
            .count = 1,
            .value = sampler->period_ns,
            .stack = bpf_stack_finish(sampler->builder, sampler->tables, thread->process, stack),
        });
}

static void post_sample(void *data, BpfStackEvent *stack)
{
    Sampler *sampler = data;
    if (sequencer_is_full(sampler->capture->sequencer)) {
        sampler->lost.count++;
        g_free(stack);
        return;
    }
    stack->event.handle = handle_sample;
    stack->event.owner = sampler;
    sequencer_post(sampler->capture->sequencer, &stack->event);
}

static bool start(Source *source, GError **error)
{
    Sampler *sampler = (Sampler *)source;
    Capture *capture = sampler->capture;
    sampler->builder = stack_builder_new(capture->sink);
    sampler->lost = (LossCounter){"cpu", clock_now_ns(), 0};
    tasks_observe(capture->tasks, kernel_tables_observe, sampler->tables);
    capture_wake_on(capture, bpf_map__fd(sampler->programs->maps.ring));
    return perf_events_control(sampler->timers, PERF_EVENT_IOC_ENABLE, 0, error);
}

static void drain(Source *source)
{
    Sampler *sampler = (Sampler *)source;
    bpf_stack_reader_drain(sampler->reader);
    uint64_t lost = __atomic_load_n(&sampler->programs->bss->lost_samples, __ATOMIC_RELAXED);
    sampler->lost.count += (int64_t)(lost - sampler->lost_in_kernel);
    sampler->lost_in_kernel = lost;
    capture_count_losses(sampler->capture, &sampler->lost, clock_now_ns());
}

static void stop(Source *source)
{
    perf_events_control(((Sampler *)source)->timers, PERF_EVENT_IOC_DISABLE, 0, NULL);
}

static void free_source(Source *source)
{
    Sampler *sampler = (Sampler *)source;
    if (sampler->builder) {
        g_autofree char *count = g_strdup_printf("%" PRId64, sampler->finished_in_host);
        sampler->capture->sink->property(sampler->capture->sink, "samples_finished_in_host", count);
        stack_builder_free(sampler->builder);
    }
    g_clear_pointer(&sampler->timers, perf_events_free);
    g_clear_pointer(&sampler->tables, kernel_tables_free);
    g_clear_pointer(&sampler->reader, bpf_stack_reader_free);
    g_clear_pointer(&sampler->programs, sonde_bpf__destroy);
    g_free(sampler);
}

/* A timer per CPU, unlike one per thread, gives a thread that runs for a tenth of a period its one
 * chance in ten, and costs nothing at a context switch. */
static bool open_timers(Sampler *sampler, GError **error)
{
    PerfOptions options = {
        .attributes =
            {
                .type = PERF_TYPE_SOFTWARE,
                .config = PERF_COUNT_SW_CPU_CLOCK,
                .sample_period = sampler->period_ns,
            },
        .is_on_every_cpu = true,
    };
    sampler->timers = perf_events_open(sampler->capture, &options, NULL);
    if (!sampler->timers)
        return fail(error, ERROR_UNSUPPORTED, "the kernel refused a perf timer on each CPU");
    return perf_events_control(sampler->timers, PERF_EVENT_IOC_SET_BPF,
                               bpf_program__fd(sampler->programs->progs.sample_cpu), error);
}

Source *bpf_sampler_new(Capture *capture, const SamplingOptions *options, GError **error)
{
    Sampler *sampler = g_new(Sampler, 1);
    *sampler = (Sampler){
        .source = {start, drain, stop, free_source},
        .capture = capture,
        .period_ns = NS_PER_S / options->frequency_hz,
        .programs = bpf_programs_load(capture->target, options->btf_path, error),
    };
    if (sampler->programs)
        sampler->tables = kernel_tables_new(sampler->programs, error);
    if (sampler->tables)
        sampler->reader = bpf_stack_reader_new(sampler->programs, post_sample, sampler, error);
    if (sampler->reader && open_timers(sampler, error))
        return &sampler->source;
    free_source(&sampler->source);
    return NULL;
}
