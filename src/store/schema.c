#include "store/schema.h"

#include <fcntl.h>

#define MAX_OBJECTS 1000
#define CREATE_TABLE "CREATE TABLE "

/* Files are checked against this text, so a row never changes within a format version. A table may
 * be added, and is empty in older recordings. */
static const struct {
    const char *name;
    const char *sql;
} objects[] = {
    {"recording", "CREATE TABLE recording(start_ns INT, end_ns INT, boot_id TEXT, finished INT)"},
    {"anchors", "CREATE TABLE anchors(monotonic_ns INTEGER PRIMARY KEY, realtime_ns INT)"},
    {"properties", "CREATE TABLE properties(key TEXT PRIMARY KEY, value TEXT) WITHOUT ROWID"},
    {"warnings", "CREATE TABLE warnings(id INTEGER PRIMARY KEY, message TEXT)"},
    {"losses", "CREATE TABLE losses(id INTEGER PRIMARY KEY, source TEXT, start_ns INT, "
               "end_ns INT, count INT)"},
    {"processes", "CREATE TABLE processes(id INTEGER PRIMARY KEY, pid INT, parent_pid INT, "
                  "start_ns INT, end_ns INT, name TEXT, command_line TEXT)"},
    {"labels", "CREATE TABLE labels(process_id INTEGER PRIMARY KEY, host TEXT, container TEXT, "
               "pod TEXT)"},
    {"threads", "CREATE TABLE threads(id INTEGER PRIMARY KEY, process_id INT, tid INT, name TEXT)"},
    {"probes", "CREATE TABLE probes(id INTEGER PRIMARY KEY, kind INT, origin INT, name TEXT, "
               "file TEXT, line INT, level INT, deadline_ns INT, sample_period INT, cost_ns INT, "
               "governed INT, governed_ns INT)"},
    {"elements", "CREATE TABLE elements(id INTEGER PRIMARY KEY, parent_id INT, pid INT, kind INT, "
                 "flags INT, end_ns INT, name TEXT, path TEXT, factory TEXT, properties TEXT)"},
    {"links", "CREATE TABLE links(id INTEGER PRIMARY KEY, from_id INT, to_id INT, from_pad TEXT, "
              "to_pad TEXT, caps TEXT)"},
    {"streams", "CREATE TABLE streams(id INTEGER PRIMARY KEY, element_id INT, joins_id INT, "
                "number INT, name TEXT)"},
    {"binaries", "CREATE TABLE binaries(id INTEGER PRIMARY KEY, kind INT, path TEXT, "
                 "build_id TEXT)"},
    {"frames", "CREATE TABLE frames(id INTEGER PRIMARY KEY, binary_id INT, offset INT, bias INT, "
               "level INT, symbol_id INT, function_id INT, file_id INT, line INT)"},
    {"inlines", "CREATE TABLE inlines(frame_id INT, depth INT, function_id INT, file_id INT, "
                "line INT, PRIMARY KEY(frame_id, depth)) WITHOUT ROWID"},
    {"homes", "CREATE TABLE homes(frame_id INT, depth INT, file_id INT, "
              "PRIMARY KEY(frame_id, depth)) WITHOUT ROWID"},
    {"texts", "CREATE TABLE texts(id INTEGER PRIMARY KEY, text TEXT)"},
    {"name_blocks", "CREATE TABLE name_blocks(first_id INTEGER PRIMARY KEY, data BLOB)"},
    {"series_blocks", "CREATE TABLE series_blocks(id INTEGER PRIMARY KEY, data BLOB)"},
    {"chunks", "CREATE TABLE chunks(id INTEGER PRIMARY KEY, timeline TEXT, first_key INT, "
               "last_key INT, data BLOB)"},
    {"chunks_by_key", "CREATE INDEX chunks_by_key ON chunks(timeline, last_key, first_key)"},
};

/* Without these there is no recording. */
static const char *const required[] = {"recording", "anchors", "chunks", "chunks_by_key", NULL};

sqlite3_stmt *database_prepare(sqlite3 *database, const char *sql)
{
    sqlite3_stmt *statement = NULL;
    sqlite3_prepare_v2(database, sql, -1, &statement, NULL);
    return statement;
}

