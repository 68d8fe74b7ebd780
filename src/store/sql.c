#include "store/sql.h"

#include "base/error.h"
#include "store/labels.h"
#include "store/recording_private.h"
#include "store/sql_tables.h"

#define MAX_OFFSET_NS (INT64_C(1) << 61)

#define VIEW_NAMES                                                                                 \
    "samples, memory, stacks, stack_frames, frames, binaries, spans, counters, tallies, probes, "  \
    "thread_states, interruptions, block_requests, cpu_frequencies, actors, syscalls, "            \
    "slow_syscalls, "                                                                              \
    "elements, links, streams, buffers, buffer_details, queue_levels, state_changes, "             \
    "thread_loads, pipeline_readings, "                                                            \
    "readings, events, event_fields, "                                                             \
    "processes, threads, coverage, properties, warnings and losses"

/* The views of probes' events end alike, around the name of their timeline. */
#define EVENTS_FROM                                                                                \
    " p.pid, p.name AS process, t.tid, t.name AS thread, s.probe_id, t.process_id, s.thread_id"    \
    " FROM stored_"
#define EVENTS_JOINED                                                                              \
    " s CROSS JOIN main.probes b ON b.id = s.probe_id"                                             \
    "  CROSS JOIN main.threads t ON t.id = s.thread_id"                                            \
    "  CROSS JOIN main.processes p ON p.id = t.process_id"                                         \
    " WHERE s.monotonic_ns BETWEEN %2$lld AND %3$lld"                                              \
    "  AND is_chosen(s.monotonic_ns, s.thread_id, -1);"

#define PROBE_VIEWS                                                                                \
    "CREATE TEMP VIEW probes AS SELECT id, name, kind_name(kind) AS kind,"                         \
    "  origin_name(origin) AS origin, file, nullif(line, 0) AS line, level,"                       \
    "  nullif(deadline_ns, 0) AS deadline_ns, sample_period, cost_ns,"                             \
    "  governed_name(governed) AS governed, nullif(governed_ns, 0) - (%1$lld) AS governed_ns"      \
    " FROM main.probes;"                                                                           \
    "CREATE TEMP VIEW counters AS SELECT s.monotonic_ns - (%1$lld) AS time_ns, b.name,"            \
    "  s.value," EVENTS_FROM "counters" EVENTS_JOINED                                              \
    "CREATE TEMP VIEW tallies AS SELECT s.monotonic_ns - (%1$lld) AS time_ns, b.name,"             \
    "  kind_name(b.kind) AS kind, s.value, s.count," EVENTS_FROM "tallies" EVENTS_JOINED           \
    "CREATE TEMP VIEW spans AS SELECT s.monotonic_ns - (%1$lld) AS start_ns, b.name,"              \
    "  s.duration_ns, s.duration_ns - s.inner_ns AS self_ns,"                                      \
    "  CASE WHEN s.flags & 1 THEN s.argument END AS argument, s.weight, s.depth,"                  \
    "  b.deadline_ns > 0 AND s.duration_ns > b.deadline_ns AS is_late,"                            \
    "  s.flags >> 1 & 1 AS is_open, s.flags >> 2 & 1 AS is_async,"                                 \
    "  s.flags >> 3 & 1 AS is_cross_thread, s.flags >> 5 & 1 AS is_inner_sampled,"                 \
    "  s.flags >> 4 & 1 AS is_inner_lost, s.flags >> 6 & 1 AS is_summed," EVENTS_FROM              \
    "spans" EVENTS_JOINED

G_STATIC_ASSERT(PROFILE_OFF_CPU == 1);
#define IS_WAIT "(s.type_code = 1 AND s.interval_ns = s.value)"
#define CLIPPED(column)                                                                            \
    "CASE WHEN " IS_WAIT " THEN " WAIT_LENGTH("value") " ELSE s." column " END AS " column

/* clang-format off */
#define SAMPLES_VIEW                                                                               \
    "CREATE TEMP VIEW samples AS SELECT " WAIT_START " - (%1$lld) AS time_ns,"                     \
    CLIPPED("interval_ns") ", type_name(s.type_code) AS type, p.pid, p.name AS process, t.tid,"    \
    "  t.name AS thread, nullif(s.cpu, -1) AS cpu, s.count, " CLIPPED("value") ","                 \
    "  stack_function(s.stack_id) AS function, s.stack_id, t.process_id, s.thread_id"              \
    " FROM stored_samples s CROSS JOIN main.threads t ON t.id = s.thread_id"                       \
    "  CROSS JOIN main.processes p ON p.id = t.process_id"                                         \
    " WHERE " NEAR_WINDOW " AND %4$d IN (-1, s.type_code)"                                         \
    "  AND (s.monotonic_ns >= %2$lld OR " IS_WAIT " AND s.monotonic_ns + s.value > %2$lld)"        \
    "  AND is_chosen(" WAIT_START ", s.thread_id, s.cpu);"
