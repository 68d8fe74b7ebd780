#include "agent/settings.h"

#include "agent/match/rules.h"

static void clear_remote(RemoteSettings *remote)
{
    g_free(remote->url);
    g_free(remote->user);
    g_free(remote->password_file);
    g_free(remote->token_file);
    g_free(remote->ca_file);
}

static void clear(void *data)
{
    AgentSettings *settings = data;
    g_clear_pointer(&settings->matcher, matcher_free);
    g_free(settings->yaml);
    g_free(settings->host);
    g_free(settings->data_path);
    g_free(settings->cgroup_path);
    g_free(settings->listen_address);
    clear_remote(&settings->clickhouse.remote);
    g_free(settings->clickhouse.database);
    g_free(settings->clickhouse.cluster);
    g_strfreev(settings->clickhouse.shard_urls);
    clear_remote(&settings->pyroscope.remote);
    g_free(settings->pyroscope.tenant);
}

AgentSettings *agent_settings_ref(AgentSettings *settings)
{
    return g_atomic_rc_box_acquire(settings);
}

void agent_settings_unref(AgentSettings *settings)
{
    g_atomic_rc_box_release_full(settings, clear);
}
