/* The tables, which docs/fleet.md describes: making them, checking them, and letting old days go.
 * Every statement must run on ClickHouse 18.16 and on the current engine. */
#pragma once

#include "base/clock.h"
#include "history/clickhouse/link.h"

#define SCHEMA_VERSION 1
#define NS_PER_HOUR (3600 * NS_PER_S)
#define NS_PER_DAY (24 * NS_PER_HOUR)

/* The servers that hold the tables. All is borrowed. */
typedef struct {
    Link *link;          /* the one that rows are sent to */
    const char *cluster; /* NULL for a single server */
    GPtrArray *shards;   /* Link; those that are known by their URLs */
} Fleet;

/* Creates what is missing. If nothing is, it needs only the right to read. */
bool schema_prepare(const Fleet *fleet, GError **error);

/* Drops the days that ended longer ago than this, by both this clock and the server's. */
bool schema_expire(const Fleet *fleet, int64_t retention_ns, GError **error);

/* Fails unless the tables are of this version, and this user's answers would be whole. */
bool schema_check_readable(Link *link, GError **error);
