#include "agent/agent.h"

#include <malloc.h>

#include "agent/budget.h"
#include "agent/data_folder.h"
#include "agent/log.h"
#include "agent/monitor.h"
#include "agent/outlets.h"
#include "agent/shift.h"
#include "agent/usage.h"
#include "base/descriptor.h"
#include "base/units.h"

struct Agent {
    SettingsSource *source;
    AgentSettings *settings;
    int lock_fd;
    Outlets *outlets;
    Monitor *monitor;
    char *listen_address; /* that the monitor was given, which a reload may have failed to change */
    Shift *shift;
    Budget budget;
    AgentStatus status;
    int64_t earlier_kernel_cpu_ns; /* of shifts that have ended */
    int64_t judged_ns; /* when the budget was last looked at, and the CPU used by then */
    int64_t judged_cpu_ns;
};

static void publish_status(Agent *agent)
{
    AgentStatus *status = &agent->status;
    shift_describe(agent->shift, status);
    status->kernel_cpu_ns += agent->earlier_kernel_cpu_ns;
    status->flush_interval_ns = agent->settings->flush_interval_ns;
    if (!agent->monitor)
        return;
    outlets_describe(agent->outlets, status);
    monitor_set_status(agent->monitor, status);
}

static Spending measure_spending(Agent *agent)
{
    AgentStatus *status = &agent->status;
    Usage usage = usage_read();
    status->cpu_ns = MAX(usage.cpu_ns, status->cpu_ns);
    status->resident_bytes = usage.resident_bytes;
    status->descriptor_count = usage.descriptor_count;
    publish_status(agent);

    int64_t now_ns = clock_now_ns(), cpu_ns = status->cpu_ns + status->kernel_cpu_ns;
    double cores = (double)(cpu_ns - agent->judged_cpu_ns) / (double)(now_ns - agent->judged_ns);
    agent->judged_ns = now_ns;
    agent->judged_cpu_ns = cpu_ns;
    return (Spending){cores / (double)sysconf(_SC_NPROCESSORS_ONLN), usage.resident_bytes};
}

static void keep_budget(Agent *agent)
{
    const AgentSettings *settings = agent->settings;
    Spending spending = measure_spending(agent);
    int before_hz = agent->budget.frequency_hz;
    BudgetChange change = budget_judge(&agent->budget, settings, spending);
    int after_hz = agent->budget.frequency_hz;
    if (after_hz == before_hz)
        return;
    shift_set_frequency(agent->shift, after_hz);
    if (change == BUDGET_OVER_MEMORY)
        shift_economise(agent->shift);
    if (!agent->status.wanted_frequency_hz) {
        if (change != BUDGET_RELAXED)
            agent_say("warning: over the %s budget, with no sampling whose rate could be lowered",
                      change == BUDGET_OVER_CPU ? "CPU" : "memory");
    } else if (change == BUDGET_OVER_CPU) {
        agent_say("warning: over the CPU budget (%.3g%% of the machine, against %.3g%%): the rate "
                  "goes from %d to %d Hz",
                  100 * spending.cpu_share, 100 * settings->budget.cpu_share, before_hz, after_hz);
    } else if (change == BUDGET_OVER_MEMORY) {
        agent_say("warning: over the memory budget (%s, against %s): the rate goes from %d to %d "
                  "Hz, and inlined functions are no longer looked up",
                  units_size(spending.resident_bytes).text,
                  units_size(settings->budget.memory_bytes).text, before_hz, after_hz);
    } else {
        agent_say("within the budget: the rate goes from %d to %d Hz", before_hz, after_hz);
    }
}

/* Takes the digest. */
static void deliver(Agent *agent, Digest *digest)
{
    outlets_accept(agent->outlets, digest);
    if (agent->monitor)
        monitor_accept(agent->monitor, digest);
    digest_free(digest);
    agent->status.flushed_ns = clock_now_ns();
    malloc_trim(0);
}

static bool start_shift(Agent *agent, AgentSettings *settings, GError **error)
{
    agent->shift = shift_start(settings, error);
    agent->budget = budget_at(settings->on_cpu.frequency_hz);
    return agent->shift != NULL;
}