/* clang-format on */

/* A temporary view hides the stored table of the same name. The arguments are the recording's
 * start, the filter's window and the type, or -1 for all. */
#define VIEWS                                                                                      \
    PROBE_VIEWS                                                                                    \
    SAMPLES_VIEW                                                                                   \
    "CREATE TEMP VIEW memory AS SELECT s.monotonic_ns - (%1$lld) AS time_ns,"                      \
    "  memory_action(s.action_code) AS action, memory_kind(s.kind_code) AS kind,"                  \
    "  nullif(s.device, -1) AS device, s.count, s.bytes, s.bytes * CASE WHEN s.action_code IN "    \
    "(0, 7)"                                                                                       \
    "  THEN 1 WHEN s.action_code IN (1, 2, 3, 8) THEN -1 ELSE 0 END AS change_bytes, p.pid,"       \
    "  p.name AS process, t.tid, t.name AS thread, stack_function(s.stack_id) AS function,"        \
    "  s.stack_id, t.process_id, s.thread_id"                                                      \
    " FROM stored_memory s CROSS JOIN main.threads t ON t.id = s.thread_id"                        \
    "  CROSS JOIN main.processes p ON p.id = t.process_id"                                         \
    " WHERE s.monotonic_ns BETWEEN %2$lld AND %3$lld"                                              \
    "  AND is_chosen(s.monotonic_ns, s.thread_id, -1);"                                            \
    "CREATE TEMP VIEW processes AS SELECT id, pid, parent_pid, name, command_line,"                \
    "  start_ns - (%1$lld) AS start_ns, end_ns - (%1$lld) AS end_ns, host, container, pod"         \
    " FROM main.processes LEFT JOIN main.labels ON process_id = id;"                               \
    "CREATE TEMP VIEW coverage AS SELECT monotonic_ns - (%1$lld) AS time_ns, duration_ns,"         \
    "  stored_text(host_id) AS host, frequency_hz FROM stored_coverage;"                           \
    "CREATE TEMP VIEW threads AS SELECT t.id, t.tid, t.name, p.pid, p.name AS process,"            \
    "  t.process_id FROM main.threads t JOIN main.processes p ON p.id = t.process_id;"             \
    "CREATE TEMP VIEW losses AS SELECT source, start_ns - (%1$lld) AS start_ns,"                   \
    "  end_ns - (%1$lld) AS end_ns, count FROM main.losses;"                                       \
    "CREATE TEMP VIEW binaries AS SELECT id, CASE kind WHEN 0 THEN 'elf' WHEN 1 THEN 'kernel'"     \
    "  WHEN 2 THEN 'jit' WHEN 4 THEN 'script' ELSE 'unknown' END AS kind, path, build_id FROM "    \
    "main.binaries;"                                                                               \
    "CREATE TEMP VIEW frames AS SELECT f.id, b.path AS binary, f.offset,"                          \
    "  f.offset + f.bias AS address, CASE f.level WHEN 0 THEN 'none' WHEN 1 THEN 'bounds'"         \
    "  WHEN 2 THEN 'symbol' ELSE 'source' END AS naming, name_text(f.symbol_id) AS symbol,"        \
    "  name_text(f.function_id) AS function, name_text(f.file_id) AS file,"                        \
    "  nullif(f.line, 0) AS line, f.binary_id"                                                     \
    " FROM main.frames f JOIN main.binaries b ON b.id = f.binary_id;"                              \
    "CREATE TEMP VIEW properties AS SELECT * FROM main.properties;"                                \
    "CREATE TEMP VIEW warnings AS SELECT * FROM main.warnings;"                                    \
    "PRAGMA query_only = ON"

struct SqlQuery {
    sqlite3_stmt *statement;
    SqlValue *row;
    GPtrArray *blob_texts; /* of the current row */
};

void sql_result_text(sqlite3_context *context, const char *text)
{
    if (text)
        sqlite3_result_text(context, g_strdup(text), -1, g_free);
}

