#include "store/changes.h"

#include "base/cursor.h"

/* Longer texts are cut, so that no row can exceed what a reader accepts. */
#define MAX_TEXT_BYTES (1 << 20)

static const char *const statements[CHANGE_KIND_COUNT] = {
    [CHANGE_RECORDING] = "INSERT INTO recording VALUES(?1, ?1, ?2, 0)", /* start, boot id */
    [CHANGE_END] = "UPDATE recording SET end_ns = max(start_ns, ?)",
    [CHANGE_FINISHED] = "UPDATE recording SET finished = ?",
    [CHANGE_ANCHOR] = "REPLACE INTO anchors(monotonic_ns, realtime_ns) VALUES(?, ?)",
    [CHANGE_CLEAR_ANCHORS] = "DELETE FROM anchors WHERE monotonic_ns >= ?",
    [CHANGE_PROPERTY] = "REPLACE INTO properties(key, value) VALUES(?, ?)",
    [CHANGE_WARNING] = "INSERT INTO warnings(message) VALUES(?)",
    [CHANGE_LOSS] = "INSERT INTO losses(source, start_ns, end_ns, count) VALUES(?, ?, ?, ?)",
    [CHANGE_PROCESS] = "REPLACE INTO processes(id, pid, parent_pid, start_ns, end_ns, name, "
                       "command_line) VALUES(?, ?, ?, ?, nullif(?, 0), ?, ?)",
    [CHANGE_LABELS] = "REPLACE INTO labels(process_id, host, container, pod) VALUES(?, ?, ?, ?)",
    [CHANGE_THREAD] = "REPLACE INTO threads(id, process_id, tid, name) VALUES(?, ?, ?, ?)",
    [CHANGE_PROBE] = "REPLACE INTO probes(id, kind, origin, name, file, line, level, deadline_ns, "
                     "sample_period, cost_ns, governed, governed_ns) "
                     "VALUES(?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
    [CHANGE_ELEMENT] = "REPLACE INTO elements(id, parent_id, pid, kind, flags, end_ns, name, path, "
                       "factory, properties) VALUES(?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
    [CHANGE_LINK] = "REPLACE INTO links(id, from_id, to_id, from_pad, to_pad, caps) "
                    "VALUES(?, ?, ?, ?, ?, ?)",
    [CHANGE_STREAM] = "REPLACE INTO streams(id, element_id, joins_id, number, name) "
                      "VALUES(?, ?, ?, ?, ?)",
    [CHANGE_BINARY] = "INSERT INTO binaries(id, kind, path) VALUES(?, ?, ?)",
    [CHANGE_BUILD_ID] = "UPDATE binaries SET build_id = ? WHERE id = ?",
    [CHANGE_FRAME] = "INSERT INTO frames(id, binary_id, offset, level) VALUES(?, ?, ?, 0)",
    /* The next five start with a frame's id and a naming level, and yield to a higher level. */
    [CHANGE_CLEAR_INLINES] = "DELETE FROM inlines WHERE frame_id = ?1 AND "
                             "(SELECT level FROM frames WHERE id = ?1) <= ?2",
    [CHANGE_CLEAR_HOMES] = "DELETE FROM homes WHERE frame_id = ?1 AND "
                           "(SELECT level FROM frames WHERE id = ?1) <= ?2",
    [CHANGE_NAMING] = "UPDATE frames SET level = ?2, bias = ?3, symbol_id = ?4, function_id = ?5, "
                      "file_id = ?6, line = ?7 WHERE id = ?1 AND level <= ?2",
    [CHANGE_INLINE] = "INSERT INTO inlines(frame_id, depth, function_id, file_id, line) "
                      "SELECT id, ?3, ?4, ?5, ?6 FROM frames WHERE id = ?1 AND level = ?2",
    [CHANGE_HOME] = "INSERT INTO homes(frame_id, depth, file_id) "
                    "SELECT id, ?3, ?4 FROM frames WHERE id = ?1 AND level = ?2",
    [CHANGE_NAME_BLOCK] = "INSERT INTO name_blocks(first_id, data) VALUES(?, ?)",
    [CHANGE_SERIES_BLOCK] = "INSERT INTO series_blocks(data) VALUES(?)",
    [CHANGE_TEXT] = "INSERT INTO texts(id, text) VALUES(?, ?)",
    [CHANGE_CHUNK] = "INSERT INTO chunks(timeline, first_key, last_key, data) VALUES(?, ?, ?, ?)",
};

/* A row is its kind, then for each value an SQLite type, a 64-bit integer or size, and any bytes.
 */
static void append_value(GByteArray *changes, uint8_t type, int64_t number, const void *bytes)
{
    g_byte_array_append(changes, &type, 1);
    g_byte_array_append(changes, (const uint8_t *)&number, sizeof number);
    if (bytes)
        g_byte_array_append(changes, bytes, number);
}

void changes_append(GByteArray *changes, ChangeKind kind, const Value *values, size_t count)
{
    g_byte_array_append(changes, &(uint8_t){kind}, 1);
    for (const Value *value = values; value < values + count; value++) {
        if (value->text) {
            append_value(changes, SQLITE_TEXT, (int64_t)strnlen(value->text, MAX_TEXT_BYTES),
                         value->text);
        } else if (value->blob) {
            append_value(changes, SQLITE_BLOB, (int64_t)g_bytes_get_size(value->blob),
                         g_bytes_get_data(value->blob, NULL));
        } else {
            append_value(changes, value->is_null ? SQLITE_NULL : SQLITE_INTEGER, value->integer,
                         NULL);
        }
    }
}

static int apply_row(Cursor *cursor, sqlite3_stmt *statement)
{
    for (int i = 1; i <= sqlite3_bind_parameter_count(statement); i++) {
        uint8_t type = cursor_u8(cursor);
        int64_t number = (int64_t)cursor_u64(cursor);
        if (type == SQLITE_TEXT)
            sqlite3_bind_text(statement, i, cursor_take(cursor, number), (int)number, NULL);
        else if (type == SQLITE_BLOB)
            sqlite3_bind_blob(statement, i, cursor_take(cursor, number), (int)number, NULL);
        else if (type == SQLITE_INTEGER)
            sqlite3_bind_int64(statement, i, number);
        else
            sqlite3_bind_null(statement, i);
    }
    sqlite3_step(statement);
    return sqlite3_reset(statement);
}

int changes_apply(const GByteArray *changes, sqlite3 *database)
{
    sqlite3_stmt *prepared[CHANGE_KIND_COUNT] = {0};
    Cursor cursor = cursor_over(changes->data, changes->len);
    int result = SQLITE_OK;
    while (result == SQLITE_OK && cursor_remaining(&cursor)) {
        ChangeKind kind = cursor_u8(&cursor);
        if (!prepared[kind])
            result = sqlite3_prepare_v2(database, statements[kind], -1, &prepared[kind], NULL);
        if (result == SQLITE_OK)
            result = apply_row(&cursor, prepared[kind]);
    }
    for (size_t i = 0; i < CHANGE_KIND_COUNT; i++)
        sqlite3_finalize(prepared[i]);
    return result;
}
