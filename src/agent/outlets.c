#include "agent/outlets.h"

#include "agent/log.h"

typedef struct {
    bool (*is_wanted)(const AgentSettings *settings);
    bool (*are_alike)(const AgentSettings *a, const AgentSettings *b);
    Outlet *(*open)(AgentSettings *settings, GError **error);
} OutletKind;

typedef struct {
    Outlet *outlet;          /* NULL if it is not wanted */
    AgentSettings *settings; /* that it was opened with */
} Slot;

struct Outlets {
    Slot slots[MAX_OUTLETS];
};

#define SAME_TEXT(field) (g_strcmp0(a->field, b->field) == 0)

static bool remotes_are_alike(const RemoteSettings *a, const RemoteSettings *b)
{
    return SAME_TEXT(url) && SAME_TEXT(user) && SAME_TEXT(password_file) && SAME_TEXT(token_file) &&
           SAME_TEXT(ca_file) && a->timeout_ns == b->timeout_ns && a->spool_bytes == b->spool_bytes;
}

static bool wants_store(G_GNUC_UNUSED const AgentSettings *settings)
{
    return true;
}

static bool stores_are_alike(const AgentSettings *a, const AgentSettings *b)
{
    return a->retention.age_ns == b->retention.age_ns &&
           a->retention.size_bytes == b->retention.size_bytes;
}

static bool wants_clickhouse(const AgentSettings *settings)
{
    return settings->clickhouse.remote.url != NULL;
}

static bool clickhouses_are_alike(const AgentSettings *a, const AgentSettings *b)
{
    return remotes_are_alike(&a->clickhouse.remote, &b->clickhouse.remote) &&
           SAME_TEXT(clickhouse.database) && SAME_TEXT(clickhouse.cluster) &&
           g_strv_equal((const char *const *)a->clickhouse.shard_urls,
                        (const char *const *)b->clickhouse.shard_urls) &&
           a->clickhouse.retention_ns == b->clickhouse.retention_ns;
}

static bool wants_pyroscope(const AgentSettings *settings)
{
    return settings->pyroscope.remote.url != NULL;
}

static bool pyroscopes_are_alike(const AgentSettings *a, const AgentSettings *b)
{
    return remotes_are_alike(&a->pyroscope.remote, &b->pyroscope.remote) &&
           SAME_TEXT(pyroscope.tenant);
}

static const OutletKind kinds[MAX_OUTLETS] = {
    {wants_store, stores_are_alike, store_outlet_new},
    {wants_clickhouse, clickhouses_are_alike, clickhouse_outlet_new},
    {wants_pyroscope, pyroscopes_are_alike, pyroscope_outlet_new},
};

static bool open_slot(Slot *slot, const OutletKind *kind, AgentSettings *settings, GError **error)
{
    bool is_wanted = kind->is_wanted(settings);
    Outlet *outlet = is_wanted ? kind->open(settings, error) : NULL;
    if (is_wanted && !outlet)
        return false;
    *slot = (Slot){outlet, agent_settings_ref(settings)};
    return true;
}

static void close_slot(Slot *slot)
{
    if (slot->outlet)
        slot->outlet->free(slot->outlet);
    slot->outlet = NULL;
    g_clear_pointer(&slot->settings, agent_settings_unref);
}

Outlets *outlets_open(AgentSettings *settings, GError **error)
{
    Outlets *outlets = g_new0(Outlets, 1);
    for (size_t i = 0; i < MAX_OUTLETS; i++) {
        if (!open_slot(&outlets->slots[i], &kinds[i], settings, error)) {
            outlets_free(outlets);
            return NULL;
        }
    }
    return outlets;
}

void outlets_free(Outlets *outlets)
{
    for (size_t i = 0; i < MAX_OUTLETS; i++)
        close_slot(&outlets->slots[i]);
    g_free(outlets);
}

/* Two of a kind would share their files, so the old one goes first. */
static bool renew_slot(Slot *slot, const OutletKind *kind, AgentSettings *settings)
{
    g_autoptr(AgentSettings) before = slot->settings ? agent_settings_ref(slot->settings) : NULL;
    close_slot(slot);
    g_autoptr(GError) error = NULL;
    if (open_slot(slot, kind, settings, &error))
        return true;
    bool is_restored = before && open_slot(slot, kind, before, NULL);
    agent_say("warning: %s %s", error->message,
              is_restored ? "Its old settings stay." : "It is off until the next reload.");
    return false;
}

bool outlets_use(Outlets *outlets, AgentSettings *settings)
{
    bool is_whole = true;
    for (size_t i = 0; i < MAX_OUTLETS; i++) {
        Slot *slot = &outlets->slots[i];
        if (!slot->settings || !kinds[i].are_alike(slot->settings, settings))
            is_whole &= renew_slot(slot, &kinds[i], settings);
    }
    return is_whole;
}

void outlets_accept(Outlets *outlets, Digest *digest)
{
    for (Slot *slot = outlets->slots; slot < outlets->slots + MAX_OUTLETS; slot++) {
        if (slot->outlet)
            slot->outlet->accept(slot->outlet, digest);
    }
}

void outlets_describe(Outlets *outlets, AgentStatus *status)
{
    status->outlet_count = 0;
    for (Slot *slot = outlets->slots; slot < outlets->slots + MAX_OUTLETS; slot++) {
        if (slot->outlet)
            status->outlets[status->outlet_count++] = slot->outlet->health(slot->outlet);
    }
}