static void end_shift(Agent *agent)
{
    publish_status(agent);
    agent->earlier_kernel_cpu_ns = agent->status.kernel_cpu_ns;
    deliver(agent, shift_end(g_steal_pointer(&agent->shift)));
}

static bool listen_at(Agent *agent, const char *address, GError **error)
{
    g_clear_pointer(&agent->monitor, monitor_free);
    agent->monitor = address ? monitor_start(address, error) : NULL;
    g_free(agent->listen_address);
    agent->listen_address = agent->monitor ? g_strdup(address) : NULL;
    if (agent->monitor)
        agent_say("metrics are at %s", monitor_url(agent->monitor));
    return agent->monitor || !address;
}

static bool move_monitor(Agent *agent, const char *address)
{
    g_autofree char *before = g_strdup(agent->listen_address);
    g_autoptr(GError) error = NULL;
    if (g_strcmp0(address, before) == 0 || listen_at(agent, address, &error))
        return true;
    agent_say("warning: %s", error->message);
    listen_at(agent, before, NULL);
    return false;
}

static bool reload(Agent *agent, AgentSettings *settings, GError **error)
{
    if (!g_str_equal(settings->data_path, agent->settings->data_path)) {
        agent_say("warning: another data folder needs a restart. The old settings stay.");
        settings_source_retract(agent->source, agent->settings);
        return true;
    }
    if (!shift_adopt(agent->shift, settings)) {
        end_shift(agent);
        g_autoptr(GError) cause = NULL;
        if (!start_shift(agent, settings, &cause)) {
            agent_say("warning: %s The old settings stay.", cause->message);
            settings_source_retract(agent->source, agent->settings);
            return start_shift(agent, agent->settings, error);
        }
    }
    bool is_whole = outlets_use(agent->outlets, settings);
    is_whole &= move_monitor(agent, settings->listen_address);
    agent_settings_unref(agent->settings);
    agent->settings = agent_settings_ref(settings);
    agent->status.reload_count++;
    if (is_whole) {
        agent_say("the new settings are in force");
    } else {
        settings_source_leave_unfinished(agent->source, settings);
        agent_say("the other new settings are in force; SIGHUP tries the rest again");
    }
    return true;
}

Agent *agent_start(const AgentFlags *flags, GError **error)
{
    g_autoptr(Agent) agent = g_new0(Agent, 1);
    agent->lock_fd = -1;
    agent->judged_ns = agent->status.started_ns = agent->status.flushed_ns = clock_now_ns();
    agent->source = settings_source_open(flags, false, &agent->settings, error);
    if (agent->source)
        agent->lock_fd = data_folder_claim(agent->settings->data_path, error);
    if (agent->lock_fd >= 0)
        agent->outlets = outlets_open(agent->settings, error);
    if (!agent->outlets || !listen_at(agent, agent->settings->listen_address, error) ||
        !start_shift(agent, agent->settings, error))
        return NULL;
    measure_spending(agent);
    agent_say("storing every %s in %s; 'sonde report' and 'sonde serve' take that folder",
              units_round_duration(agent->settings->flush_interval_ns).text,
              agent->settings->data_path);
    return g_steal_pointer(&agent);
}

void agent_free(Agent *agent)
{
    if (agent->shift)
        end_shift(agent);
    g_clear_pointer(&agent->monitor, monitor_free);
    g_free(agent->listen_address);
    g_clear_pointer(&agent->outlets, outlets_free);
    g_clear_pointer(&agent->source, settings_source_free);
    g_clear_pointer(&agent->settings, agent_settings_unref);
    descriptor_clear(&agent->lock_fd);
    g_free(agent);
}

int64_t agent_due_ns(const Agent *agent)
{
    return MIN(shift_due_ns(agent->shift), clock_now_ns() + NS_PER_S);
}

bool agent_work(Agent *agent, bool rereads, GError **error)
{
    if (clock_now_ns() >= shift_due_ns(agent->shift)) {
        deliver(agent, shift_take(agent->shift));
        keep_budget(agent);
    }
    g_autoptr(AgentSettings) settings = settings_source_poll(agent->source, rereads);
    if (settings && !reload(agent, settings, error))
        return false;
    publish_status(agent);
    return true;
}
