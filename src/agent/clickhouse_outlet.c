/* Sends digests to ClickHouse, and looks after its tables. */
#include "agent/courier.h"
#include "agent/log.h"
#include "history/clickhouse/batch.h"
#include "history/clickhouse/schema.h"

#define EXPIRY_INTERVAL_NS NS_PER_HOUR

typedef struct {
    AgentSettings *settings;
    Fleet fleet;
    bool is_prepared;
    int64_t expiry_due_ns;
    Trouble expiry_trouble;
} Sender;

static void free_sender(void *data)
{
    Sender *sender = data;
    g_clear_pointer(&sender->fleet.link, link_free);
    g_ptr_array_unref(sender->fleet.shards);
    trouble_end(&sender->expiry_trouble, NULL);
    agent_settings_unref(sender->settings);
    g_free(sender);
}

static void expire(Sender *sender, const int *cancelled)
{
    g_autoptr(GError) error = NULL;
    sender->expiry_due_ns = clock_now_ns() + EXPIRY_INTERVAL_NS;
    if (schema_expire(&sender->fleet, sender->settings->clickhouse.retention_ns, &error))
        trouble_end(&sender->expiry_trouble, NULL);
    else if (!g_atomic_int_get(cancelled))
        trouble_report(&sender->expiry_trouble, "cannot drop old days from ClickHouse: %s",
                       error->message);
}

static bool deliver(void *data, const Parcel *parcel, GError **error)
{
    Sender *sender = data;
    const Fleet *fleet = &sender->fleet;
    fleet->link->request.cancelled = parcel->cancelled;
    for (guint i = 0; i < fleet->shards->len; i++)
        ((Link *)fleet->shards->pdata[i])->request.cancelled = parcel->cancelled;
    /* After any failure, the tables are looked at again. */
    sender->is_prepared = (sender->is_prepared || schema_prepare(fleet, error)) &&
                          batch_send(fleet->link, parcel->id, parcel->digest, error);
    if (!sender->is_prepared && fleet->link->lacks_table && fleet->cluster && !fleet->shards->len)
        g_prefix_error(error, "a shard lacks its tables; without ZooKeeper, list every shard in "
                              "sonde.clickhouse.shard_urls. ");
    if (sender->is_prepared && clock_now_ns() >= sender->expiry_due_ns)
        expire(sender, parcel->cancelled);
    return sender->is_prepared;
}

static bool open_links(Fleet *fleet, const ClickHouseSettings *settings, GError **error)
{
    const RemoteSettings *remote = &settings->remote;
    HttpAccess access = courier_access(remote);
    fleet->link = link_new(remote->url, settings->database, access, remote->timeout_ns, error);
    if (!fleet->link)
        return false;
    for (char **url = settings->shard_urls; settings->cluster && url && *url; url++) {
        Link *shard = link_new(*url, fleet->link->database, access, remote->timeout_ns, error);
        if (!shard)
            return false;
        g_ptr_array_add(fleet->shards, shard);
    }
    return true;
}

Outlet *clickhouse_outlet_new(AgentSettings *settings, GError **error)
{
    static const CourierRoute route = {"clickhouse", "ClickHouse", deliver, free_sender, NULL};
    Sender *sender = g_new(Sender, 1);
    *sender = (Sender){
        .settings = agent_settings_ref(settings),
        .fleet.cluster = settings->clickhouse.cluster,
        .fleet.shards = g_ptr_array_new_with_free_func((GDestroyNotify)link_free),
    };
    if (open_links(&sender->fleet, &settings->clickhouse, error))
        return courier_new(&route, sender, settings->data_path,
                           settings->clickhouse.remote.spool_bytes, error);
    free_sender(sender);
    return NULL;
}
