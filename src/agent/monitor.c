#include "agent/monitor.h"

#include "agent/figures.h"
#include "base/error.h"
#include "base/lock.h"
#include "base/units.h"
#include "server/server.h"

#define USUAL_PORT "7664"
#define PLAIN_TEXT "text/plain; charset=utf-8"

/* The agent has stalled once this many flushes are overdue, and by this much more. */
#define STALL_FLUSHES 3
#define STALL_GRACE_NS (60 * NS_PER_S)

struct Monitor {
    Server *server;
    char *url;
    GMutex lock; /* of what follows */
    Exposition *digested;
    AgentStatus status;
    bool has_status;
};

static void write_metrics(const Monitor *monitor, FILE *body)
{
    g_autoptr(Exposition) own = exposition_new();
    if (monitor->has_status)
        figures_add_status(own, &monitor->status, clock_now_ns());
    exposition_write(own, body);
    exposition_write(monitor->digested, body);
}

/* Only what a restart could cure is a failure. The rest is said, and left to alerts on /metrics. */
static bool write_health(const Monitor *monitor, FILE *body, GError **error)
{
    const AgentStatus *status = &monitor->status;
    int64_t age_ns = clock_now_ns() - status->flushed_ns;
    if (age_ns > STALL_FLUSHES * status->flush_interval_ns + STALL_GRACE_NS)
        return fail(error, ERROR_SYSTEM, "stalled: nothing was flushed for %s",
                    units_duration(age_ns).text);
    fputs("ok\n", body);
    if (monitor->has_status && !status->profiled_count)
        fputs("warning: no process is being profiled\n", body);
    if (status->frequency_hz < status->wanted_frequency_hz)
        fprintf(body, "warning: over its budget, so sampling at %d Hz, not %d\n",
                status->frequency_hz, status->wanted_frequency_hz);
    for (size_t i = 0; i < status->outlet_count; i++) {
        if (status->outlets[i].is_failing)
            fprintf(body, "warning: the outlet %s is failing; the log says why\n",
                    status->outlets[i].name);
    }
    return true;
}

static const char *handle(void *data, const Request *request, FILE *body, GError **error)
{
    Monitor *monitor = data;
    LOCK_FOR_SCOPE(&monitor->lock);
    if (g_str_equal(request->path, "/metrics")) {
        write_metrics(monitor, body);
        return "text/plain; version=0.0.4; charset=utf-8";
    }
    if (g_str_equal(request->path, "/healthz"))
        return write_health(monitor, body, error) ? PLAIN_TEXT : NULL;
    if (!g_str_equal(request->path, "/"))
        return NULL;
    fputs("This is a sonde agent. It has /metrics and /healthz; 'sonde serve' shows profiles.\n",
          body);
    return PLAIN_TEXT;
}

Monitor *monitor_start(const char *address, GError **error)
{
    g_autoptr(Monitor) monitor = g_new0(Monitor, 1);
    g_mutex_init(&monitor->lock);
    monitor->digested = exposition_new();
    monitor->status.flushed_ns = clock_now_ns();
    monitor->server = server_start_public(address, USUAL_PORT, handle, monitor, error);
    if (!monitor->server)
        return NULL;
    monitor->url = g_strconcat(server_url(monitor->server), "metrics", NULL);
    return g_steal_pointer(&monitor);
}

void monitor_free(Monitor *monitor)
{
    g_clear_pointer(&monitor->server, server_stop);
    exposition_free(monitor->digested);
    g_mutex_clear(&monitor->lock);
    g_free(monitor->url);
    g_free(monitor);
}

void monitor_accept(Monitor *monitor, Digest *digest)
{
    LOCK_FOR_SCOPE(&monitor->lock);
    figures_add_activity(monitor->digested, digest);
    figures_add_readings(monitor->digested, digest);
    exposition_end_round(monitor->digested, clock_now_ns());
}

void monitor_set_status(Monitor *monitor, const AgentStatus *status)
{
    LOCK_FOR_SCOPE(&monitor->lock);
    monitor->status = *status;
    monitor->has_status = true;
}

const char *monitor_url(const Monitor *monitor)
{
    return monitor->url;
}