void database_distrust(sqlite3 *database)
{
    sqlite3_db_config(database, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
    sqlite3_db_config(database, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    sqlite3_db_config(database, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
    sqlite3_limit(database, SQLITE_LIMIT_LENGTH, RECORDING_MAX_VALUE_BYTES);
    sqlite3_limit(database, SQLITE_LIMIT_SQL_LENGTH, 1 << 20);
    database_execute(database, "PRAGMA cell_size_check = ON");
}

static bool has_object(sqlite3 *database, const char *name)
{
    g_autoptr(sqlite3_stmt) row = database_prepare(
        database, "SELECT 1 FROM main.sqlite_master WHERE name = ? COLLATE NOCASE");
    sqlite3_bind_text(row, 1, name, -1, NULL);
    return sqlite3_step(row) == SQLITE_ROW;
}

bool schema_complete(sqlite3 *database)
{
    for (size_t i = 0; i < G_N_ELEMENTS(objects); i++) {
        if (!has_object(database, objects[i].name) && !database_execute(database, objects[i].sql))
            return false;
    }
    return true;
}

char *schema_redirect(sqlite3 *database, const char *sql)
{
    char *result = g_strdup(sql);
    for (size_t i = 0; i < G_N_ELEMENTS(objects); i++) {
        g_autofree char *stored = g_strconcat("main.", objects[i].name, NULL);
        if (!strstr(sql, stored) || has_object(database, objects[i].name))
            continue;
        g_autofree char *creation = g_strconcat("CREATE TEMP TABLE IF NOT EXISTS absent_",
                                                objects[i].sql + strlen(CREATE_TABLE), NULL);
        database_execute(database, creation); /* a failure shows when the result is run */
        g_autofree char *stand_in = g_strconcat("temp.absent_", objects[i].name, NULL);
        g_auto(GStrv) parts = g_strsplit(result, stored, -1);
        g_free(result);
        result = g_strjoinv(stand_in, parts);
    }
    return result;
}

bool schema_create(sqlite3 *database)
{
    if (!schema_complete(database))
        return false;
    g_autofree char *stamp = g_strdup_printf("PRAGMA application_id = %d; PRAGMA user_version = %d",
                                             RECORDING_APPLICATION_ID, RECORDING_FORMAT_VERSION);
    return database_execute(database, stamp);
}

/* The position in `objects`, or -1. */
static int find_object(const char *name)
{
    for (int i = 0; name && i < (int)G_N_ELEMENTS(objects); i++) {
        if (g_ascii_strcasecmp(name, objects[i].name) == 0)
            return i;
    }
    return -1;
}

bool schema_is_intact(sqlite3 *database)
{
    g_autoptr(sqlite3_stmt) rows = database_prepare(
        database, "SELECT name, tbl_name, coalesce(sql, 'CREATE INDEX ') FROM main.sqlite_master");
    int rows_left = MAX_OBJECTS;
    size_t required_count = 0;
    int result;
    while ((result = sqlite3_step(rows)) == SQLITE_ROW && --rows_left) {
        int known = find_object((const char *)sqlite3_column_text(rows, 0));
        bool on_our_table = find_object((const char *)sqlite3_column_text(rows, 1)) >= 0;
        const char *sql = (const char *)sqlite3_column_text(rows, 2);
        if (!sql)
            return false;
        bool is_plain =
            g_str_has_prefix(sql, CREATE_TABLE) || g_str_has_prefix(sql, "CREATE INDEX ");
        if (known >= 0 && g_str_equal(sql, objects[known].sql))
            required_count += g_strv_contains(required, objects[known].name);
        else if (known >= 0 || on_our_table || !is_plain)
            return false;
    }
    return result == SQLITE_DONE && required_count == G_N_ELEMENTS(required) - 1;
}

/* The first byte; SQLite's own locks lie at 1 GB. */
static const struct flock writer_lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_len = 1};

bool recording_lock(int fd)
{
    return fcntl(fd, F_OFD_SETLK, &writer_lock) == 0;
}

bool recording_is_locked(int fd)
{
    struct flock lock = writer_lock;
    return fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}
