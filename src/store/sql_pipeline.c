/* The views of pipelines. */
#include "store/pipeline.h"
#include "store/sql_tables.h"

/* The arguments are the recording's start and the filter's window. */
#define TIME "s.monotonic_ns - (%1$lld) AS time_ns, "
#define IN_WINDOW " WHERE s.monotonic_ns BETWEEN %2$lld AND %3$lld"
#define OF_ELEMENT                                                                                 \
    " CROSS JOIN main.elements e ON e.id = s.element_id" IN_WINDOW " AND has_element(e.id);"
#define ENDS                                                                                       \
    " CROSS JOIN main.elements a ON a.id = l.from_id LEFT JOIN main.elements b ON b.id = l.to_id"
#define OF_LINK " CROSS JOIN main.links l ON l.id = s.link_id" ENDS
#define HAS_EITHER_END " AND (has_element(a.id) OR has_element(b.id))"
#define OF_THREAD " CROSS JOIN main.threads t ON t.id = s.thread_id"

/* clang-format off */
#define VIEWS                                                                                      \
    "CREATE TEMP VIEW elements AS SELECT id, name, path, factory, element_kind(kind) AS kind,"     \
    "  flags & 1 AS is_live, pid, nullif(parent_id, 0) AS parent_id, properties,"                  \
    "  nullif(end_ns, 0) - (%1$lld) AS end_ns FROM main.elements WHERE has_element(id);"           \
    "CREATE TEMP VIEW links AS SELECT l.id, a.name AS sender, l.from_pad, b.name AS receiver,"     \
    "  l.to_pad, l.caps, l.from_id, nullif(l.to_id, 0) AS to_id FROM main.links l" ENDS            \
    "  WHERE 1" HAS_EITHER_END ";"                                                                 \
    "CREATE TEMP VIEW streams AS SELECT id, name, nullif(number, -1) AS number, element_id,"       \
    "  nullif(joins_id, 0) AS joins_id FROM main.streams WHERE has_stream(id);"                    \
    "CREATE TEMP VIEW buffers AS SELECT " TIME "a.name AS sender, l.from_pad, b.name AS receiver," \
    "  l.to_pad, m.name AS stream, s.count, s.size_bytes, s.duration_ns,"                          \
    "  CASE WHEN NOT s.flags & 16 THEN s.own_ns END AS own_ns, s.wait_ns, s.work_ns,"              \
    "  nullif(s.transit_ns, -1) AS transit_ns,"                                                    \
    "  s.monotonic_ns + (s.flags & 1) * s.duration_ns - nullif(s.origin_ns, 0) AS latency_ns,"     \
    "  nullif(s.origin_ns, 0) - (%1$lld) AS origin_ns, s.flags & 1 AS is_pulled, t.tid,"           \
    "  t.name AS thread, s.link_id, l.from_id, l.to_id, s.stream_id, s.thread_id"                  \
    " FROM stored_pushes s" OF_LINK OF_THREAD " LEFT JOIN main.streams m ON m.id = s.stream_id"    \
    IN_WINDOW " AND s.count AND has_thread(t.id) AND has_stream(s.stream_id)" HAS_EITHER_END ";"   \
    "CREATE TEMP VIEW buffer_details AS SELECT " TIME "a.name AS sender, l.from_pad,"              \
    "  nullif(s.pts_ns, -1) AS pts_ns, nullif(s.dts_ns, -1) AS dts_ns,"                            \
    "  nullif(s.duration_ns, -1) AS duration_ns, nullif(s.offset, -1) AS offset,"                  \
    "  nullif(s.offset_end, -1) AS offset_end, s.size_bytes, s.flags, s.reference_count,"          \
    "  s.link_id FROM stored_buffer_details s" OF_LINK IN_WINDOW HAS_EITHER_END ";"                \
    "CREATE TEMP VIEW queue_levels AS SELECT " TIME "s.duration_ns, e.name AS queue, s.buffers,"   \
    "  s.size_bytes, s.span_ns, s.is_full, s.dropped, s.element_id"                                \
    " FROM stored_queue_levels s" OF_ELEMENT                                                       \
    "CREATE TEMP VIEW state_changes AS SELECT " TIME "e.name AS element,"                          \
    "  element_state(s.from_code) AS from_state, element_state(s.to_code) AS to_state,"            \
    "  CASE s.result_code WHEN 0 THEN 'failure' WHEN 1 THEN 'success' WHEN 2 THEN 'async'"         \
    "  ELSE 'no-preroll' END AS result, s.element_id FROM stored_state_changes s" OF_ELEMENT       \
    "CREATE TEMP VIEW pipeline_readings AS SELECT " TIME "s.duration_ns,"                          \
    "  measure_name(s.measure_code) AS measure, s.subject, s.value"                                \
    " FROM stored_pipeline_readings s" IN_WINDOW ";"                                               \
    "CREATE TEMP VIEW thread_loads AS SELECT " TIME "s.duration_ns, t.tid, t.name AS thread,"      \
    "  s.cpu, s.cpu_ns, s.thread_id FROM stored_thread_loads s" OF_THREAD IN_WINDOW                \
    "  AND s.duration_ns AND has_thread(t.id)"
/* clang-format on */

static void has_element(sqlite3_context *context, int argc G_GNUC_UNUSED, sqlite3_value **argv)
{
    const Filter *filter = sqlite3_user_data(context);
    const Element *element = recording_element(filter->recording, sqlite3_value_int64(argv[0]));
    sqlite3_result_int(context, element && filter_has_element(filter, element));
}

static void has_stream(sqlite3_context *context, int argc G_GNUC_UNUSED, sqlite3_value **argv)
{
    const Filter *filter = sqlite3_user_data(context);
    const MediaStream *stream = recording_stream(filter->recording, sqlite3_value_int64(argv[0]));
    sqlite3_result_int(
        context,
        !filter->streams ||
            (stream && filter->streams[recording_stream_position(filter->recording, stream)]));
}

static void has_thread(sqlite3_context *context, int argc G_GNUC_UNUSED, sqlite3_value **argv)
{
    const Filter *filter = sqlite3_user_data(context);
    const Thread *thread = recording_thread(filter->recording, sqlite3_value_int64(argv[0]));
    sqlite3_result_int(
        context, thread && filter->threads[recording_thread_position(filter->recording, thread)]);
}

NAMING_FUNCTION(name_kind, element_kind_name)
NAMING_FUNCTION(name_state, element_state_name)
NAMING_FUNCTION(name_measure, measure_name)

bool sql_add_pipeline_views(sqlite3 *database, const Filter *filter)
{
    static const SqlFunction functions[] = {
        {"has_element", 1, has_element},  {"has_stream", 1, has_stream},
        {"has_thread", 1, has_thread},    {"element_kind", 1, name_kind},
        {"element_state", 1, name_state}, {"measure_name", 1, name_measure},
    };
    sql_add_functions(database, filter, functions, G_N_ELEMENTS(functions));
    return sql_add_views(database, filter, VIEWS);
}
