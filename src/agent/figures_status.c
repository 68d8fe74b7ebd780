#include "agent/figures.h"

typedef struct {
    const char *name; /* a counter's ends in "_total" */
    double value;
    const char *help;
} Figure;

static void add_figures(Exposition *exposition, const Figure *figures, size_t count,
                        const char *labels)
{
    for (const Figure *figure = figures; figure < figures + count; figure++) {
        g_autofree char *name = g_strconcat("sonde_agent_", figure->name, NULL);
        FamilyType type = g_str_has_suffix(name, "_total") ? FAMILY_COUNTER : FAMILY_GAUGE;
        exposition_add(exposition, &(Family){name, type, figure->help},
                       &(Point){labels, .value = figure->value});
    }
}

static void add_outlet(Exposition *exposition, const OutletHealth *health)
{
    const Figure figures[] = {
        {"outlet_up", !health->is_failing, "0 if the outlet's last attempt failed."},
        {"outlet_delivered_total", (double)health->delivered_count, "Batches delivered."},
        {"outlet_failures_total", (double)health->failure_count, "Attempts that failed."},
        {"outlet_dropped_total", (double)health->dropped_count, "Batches given up for good."},
        {"outlet_pending", (double)health->pending_count, "Batches that wait to be delivered."},
        {"outlet_disk_bytes", (double)health->size_bytes, "The size of the store or the spool."},
    };
    g_autoptr(GString) labels = g_string_new(NULL);
    labels_append(labels, "outlet", health->name);
    add_figures(exposition, figures, G_N_ELEMENTS(figures), labels->str);
}

static double seconds(int64_t duration_ns)
{
    return (double)duration_ns / NS_PER_S;
}

void figures_add_status(Exposition *exposition, const AgentStatus *status, int64_t now_ns)
{
    const Figure figures[] = {
        {"uptime_seconds", seconds(now_ns - status->started_ns), "Time since the agent started."},
        {"flush_age_seconds", seconds(now_ns - status->flushed_ns), "Time since the last flush."},
        {"sampling_hertz", status->frequency_hz, "The rate of CPU samples, within the budget."},
        {"wanted_sampling_hertz", status->wanted_frequency_hz, "The configured rate."},
        {"profiled_processes", (double)status->profiled_count, "Processes that a rule enables."},
        {"cpu_seconds_total", seconds(status->cpu_ns), "CPU time of the agent and its workers."},
        {"bpf_cpu_seconds_total", seconds(status->kernel_cpu_ns),
         "CPU time of the BPF programs that take samples."},
        {"resident_bytes", (double)status->resident_bytes, "Memory of the agent and its workers."},
        {"open_descriptors", (double)status->descriptor_count, "The agent's file descriptors."},
        {"backlog_bytes", (double)status->backlog_bytes, "Events that wait to be handled."},
        {"reloads_total", (double)status->reload_count, "Changes of the settings."},
    };
    add_figures(exposition, figures, G_N_ELEMENTS(figures), NULL);
    g_autoptr(GString) labels = g_string_new(NULL);
    labels_append(labels, "version", SONDE_VERSION);
    labels_append(labels, "backend", status->backend);
    add_figures(exposition, &(Figure){"info", 1, "The agent's version and back end."}, 1,
                labels->str);
    for (size_t i = 0; i < status->outlet_count; i++)
        add_outlet(exposition, &status->outlets[i]);
}
