/* A history in ClickHouse. The database chooses and sums the rows. */
#pragma once

#include "history/history.h"

/* The URL is that of a server's HTTP interface, and may end in ?database=NAME. The environment
 * gives the user, the password and a CA file; see link.h. */
History *clickhouse_history_open(const char *url, GError **error);
