#include "agent/shift.h"

#include "agent/log.h"
#include "agent/selector.h"
#include "base/error.h"
#include "capture/roster.h"
#include "recorder/recorder.h"

struct Shift {
    AgentSettings *settings;
    RecorderOptions options;
    Roster *roster;
    Target *target;
    Digester *digester;
    Recorder *recorder;
    Selector *selector;
    int frequency_hz;
};

static RecorderOptions options_for(const AgentSettings *settings)
{
    return (RecorderOptions){
        .backend = {.backend = settings->backend,
                    .samples_cpu = settings->on_cpu.is_on,
                    .sched = {.is_on = settings->off_cpu.is_on,
                              .takes_stacks = true,
                              .min_block_ns = settings->off_cpu.min_block_ns},
                    .unwanted_runtimes = settings->unwanted_runtimes},
        .sampling = {settings->on_cpu.frequency_hz, SAMPLING_MAX_STACK_BYTES},
        .probes = {.reads_members = settings->spans.is_on,
                   .level = settings->spans.level,
                   .budget = GOVERNOR_DEFAULT_BUDGET},
        .java = settings->java,
        .pipelines = {.is_on = settings->records_pipelines, .is_agent = true},
        .memory = settings->memory,
        .counter_interval_ns = settings->counter_interval_ns,
    };
}

static void free_shift(Shift *shift)
{
    g_clear_pointer(&shift->selector, selector_free);
    g_clear_pointer(&shift->recorder, recorder_free);
    g_clear_pointer(&shift->digester, digester_free);
    g_clear_pointer(&shift->target, target_free);
    roster_free(shift->roster);
    agent_settings_unref(shift->settings);
    g_free(shift);
}

static void introduce(const Shift *shift)
{
    const char *reason;
    const char *backend = recorder_backend(shift->recorder, &reason);
    g_autofree char *scope = target_describe(shift->target);
    if (shift->settings->on_cpu.is_on)
        agent_say("sampling %s at %d Hz, with %s (%s)", scope, shift->frequency_hz, backend,
                  reason);
    else
        agent_say("watching %s, with CPU sampling off", scope);
}

Shift *shift_start(AgentSettings *settings, GError **error)
{
    Shift *shift = g_new(Shift, 1);
    *shift = (Shift){.settings = agent_settings_ref(settings),
                     .options = options_for(settings),
                     .roster = roster_new(),
                     .digester = digester_new(settings),
                     .frequency_hz = settings->on_cpu.frequency_hz};
    shift->options.destination = digester_destination(shift->digester);
    shift->target = target_new_roster(shift->roster, settings->cgroup_path, error);
    if (shift->target)
        shift->recorder = recorder_start(shift->target, &shift->options, error);
    if (!shift->recorder) {
        free_shift(shift);
        return NULL;
    }
    introduce(shift);
    shift->selector = selector_start(shift->roster, settings);
    digester_begin(shift->digester);
    return shift;
}

Digest *shift_end(Shift *shift)
{
    g_clear_pointer(&shift->selector, selector_free);
    recorder_stop(shift->recorder);
    Digest *digest = shift_take(shift);
    free_shift(shift);
    return digest;
}

#define SAME(field) (a->field == b->field)

static bool sample_alike(const AgentSettings *a, const AgentSettings *b)
{
    return SAME(backend) && SAME(unwanted_runtimes) && SAME(on_cpu.is_on) &&
           SAME(on_cpu.is_by_cpu) && SAME(on_cpu.frequency_hz) && SAME(off_cpu.is_on) &&
           SAME(off_cpu.is_by_cpu) && SAME(off_cpu.min_block_ns) && SAME(java.is_on) &&
           SAME(java.frequency_hz) && SAME(java.max_depth) && SAME(java.ring_size) &&
           SAME(java.cache_size) &&
           memcmp(&a->java.symbols, &b->java.symbols, sizeof a->java.symbols) == 0;
}

static bool follow_memory_alike(const MemoryOptions *a, const MemoryOptions *b)
{
    return SAME(heap_interval_bytes) && SAME(records_gpu) && SAME(report_interval_ns) &&
           SAME(allocated_addresses_lru_len) && SAME(sort_length) && SAME(sort_interval_ns) &&
           SAME(queue_size);
}

static bool record_alike(const AgentSettings *a, const AgentSettings *b)
{
    return sample_alike(a, b) && follow_memory_alike(&a->memory, &b->memory) &&
           g_str_equal(a->host, b->host) && g_strcmp0(a->cgroup_path, b->cgroup_path) == 0 &&
           SAME(flush_interval_ns) && SAME(counter_interval_ns) && SAME(spans.is_on) &&
           SAME(spans.level) && SAME(spans.deadline_ns) && SAME(records_pipelines);
}

bool shift_adopt(Shift *shift, AgentSettings *settings)
{
    if (!record_alike(shift->settings, settings))
        return false;
    selector_use(shift->selector, settings);
    return true;
}

int64_t shift_due_ns(const Shift *shift)
{
    return digester_due_ns(shift->digester);
}

Digest *shift_take(Shift *shift)
{
    return digester_take(shift->digester, shift->settings->on_cpu.is_on ? shift->frequency_hz : 0);
}

void shift_set_frequency(Shift *shift, int frequency_hz)
{
    recorder_set_frequency(shift->recorder, frequency_hz);
    shift->frequency_hz = frequency_hz;
}

void shift_economise(Shift *shift)
{
    digester_economise(shift->digester);
}

void shift_describe(const Shift *shift, AgentStatus *status)
{
    const char *reason;
    RecorderCosts costs = recorder_costs(shift->recorder);
    status->backend = recorder_backend(shift->recorder, &reason) ?: "none";
    bool samples = shift->settings->on_cpu.is_on || shift->settings->java.is_on;
    status->wanted_frequency_hz = samples ? shift->settings->on_cpu.frequency_hz : 0;
    status->frequency_hz = samples ? shift->frequency_hz : 0;
    status->profiled_count = selector_profiled_count(shift->selector);
    status->kernel_cpu_ns = costs.kernel_time_ns;
    status->backlog_bytes = costs.backlog_bytes;
}
