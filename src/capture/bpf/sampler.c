#include "base/clock.h"
#include "capture/bpf/session.h"
#include "capture/bpf/sources.h"
#include "capture/java/cover.h"
#include "capture/perf/events.h"

/* A sample that outlasts its period adds the first, and any other takes one away. So the second is
 * reached by a run of them, and not by a stalled machine now and then. */
#define OVERRUN_WEIGHT 10
#define OVERRUN_WARNING_SCORE 200

typedef struct {
    Source source;
    Capture *capture;
    SamplingPeriod period;
    PerfEvents *timers;
    int64_t finished_in_host;
    int64_t before_runtime;
    int overrun_score;
} Sampler;

static void note_cost(Sampler *sampler, int64_t cost_ns)
{
    __atomic_add_fetch(&sampler->capture->kernel_time_ns, cost_ns, __ATOMIC_RELAXED);
    sampler->overrun_score = MAX(
        sampler->overrun_score + (cost_ns > sampler->period.present_ns ? OVERRUN_WEIGHT : -1), 0);
    if (sampler->overrun_score < OVERRUN_WARNING_SCORE)
        return;
    sampler->overrun_score = 0;
    sink_warn(
        sampler->capture->sink,
        "some stacks are so deep that one sample takes longer than the time between two. That "
        "slows the target, and their time is undercounted. Sample at a lower rate");
}

static void handle_sample(void *owner, const Event *event)
{
    Sampler *sampler = owner;
    Capture *capture = sampler->capture;
    const BpfStackEvent *stack = (const BpfStackEvent *)event;
    TaskThread *thread = bpf_session_thread(capture->bpf, stack);
    if (!thread)
        return;

    sampler->finished_in_host += stack->record.end == BPF_STACK_UNFINISHED;
    note_cost(sampler, (int64_t)stack->record.payload[0]);
    java_cover_pass_sample(capture, thread->process,
                           &(Sample){
                               .type = PROFILE_CPU,
                               .time_ns = event->time_ns,
                               .thread_id = tasks_thread_id(capture->tasks, thread),
                               .cpu = (int32_t)stack->record.header.cpu,
                               .count = 1,
                               .value = sampler->period.present_ns,
                               .stack = bpf_session_stack(capture->bpf, thread, stack),
                           });
    if (stack->record.end != STACK_KERNEL_ONLY &&
        interpreters_came_late(capture->interpreters, thread->process->pid, &stack->script))
        sink_set_number(capture->sink, "samples_before_runtime", ++sampler->before_runtime);
}

static bool start(Source *source, GError **error)
{
    return perf_events_control(((Sampler *)source)->timers, PERF_EVENT_IOC_ENABLE, 0, error);
}

static void drain(Source *source)
{
    Sampler *sampler = (Sampler *)source;
    if (sampling_period_follow(&sampler->period, sampler->capture))
        perf_events_set_period(sampler->timers, sampler->period.set_ns);
}

static void stop(Source *source)
{
    perf_events_control(((Sampler *)source)->timers, PERF_EVENT_IOC_DISABLE, 0, NULL);
}

static void free_source(Source *source)
{
    Sampler *sampler = (Sampler *)source;
    if (sampler->capture->sink) {
        sink_set_number(sampler->capture->sink, "samples_finished_in_host",
                        sampler->finished_in_host);
        sink_set_number(sampler->capture->sink, "sampling_in_kernel_ns",
                        sampler->capture->kernel_time_ns);
    }
    perf_events_free(sampler->timers);
    g_free(sampler);
}

Source *bpf_sampler_new(Capture *capture, const SamplingOptions *options, GError **error)
{
    int64_t period_ns = NS_PER_S / options->frequency_hz;
    /* A timer per CPU, unlike one per thread, gives a thread that runs for a tenth of a period its
     * one chance in ten, and costs nothing at a context switch. */
    PerfOptions timer = {
        .attributes =
            {
                .type = PERF_TYPE_SOFTWARE,
                .config = PERF_COUNT_SW_CPU_CLOCK,
                .sample_period = period_ns,
            },
        .is_on_every_cpu = true,
    };
    int program_fd = bpf_program__fd(bpf_session_programs(capture->bpf)->progs.sample_cpu);
    g_autoptr(PerfEvents) timers = perf_events_open(capture, &timer, error);
    if (!timers || !perf_events_control(timers, PERF_EVENT_IOC_SET_BPF, program_fd, error))
        return NULL;

    Sampler *sampler = g_new(Sampler, 1);
    *sampler = (Sampler){
        .source = {start, drain, stop, free_source},
        .capture = capture,
        .period = {period_ns, period_ns},
        .timers = g_steal_pointer(&timers),
    };
    bpf_session_listen(capture->bpf, BPF_SLOT_SAMPLE,
                       &(BpfListener){"cpu", handle_sample, NULL, sampler, false});
    return &sampler->source;
}
