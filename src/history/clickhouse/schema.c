#include "history/clickhouse/schema.h"

#include <inttypes.h>

#include "base/error.h"

#define LOCAL "_local"
#define VERSION_VIEW "schema_version"
#define FIRST_WITH_ASYNC_INSERTS 22

#define WHEN                                                                                       \
    "day Int32, hour Int32, at_ns Int64, time_ns Int64, interval_ns Int64, attempt UInt64, "
#define LABELS "host String, process String, container String, pod String, "
#define NAMED "day Int32, id UInt64, "

typedef struct {
    const char *name;
    const char *columns;
    const char *order; /* NULL for a dictionary, which goes by its ids */
    int granularity;   /* rows between two marks of its index */
} Table;

/* A day is dropped in this order, so that no reader meets a part of a batch. */
static const Table tables[] = {
    {"batches", "day Int32, start_ns Int64, end_ns Int64, batch UInt64, attempt UInt64", "end_ns",
     8192},
    {"samples",
     WHEN LABELS "task UInt64, line UInt64, type Int32, unit Int32, period_ns Int64, total Int64, "
                 "stacks Array(UInt64), counts Array(Int64), amounts Array(Int64)",
     "hour, type, process, host, line, at_ns", 256},
    {"spans",
     WHEN LABELS "task UInt64, line UInt64, name String, origin Int32, deadline_ns Int64, "
                 "count Int64, total_ns Int64, self_ns Int64, max_ns Int64",
     "hour, process, host, line, at_ns", 8192},
    {"readings", WHEN LABELS "task UInt64, series UInt64, kind Int32, amount Int64, base Int64",
     "hour, host, process, task, series, at_ns", 8192},
    {"notes", WHEN "host String, kind Int32, key String, text String, number Int64",
     "hour, host, kind, key, at_ns", 8192},
    {"tasks", NAMED LABELS "command_line String, thread String, pid Int32, tid Int32", NULL, 1024},
    {"series",
     NAMED "name String, unit String, instance String, label String, kind Int32, exponent Int32, "
           "subject Int32, cpu Int32",
     NULL, 1024},
    {"stacks", NAMED "ending Int32, frames Array(UInt64)", NULL, 256},
    {"frames",
     NAMED "binary String, function String, file String, kind Int32, level Int32, is_inlined Int32",
     NULL, 1024},
};

static void read_number(void *number, Cursor *row)
{
    *(int64_t *)number = row_int64(row);
}

static void read_pair(void *table, Cursor *row)
{
    char *key = row_text(row);
    g_hash_table_replace(table, key, row_text(row));
}

/* The engines of the database's tables, by name. "system" finds whether there is a ZooKeeper. */
static GHashTable *list_tables(Link *link, const char *database, GError **error)
{
    g_autoptr(GHashTable) engines = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    return link_select(link, read_pair, engines, error,
                       "name, engine FROM system.tables WHERE database = '%s'", database)
               ? g_steal_pointer(&engines)
               : NULL;
}

static bool check_version(Link *link, GError **error)
{
    int64_t version = 0;
    if (!link_select(link, read_number, &version, error, "toInt64(version) FROM $." VERSION_VIEW))
        return false;
    return version == SCHEMA_VERSION ||
           fail(error, ERROR_UNSUPPORTED,
                "the tables at %s are of version %" PRId64 ", and this sonde knows version %d. Use "
                "a newer sonde, or another database.",
                link->name, version, SCHEMA_VERSION);
}

/* Also fails if they were made for another layout. */
static bool find_tables(Link *link, const char *cluster, bool *are_whole, GError **error)
{
    g_autoptr(GHashTable) engines = list_tables(link, link->database, error);
    if (!engines)
        return false;
    *are_whole = g_hash_table_contains(engines, VERSION_VIEW);
    if (*are_whole && !check_version(link, error))
        return false;
    for (const Table *table = tables; table < tables + G_N_ELEMENTS(tables); table++) {
        g_autofree char *local = g_strconcat(table->name, LOCAL, NULL);
        const char *engine = g_hash_table_lookup(engines, table->name);
        bool has_local = g_hash_table_contains(engines, local);
        if (cluster ? engine && !g_str_equal(engine, "Distributed") : has_local)
            return fail(error, ERROR_USAGE,
                        "the tables at %s were made %s a cluster. %s sonde.clickhouse.cluster, or "
                        "name another database.",
                        link->name, cluster ? "without" : "for", cluster ? "Remove" : "Set");
        *are_whole &= engine && (has_local || !cluster);
    }
    return true;
}

static char *quoted(const char *prefix, const char *text)
{
    GString *sql = g_string_new(prefix);
    sql_append_text(sql, text);
    return g_string_free(sql, FALSE);
}

/* Replicas of plain tables differ after a fault, and a reader would not notice. */
static bool check_cluster(Link *link, const char *cluster, GError **error)
{
    g_autofree char *name = quoted("", cluster);
    int64_t replica_count = 0;
    if (!link_select(link, read_number, &replica_count, error,
                     "toInt64(max(replica_num)) FROM system.clusters WHERE cluster = %s", name))
        return false;
    return replica_count == 1 ||
           fail(error, ERROR_USAGE,
                "%s %s '%s'. Name one from its remote_servers that has one server a shard.",
                link->name, replica_count ? "has replicas in the cluster" : "knows no cluster",
                cluster);
}

