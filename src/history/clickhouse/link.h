/* Talks to one ClickHouse server over HTTP(S). One thread at a time uses a link.
 *
 * In a statement, `$.` stands for the database's name and a dot. Names enter one only through
 * sql_append_text(). Rows travel as RowBinary: little-endian numbers, and strings and arrays after
 * their length in LEB128. */
#pragma once

#include "base/cursor.h"
#include "net/http.h"

#define CLICKHOUSE_USER_VARIABLE "SONDE_CLICKHOUSE_USER"
#define CLICKHOUSE_PASSWORD_VARIABLE "SONDE_CLICKHOUSE_PASSWORD"
#define CLICKHOUSE_CA_VARIABLE "SONDE_CLICKHOUSE_CA_FILE"
#define CLICKHOUSE_NAME_PATTERN "^[A-Za-z_][A-Za-z0-9_]{0,127}\\z" /* of a database */

typedef struct {
    char *url; /* without a query */
    char *database;
    char *name; /* for people */
    HttpClient *client;
    HttpRequest request; /* what every request starts from */
    bool has_async_inserts;
    bool lacks_table; /* a statement failed for want of a table or of the database */
} Link;

/* `url` may end in ?database=NAME, which goes before `database`; NULL is "sonde". The strings of
 * `access` are borrowed, and the environment fills its gaps. It does not connect yet. */
Link *link_new(const char *url, const char *database, HttpAccess access, int64_t timeout_ns,
               GError **error);
void link_free(Link *link);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Link, link_free)

bool link_execute(Link *link, GError **error, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* True once all rows are on their shards' disks. `table` may have a list of columns after it. */
bool link_insert(Link *link, const char *table, const GString *rows, GError **error);

/* Reads one row. It need not look at cursor->failed. */
typedef void (*RowReader)(void *data, Cursor *row);

/* `format` is what follows SELECT. Fails unless the whole answer is whole rows. */
bool link_select(Link *link, RowReader read, void *data, GError **error, const char *format, ...)
    G_GNUC_PRINTF(5, 6);

/* The same for "COLUMNS FROM TABLE WHERE id is one of `ids` AND `condition`". It sorts the ids,
 * which are uint64_t, and asks for a few thousand at a time. */
bool link_select_ids(Link *link, RowReader read, void *data, const char *columns_from,
                     const char *condition, GArray *ids, GError **error);

/* Appends a string literal of any bytes. */
void sql_append_text(GString *statement, const char *text);

/* A new string, which ends at the first NUL. */
char *row_text(Cursor *row);

static inline int64_t row_int64(Cursor *row)
{
    return (int64_t)cursor_u64(row);
}

static inline int32_t row_int32(Cursor *row)
{
    return (int32_t)cursor_u32(row);
}

/* An array of 64-bit numbers. */
static inline Cursor row_array(Cursor *row)
{
    uint64_t count = cursor_uleb128(row);
    return cursor_slice(row, MIN(count, UINT64_MAX / sizeof(uint64_t)) * sizeof(uint64_t));
}
