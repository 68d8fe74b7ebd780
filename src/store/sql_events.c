/* The views of tracepoints' fields. */
#include "store/events.h"
#include "store/sql_tables.h"

/* The arguments are the recording's start, the filter's window and the type, or -1 for all. */
#define VIEWS                                                                                      \
    "CREATE TEMP VIEW event_fields AS SELECT s.serial AS event_id,"                                \
    "  s.monotonic_ns - (%1$lld) AS time_ns, type_name(s.type_code) AS event,"                     \
    "  field_name(s.type_code, s.position) AS field,"                                              \
    "  field_value(s.type_code, s.position, s.value) AS value, p.pid, p.name AS process, t.tid,"   \
    "  t.name AS thread, s.cpu, s.stack_id, t.process_id, s.thread_id"                             \
    " FROM stored_event_fields s CROSS JOIN main.threads t ON t.id = s.thread_id"                  \
    "  CROSS JOIN main.processes p ON p.id = t.process_id"                                         \
    " WHERE s.monotonic_ns BETWEEN %2$lld AND %3$lld AND %4$d IN (-1, s.type_code)"                \
    "  AND is_chosen(s.monotonic_ns, s.thread_id, s.cpu);"                                         \
    "CREATE TEMP VIEW events AS SELECT event_id AS id, time_ns, event, pid, process, tid, thread," \
    "  cpu, json_group_object(field, value) AS fields, stack_id, process_id, thread_id"            \
    " FROM event_fields GROUP BY event_id"

static const Recording *recording_of(sqlite3_context *context)
{
    return ((const Filter *)sqlite3_user_data(context))->recording;
}

static const RecordedEvent *find_event(sqlite3_context *context, sqlite3_value *type)
{
    return recording_event(recording_of(context), sqlite3_value_int64(type));
}

static void type_name(sqlite3_context *context, int argc G_GNUC_UNUSED, sqlite3_value **argv)
{
    sql_result_text(context,
                    recording_type_name(recording_of(context), sqlite3_value_int(argv[0])));
}

static void field_name(sqlite3_context *context, int argc G_GNUC_UNUSED, sqlite3_value **argv)
{
    const RecordedEvent *event = find_event(context, argv[0]);
    uint64_t position = sqlite3_value_int64(argv[1]);
    sql_result_text(context,
                    event && position < event->field_count ? event->field_names[position] : NULL);
}

static void field_value(sqlite3_context *context, int argc G_GNUC_UNUSED, sqlite3_value **argv)
{
    FieldValue value;
    if (!recording_field_value(recording_of(context), find_event(context, argv[0]),
                               sqlite3_value_int64(argv[1]), sqlite3_value_int64(argv[2]), &value))
        return;
    if (value.text)
        sql_result_text(context, value.text);
    else
        sqlite3_result_int64(context, value.number);
}

bool sql_add_event_views(sqlite3 *database, const Filter *filter, const ProfileType *type)
{
    static const SqlFunction functions[] = {{"type_name", 1, type_name},
                                            {"field_name", 2, field_name},
                                            {"field_value", 3, field_value}};
    sql_add_functions(database, filter, functions, G_N_ELEMENTS(functions));
    g_autofree char *views =
        g_strdup_printf(VIEWS, (long long)filter->recording->start_ns, (long long)filter->from_ns,
                        (long long)filter->to_ns, type ? (int)*type : -1);
    g_autofree char *redirected = schema_redirect(database, views);
    return database_execute(database, redirected);
}