static bool create_table(Link *link, const Table *table, const char *cluster,
                         const char *everywhere, GError **error)
{
    if (!link_execute(link, error,
                      "CREATE TABLE IF NOT EXISTS $.%s%s%s (%s) ENGINE = %sMergeTree PARTITION BY "
                      "day ORDER BY (%s) SETTINGS index_granularity = %d",
                      table->name, cluster ? LOCAL : "", everywhere, table->columns,
                      table->order ? "" : "Replacing", table->order ?: "id", table->granularity))
        return false;
    g_autofree char *name = cluster ? quoted("", cluster) : NULL;
    return !cluster ||
           link_execute(link, error,
                        "CREATE TABLE IF NOT EXISTS $.%s%s (%s) ENGINE = Distributed(%s, '%s', "
                        "'%s" LOCAL "', %s)",
                        table->name, everywhere, table->columns, name, link->database, table->name,
                        table->order ? "attempt" : "id");
}

/* The view comes last, so that readers wait for it. */
static bool create_all(Link *link, const char *cluster, const char *everywhere, GError **error)
{
    if ((cluster && !check_cluster(link, cluster, error)) ||
        !link_execute(link, error, "CREATE DATABASE IF NOT EXISTS `%s`%s", link->database,
                      everywhere))
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++) {
        if (!create_table(link, &tables[i], cluster, everywhere, error))
            return false;
    }
    return link_execute(link, error,
                        "CREATE VIEW IF NOT EXISTS $." VERSION_VIEW "%s AS SELECT %d AS version",
                        everywhere, SCHEMA_VERSION);
}

/* " ON CLUSTER ..." if that is the way to the other shards, which takes a ZooKeeper; else "". */
static char *find_way_everywhere(const Fleet *fleet, GError **error)
{
    if (!fleet->cluster || fleet->shards->len)
        return g_strdup("");
    g_autoptr(GHashTable) engines = list_tables(fleet->link, "system", error);
    if (!engines)
        return NULL;
    return g_hash_table_contains(engines, "zookeeper") ? quoted(" ON CLUSTER ", fleet->cluster)
                                                       : g_strdup("");
}

static bool prepare_server(const Fleet *fleet, Link *link, GError **error)
{
    bool are_whole;
    if (!find_tables(link, fleet->cluster, &are_whole, error))
        return false;
    /* It may be another shard that lacks one. */
    if (are_whole && !link->lacks_table)
        return true;
    link->lacks_table = false;
    g_autofree char *everywhere = find_way_everywhere(fleet, error);
    return everywhere && create_all(link, fleet->cluster, everywhere, error);
}

bool schema_prepare(const Fleet *fleet, GError **error)
{
    int64_t major = 0;
    if (!link_select(fleet->link, read_number, &major, error,
                     "toInt64(splitByChar('.', version())[1])"))
        return false;
    if (!major)
        return fail(error, ERROR_INPUT, "%s does not answer as ClickHouse does. Check the URL.",
                    fleet->link->name);
    fleet->link->has_async_inserts = major >= FIRST_WITH_ASYNC_INSERTS;
    for (guint i = 0; i < fleet->shards->len; i++) {
        if (!prepare_server(fleet, fleet->shards->pdata[i], error))
            return false;
    }
    return prepare_server(fleet, fleet->link, error);
}

static void read_day(void *days, Cursor *row)
{
    int32_t day = row_int32(row);
    g_array_append_val(days, day);
}

static bool expire_server(const Fleet *fleet, Link *link, int64_t retention_ns, GError **error)
{
    const char *suffix = fleet->cluster ? LOCAL : "";
    int64_t now_s = 0;
    g_autofree char *everywhere = find_way_everywhere(fleet, error);
    if (!everywhere || !link_select(link, read_number, &now_s, error, "toInt64(now())"))
        return false;
    /* One host's wrong clock must not empty the fleet's tables. */
    now_s = CLAMP(now_s, 0, clock_read_ns(CLOCK_REALTIME) / NS_PER_S);
    int64_t first_day = (now_s * NS_PER_S - retention_ns) / NS_PER_DAY;
    for (const Table *table = tables; table < tables + G_N_ELEMENTS(tables); table++) {
        g_autoptr(GArray) days = g_array_new(FALSE, FALSE, sizeof(int32_t));
        if (!link_select(link, read_day, days, error,
                         "day FROM $.%s%s WHERE day < %" PRId64 " GROUP BY day", table->name,
                         *everywhere ? "" : suffix, first_day))
            return false;
        for (guint i = 0; i < days->len; i++) {
            if (!link_execute(link, error, "ALTER TABLE $.%s%s%s DROP PARTITION %d", table->name,
                              suffix, everywhere, g_array_index(days, int32_t, i)))
                return false;
        }
    }
    return true;
}

bool schema_expire(const Fleet *fleet, int64_t retention_ns, GError **error)
{
    for (guint i = 0; i < fleet->shards->len; i++) {
        if (!expire_server(fleet, fleet->shards->pdata[i], retention_ns, error))
            return false;
    }
    return expire_server(fleet, fleet->link, retention_ns, error);
}

bool schema_check_readable(Link *link, GError **error)
{
    g_autoptr(GHashTable) settings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    /* A read-only user cannot set them right. */
    if (!link_select(
            link, read_pair, settings, error,
            "'name', name FROM system.settings WHERE changed AND (name IN "
            "('skip_unavailable_shards', 'distributed_group_by_no_merge', 'limit', 'offset') "
            "AND value != '0' OR name LIKE '%%overflow_mode%%' AND value IN ('break', 'any'))"))
        return false;
    if (g_hash_table_size(settings))
        return fail(error, ERROR_UNSUPPORTED,
                    "%s would give partial answers, since this user's profile sets %.64s. Read as "
                    "a user without it.",
                    link->name, (char *)g_hash_table_lookup(settings, "name"));
    if (check_version(link, error))
        return true;
    if (link->lacks_table) {
        g_clear_error(error);
        error_set(error, ERROR_INPUT,
                  "no agent has written to %s. If they use another database, end the URL with "
                  "?database=NAME.",
                  link->name);
    }
    return false;
}
