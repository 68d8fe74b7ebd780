#include "capture/perf/sampler.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/units.h"
#include "capture/java/cover.h"
#include "capture/perf/stack_sample.h"

/* A sample takes up its whole --stack-size in the ring, however little of that was copied. A ring
 * holds this long a time of them, within these limits, and is drained when half full. */
#define RING_DURATION_MS 120
#define LEAST_RING_SAMPLES 16
#define MAX_RING_BYTES (16 << 20)

typedef struct {
    Source source;
    Capture *capture;
    PerfEvents *events;
    SamplingPeriod period;
    bool excludes_kernel;
    int64_t sample_count;
    LossCounter lost;
} Sampler;

static void handle_sample(void *owner, const Event *event)
{
    Sampler *sampler = owner;
    const StackSample *sample = (const StackSample *)event;
    Capture *capture = sampler->capture;
    TaskThread *thread = tasks_find(capture->tasks, &sample->task);
    if (!task_process_records(thread->process, FEATURE_ON_CPU) ||
        sample->attachment < thread->attachment)
        return;
    thread->attachment = sample->attachment;

    java_cover_pass_sample(
        capture, thread->process,
        &(Sample){
            .type = PROFILE_CPU,
            .time_ns = event->time_ns,
            .thread_id = tasks_thread_id(capture->tasks, thread),
            .cpu = sample->cpu,
            .count = 1,
            .value = sampler->period.present_ns,
            .stack = stack_sample_unwind(sample, capture->stacks, thread->process),
        });
}

static void post_record(void *data, const struct perf_event_header *header, Cursor body)
{
    Sampler *sampler = data;
    Sequencer *sequencer = sampler->capture->sequencer;
    int64_t count = header->type == PERF_RECORD_SAMPLE;
    if (header->type == PERF_RECORD_LOST)
        count = perf_ring_lost_count(body);
    sampler->sample_count += count;
    if (header->type != PERF_RECORD_SAMPLE || sequencer_is_full(sequencer)) {
        sampler->lost.count += count;
        return;
    }
    StackSample *sample = stack_sample_parse(sampler->events, &body, handle_sample, sampler);
    if (sample)
        sequencer_post(sequencer, &sample->event);
}

static bool start(Source *source, GError **error)
{
    Sampler *sampler = (Sampler *)source;
    Sink *sink = sampler->capture->sink;
    sampler->lost = (LossCounter){"cpu", clock_now_ns(), 0};
    if (sampler->excludes_kernel) {
        sink->warning(sink, "time in the kernel was not sampled, since that needs root or "
                            "kernel.perf_event_paranoid at 1 or less");
    }
    perf_events_follow_members(sampler->events);
    return perf_events_control(sampler->events, PERF_EVENT_IOC_ENABLE, 0, error);
}

static void drain(Source *source)
{
    Sampler *sampler = (Sampler *)source;
    perf_events_drain(sampler->events, post_record, sampler);
    capture_count_losses(sampler->capture, &sampler->lost, clock_now_ns());
    if (sampling_period_follow(&sampler->period, sampler->capture))
        perf_events_set_period(sampler->events, sampler->period.set_ns);
    G_GNUC_UNUSED g_autoptr(GArray) newcomers = perf_events_follow_newcomers(sampler->events);
}

/* Each thread's timer starts with a whole period, so shorter threads are never sampled. The events
 * count all of their time, which shows when that matters. */
static void warn_of_unsampled_time(const Sampler *sampler)
{
    int64_t period_ns = sampler->period.set_ns;
    int64_t used_ns = (int64_t)perf_events_total(sampler->events);
    int64_t missed_ns = used_ns - sampler->sample_count * period_ns;
    if (missed_ns < used_ns / 10 || missed_ns < 20 * period_ns)
        return;
    sink_warn(
        sampler->capture->sink,
        "samples cover only %.0f%% of the %s of CPU time used: %sthreads that run for less than "
        "one period (%s) are missed. Raise -F, or use the bpf back end",
        100.0 * (double)(used_ns - missed_ns) / (double)used_ns, units_duration(used_ns).text,
        sampler->excludes_kernel ? "the kernel and " : "", units_duration(period_ns).text);
}

static void stop(Source *source)
{
    Sampler *sampler = (Sampler *)source;
    perf_events_control(sampler->events, PERF_EVENT_IOC_DISABLE, 0, NULL);
    drain(source);
    /* Events on a whole CPU also count its idle time. */
    if (sampler->capture->target->kind != TARGET_MACHINE && !sampler->capture->target->roster)
        warn_of_unsampled_time(sampler);
}

static void free_source(Source *source)
{
    Sampler *sampler = (Sampler *)source;
    perf_events_free(sampler->events);
    g_free(sampler);
}

static size_t ring_bytes_for(size_t samples, const SamplingOptions *options)
{
    size_t sample_bytes = MIN(options->stack_bytes + 1024, UINT16_MAX);
    return MIN((size_t)1 << g_bit_storage(samples * sample_bytes), MAX_RING_BYTES);
}

Source *perf_sampler_new(Capture *capture, const SamplingOptions *options, GError **error)
{
    size_t samples = MAX(options->frequency_hz * RING_DURATION_MS / 1000, LEAST_RING_SAMPLES);
    int64_t period_ns = NS_PER_S / options->frequency_hz;
    PerfOptions perf = {
        .attributes =
            stack_sample_attributes(PERF_COUNT_SW_CPU_CLOCK, period_ns, options->stack_bytes),
        .feature = FEATURE_ON_CPU,
        .ring_bytes = ring_bytes_for(samples, options),
        .least_ring_bytes = ring_bytes_for(2, options),
    };
    g_autoptr(GError) refusal = NULL;
    PerfEvents *events = perf_events_open(capture, &perf, &refusal);
    if (g_error_matches(refusal, SONDE_ERROR, ERROR_PERMISSION)) {
        g_clear_error(&refusal);
        perf.attributes.exclude_kernel = 1;
        events = perf_events_open(capture, &perf, &refusal);
    }
    if (!events) {
        g_propagate_error(error, g_steal_pointer(&refusal));
        return NULL;
    }

    Sampler *sampler = g_new(Sampler, 1);
    *sampler = (Sampler){
        .source = {start, drain, stop, free_source},
        .capture = capture,
        .events = events,
        .period = {period_ns, period_ns},
        .excludes_kernel = perf.attributes.exclude_kernel,
    };
    return &sampler->source;
}