NAMING_FUNCTION(name_memory_action, memory_action_name)
NAMING_FUNCTION(name_memory_kind, memory_kind_name)
NAMING_FUNCTION(kind_name, probe_kind_name)
NAMING_FUNCTION(origin_name, probe_origin_name)
NAMING_FUNCTION(governed_text, governed_name)

static void name_text(sqlite3_context *context, int argc G_GNUC_UNUSED, sqlite3_value **argv)
{
    const GPtrArray *names = ((const Filter *)sqlite3_user_data(context))->recording->names;
    int64_t id = sqlite3_value_int64(argv[0]);
    sql_result_text(context, id >= 1 && id <= names->len ? names->pdata[id - 1] : NULL);
}

static void stored_text(sqlite3_context *context, int argc G_GNUC_UNUSED, sqlite3_value **argv)
{
    const Filter *filter = sqlite3_user_data(context);
    sql_result_text(context, recording_text(filter->recording, sqlite3_value_int64(argv[0])));
}

static void stack_function(sqlite3_context *context, int argc G_GNUC_UNUSED, sqlite3_value **argv)
{
    const Recording *recording = ((const Filter *)sqlite3_user_data(context))->recording;
    const RecordedStack *stack = recording_stack(recording, sqlite3_value_int64(argv[0]));
    const RecordedFrame *frame = stack ? recording_frame(recording, stack->frame_id) : NULL;
    if (frame)
        sqlite3_result_text(context, frame_label(frame, 0), -1, g_free);
}

static void wall_time(sqlite3_context *context, int argc G_GNUC_UNUSED, sqlite3_value **argv)
{
    const Recording *recording = ((const Filter *)sqlite3_user_data(context))->recording;
    int64_t time_ns = sqlite3_value_int64(argv[0]);
    if (sqlite3_value_type(argv[0]) != SQLITE_NULL && time_ns > -MAX_OFFSET_NS &&
        time_ns < MAX_OFFSET_NS)
        sqlite3_result_text(context, recording_wall_time(recording, recording->start_ns + time_ns),
                            -1, g_free);
}

static void is_chosen(sqlite3_context *context, int argc G_GNUC_UNUSED, sqlite3_value **argv)
{
    const Filter *filter = sqlite3_user_data(context);
    const Thread *thread = recording_thread(filter->recording, sqlite3_value_int64(argv[1]));
    sqlite3_result_int(context, thread && filter_accepts(filter, sqlite3_value_int64(argv[0]),
                                                         thread, sqlite3_value_int64(argv[2])));
}

void sql_add_functions(sqlite3 *database, const Filter *filter, const SqlFunction *functions,
                       size_t count)
{
    for (size_t i = 0; i < count; i++) {
        sqlite3_create_function(database, functions[i].name, functions[i].argument_count,
                                SQLITE_UTF8 | SQLITE_DETERMINISTIC, (void *)filter,
                                functions[i].call, NULL, NULL);
    }
}

bool sql_add_views(sqlite3 *database, const Filter *filter, const char *format)
{
    g_autofree char *views = g_strdup_printf(format, (long long)filter->recording->start_ns,
                                             (long long)filter->from_ns, (long long)filter->to_ns);
    g_autofree char *redirected = schema_redirect(database, views);
    return database_execute(database, redirected);
}

static bool add_views(sqlite3 *database, const Filter *filter, const ProfileType *type,
                      GArray *actors)
{
    static const SqlFunction functions[] = {
        {"kind_name", 1, kind_name},           {"origin_name", 1, origin_name},
        {"governed_name", 1, governed_text},   {"name_text", 1, name_text},
        {"stack_function", 1, stack_function}, {"is_chosen", 3, is_chosen},
        {"stored_text", 1, stored_text},       {"memory_action", 1, name_memory_action},
        {"memory_kind", 1, name_memory_kind},  {"wall_time", 1, wall_time},
    };
    sql_add_functions(database, filter, functions, G_N_ELEMENTS(functions));
    sql_add_timeline_tables(database, filter->recording);
    sql_add_stack_tables(database, filter->recording);
    sqlite3_limit(database, SQLITE_LIMIT_ATTACHED, 0);
    g_autofree char *views =
        g_strdup_printf(VIEWS, (long long)filter->recording->start_ns, (long long)filter->from_ns,
                        (long long)filter->to_ns, type ? (int)*type : -1);
    g_autofree char *redirected = schema_redirect(database, views);
    return sql_add_event_views(database, filter, type) &&
           sql_add_schedule_views(database, filter, actors) &&
           sql_add_readings_view(database, filter) && sql_add_syscall_views(database, filter) &&
           sql_add_pipeline_views(database, filter) && database_execute(database, redirected);
}

