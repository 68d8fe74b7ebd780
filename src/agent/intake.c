#include "agent/intake.h"

#include "base/lock.h"

#define LOCK_SINK(intake, sink)                                                                    \
    Intake *intake = (Intake *)(sink);                                                             \
    LOCK_FOR_SCOPE(&(intake)->lock)

static Sums *sums_at(const Intake *intake, int64_t time_ns)
{
    return time_ns < intake->end_ns ? intake->window : intake->later;
}

static void on_sample(Sink *sink, const Sample *sample)
{
    LOCK_SINK(intake, sink);
    const AgentSettings *settings = intake->settings;
    bool is_by_cpu = (sample->type == PROFILE_CPU && settings->on_cpu.is_by_cpu) ||
                     (sample->type == PROFILE_OFF_CPU && settings->off_cpu.is_by_cpu);
    StackSum sum = {sample->stack,     .type = sample->type,
                    sample->thread_id, is_by_cpu ? sample->cpu : -1,
                    sample->count,     sample->value};
    int64_t overhang_ns = sample->time_ns + sample->interval_ns - intake->end_ns;
    bool is_split = sample->type == PROFILE_OFF_CPU && overhang_ns > 0 && overhang_ns < sum.value;
    sum.value -= is_split ? overhang_ns : 0;
    sums_add_stack(sums_at(intake, sample->time_ns), &sum);
    if (is_split) {
        sum.count = 0;
        sum.value = overhang_ns;
        sums_add_stack(intake->later, &sum);
    }
}

/* A window's sum of an in-use type is the change to the level. */
static void on_memory(Sink *sink, const MemoryChange *change)
{
    int sign = memory_action_sign(change->action);
    bool is_host = memory_kind_is_host(change->kind);
    if (!sign || (!is_host && !memory_kind_is_gpu(change->kind)))
        return;
    LOCK_SINK(intake, sink);
    Sums *sums = sums_at(intake, change->time_ns);
    StackSum sum = {change->stack,
                    .type = is_host ? PROFILE_MEM_INUSE : PROFILE_HBM_INUSE,
                    change->thread_id,
                    change->device,
                    sign * change->amount.count,
                    sign * change->amount.bytes};
    sums_add_stack(sums, &sum);
    sum.type = is_host ? PROFILE_MEM_ALLOC : PROFILE_HBM_ALLOC;
    if (sign > 0)
        sums_add_stack(sums, &sum);
}

static void on_spans(Sink *sink, const SpanBatch *batch)
{
    LOCK_SINK(intake, sink);
    const AgentSettings *settings = intake->settings;
    for (size_t i = 0; i < batch->count && settings->spans.is_on; i++) {
        const Span *span = &batch->spans[i];
        const Probe *probe = cast_probe(intake->cast, span->probe_id);
        if (!probe || span->flags & SPAN_OPEN)
            continue;
        int64_t default_ns = origin_is_waiting(probe->origin) ? 0 : settings->spans.deadline_ns;
        sums_add_span(sums_at(intake, span->start_ns), batch->thread_id, span,
                      probe->deadline_ns ?: default_ns);
    }
}

static void on_readings(Sink *sink, const Reading *readings, size_t count)
{
    LOCK_SINK(intake, sink);
    g_array_append_vals(intake->readings, readings, count);
}

static void on_pipeline_part(Sink *sink, const PipelinePart *part)
{
    LOCK_SINK(intake, sink);
    pipeline_figures_part(intake->pipelines, part);
}

static void on_pipeline_rows(Sink *sink, RowsKind kind, const void *rows, size_t count)
{
    LOCK_SINK(intake, sink);
    pipeline_figures_rows(intake->pipelines, kind, rows, count);
}

static void on_process(Sink *sink, const Process *process)
{
    LOCK_SINK(intake, sink);
    cast_set_process(intake->cast, process);
}

static void on_thread(Sink *sink, const Thread *thread)
{
    LOCK_SINK(intake, sink);
    cast_set_thread(intake->cast, thread);
}

static void on_thread_ended(Sink *sink, uint32_t thread_id, int64_t end_ns)
{
    LOCK_SINK(intake, sink);
    cast_end_thread(intake->cast, thread_id, end_ns);
}

static void on_probe(Sink *sink, const Probe *probe)
{
    LOCK_SINK(intake, sink);
    cast_set_probe(intake->cast, probe);
}

static void on_loss(Sink *sink, const Loss *loss)
{
    LOCK_SINK(intake, sink);
    remarks_add_loss(intake->remarks, loss);
}

static void on_warning(Sink *sink, const char *message)
{
    LOCK_SINK(intake, sink);
    remarks_add_warning(intake->remarks, message);
}

static void on_property(Sink *sink, const char *key, const char *value)
{
    LOCK_SINK(intake, sink);
    remarks_set_property(intake->remarks, key,
                         g_str_equal(key, "host") ? intake->settings->host : value);
}

/* What has no meaning once it is summed is not kept. */
#define IGNORE(name, ...)                                                                          \
    static void ignore_##name(G_GNUC_UNUSED Sink *sink, G_GNUC_UNUSED __VA_ARGS__)                 \
    {                                                                                              \
    }
IGNORE(counter, const CounterReading *reading)
IGNORE(tally, const Tally *tally)
IGNORE(actor, const Actor *actor)
IGNORE(stretch, const Stretch *stretch)
IGNORE(interruption, const Interruption *interruption)
IGNORE(block_request, const BlockRequest *request)
IGNORE(cpu_frequency, const CpuFrequency *frequency)
IGNORE(system_calls, const SystemCalls *calls)

static const Sink calls = {
    .process = on_process,
    .thread = on_thread,
    .thread_ended = on_thread_ended,
    .sample = on_sample,
    .memory = on_memory,
    .probe = on_probe,
    .spans = on_spans,
    .readings = on_readings,
    .pipeline_part = on_pipeline_part,
    .pipeline_rows = on_pipeline_rows,
    .loss = on_loss,
    .warning = on_warning,
    .property = on_property,
    .counter = ignore_counter,
    .tally = ignore_tally,
    .actor = ignore_actor,
    .stretch = ignore_stretch,
    .interruption = ignore_interruption,
    .block_request = ignore_block_request,
    .cpu_frequency = ignore_cpu_frequency,
    .system_calls = ignore_system_calls,
};

Intake *intake_new(AgentSettings *settings)
{
    Intake *intake = g_new(Intake, 1);
    *intake = (Intake){
        .sink = calls,
        .settings = agent_settings_ref(settings),
        .window = sums_new(),
        .later = sums_new(),
        .readings = g_array_new(FALSE, FALSE, sizeof(Reading)),
        .pipelines = pipeline_figures_new(),
        .cast = cast_new(settings->host),
        .remarks = remarks_new(),
    };
    g_mutex_init(&intake->lock);
    return intake;
}

void intake_free(Intake *intake)
{
    sums_free(intake->window);
    sums_free(intake->later);
    g_array_unref(intake->readings);
    pipeline_figures_free(intake->pipelines);
    cast_free(intake->cast);
    remarks_free(intake->remarks);
    agent_settings_unref(intake->settings);
    g_mutex_clear(&intake->lock);
    g_free(intake);
}

Sums *intake_turn(Intake *intake, int64_t end_ns)
{
    LOCK_FOR_SCOPE(&intake->lock);
    Sums *ended = intake->window;
    intake->window = intake->later;
    intake->later = sums_new();
    intake->end_ns = end_ns;
    return ended;
}
