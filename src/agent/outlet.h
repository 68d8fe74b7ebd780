/* An outlet is where the agent's digests go: its folder, ClickHouse, Pyroscope or /metrics. An
 * implementation embeds an Outlet as its first member, and is listed in agent/outlets.c. */
#pragma once

#include "agent/settings.h"
#include "model/digest.h"

typedef struct {
    const char *name;        /* "store", "clickhouse", "pyroscope" */
    bool is_failing;         /* its last attempt failed */
    int64_t delivered_count; /* these four count digests, or attempts, since it was opened */
    int64_t failure_count;
    int64_t dropped_count;
    int64_t pending_count;
    int64_t size_bytes; /* on disk, of the store or the spool */
} OutletHealth;

typedef struct Outlet Outlet;
struct Outlet {
    /* Called at each flush, on a thread that may wait for a disk but never for a network. It may
     * keep a reference. The log hears of its failures, which are its own to ride out. */
    void (*accept)(Outlet *outlet, Digest *digest);
    /* Any thread may call it. */
    OutletHealth (*health)(Outlet *outlet);
    /* Spends at most two seconds on what is pending; a spool keeps the rest. */
    void (*free)(Outlet *outlet);
};

/* Each keeps a reference to the settings, and is made anew when those change. The data folder
 * exists by then, and is locked by this agent. */
Outlet *store_outlet_new(AgentSettings *settings, GError **error);
Outlet *clickhouse_outlet_new(AgentSettings *settings, GError **error);
Outlet *pyroscope_outlet_new(AgentSettings *settings, GError **error);