static bool fail_query(sqlite3 *database, GError **error)
{
    const char *message = sqlite3_errmsg(database);
    if (sqlite3_extended_errcode(database) == SQLITE_CORRUPT_VTAB)
        return fail(error, ERROR_INPUT, "%s", message);
    const char *advice =
        g_str_has_prefix(message, "no such table")    ? " The views are " VIEW_NAMES "."
        : g_str_has_prefix(message, "no such column") ? " 'sonde sql --help' lists the columns."
                                                      : "";
    return fail(error, ERROR_USAGE, "cannot run the query: %s.%s", message, advice);
}

static bool prepare(SqlQuery *query, sqlite3 *database, const char *text, GError **error)
{
    const char *rest;
    if (sqlite3_prepare_v2(database, text, -1, &query->statement, &rest) != SQLITE_OK)
        return fail_query(database, error);
    g_autoptr(sqlite3_stmt) second = NULL;
    if (!query->statement || sqlite3_prepare_v2(database, rest, -1, &second, NULL) || second)
        return fail(error, ERROR_USAGE, "give exactly one SQL statement.");
    if (!sqlite3_stmt_readonly(query->statement) || !sqlite3_column_count(query->statement))
        return fail(error, ERROR_USAGE, "recordings are read-only here. Use SELECT.");
    return true;
}

SqlQuery *sql_query_new(const Filter *filter, const ProfileType *type, const char *text,
                        GError **error)
{
    sqlite3 *database = filter->recording->storage->file->database;
    g_autoptr(GArray) actors = schedule_load_actors(filter->recording, error);
    if (!actors)
        return NULL;
    if (!add_views(database, filter, type, actors)) {
        fail_query(database, error);
        return NULL;
    }
    g_autoptr(SqlQuery) query = g_new0(SqlQuery, 1);
    query->blob_texts = g_ptr_array_new_with_free_func(g_free);
    if (!prepare(query, database, text, error))
        return NULL;
    query->row = g_new(SqlValue, sql_query_column_count(query));
    return g_steal_pointer(&query);
}

void sql_query_free(SqlQuery *query)
{
    sqlite3_finalize(query->statement);
    g_ptr_array_unref(query->blob_texts);
    g_free(query->row);
    g_free(query);
}

int sql_query_column_count(const SqlQuery *query)
{
    return sqlite3_column_count(query->statement);
}

const char *sql_query_column_name(const SqlQuery *query, int column)
{
    return sqlite3_column_name(query->statement, column);
}

static SqlValue read_value(SqlQuery *query, int column)
{
    sqlite3_stmt *row = query->statement;
    int type = sqlite3_column_type(row, column);
    if (type == SQLITE_BLOB) {
        const uint8_t *bytes = sqlite3_column_blob(row, column);
        GString *text = g_string_new(NULL);
        for (int i = 0; i < sqlite3_column_bytes(row, column); i++)
            g_string_append_printf(text, "%02x", bytes[i]);
        SqlValue value = {.type = SQL_TEXT, .text = g_string_free(text, FALSE)};
        g_ptr_array_add(query->blob_texts, (char *)value.text);
        return value;
    }
    SqlValue value = {.type = type == SQLITE_TEXT ? SQL_TEXT : SQL_NULL};
    if (type == SQLITE_INTEGER)
        value = (SqlValue){.type = SQL_INTEGER, .integer = sqlite3_column_int64(row, column)};
    if (type == SQLITE_FLOAT)
        value = (SqlValue){.type = SQL_REAL, .real = sqlite3_column_double(row, column)};
    value.text = (const char *)sqlite3_column_text(row, column);
    return value;
}

bool sql_query_next(SqlQuery *query, const SqlValue **row, GError **error)
{
    *row = NULL;
    g_ptr_array_set_size(query->blob_texts, 0);
    int result = sqlite3_step(query->statement);
    if (result != SQLITE_ROW)
        return result == SQLITE_DONE || fail_query(sqlite3_db_handle(query->statement), error);
    for (int i = 0; i < sql_query_column_count(query); i++)
        query->row[i] = read_value(query, i);
    *row = query->row;
    return true;
}
