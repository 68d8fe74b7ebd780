/* The virtual tables behind `sonde sql`. Private to store/. */
#pragma once

#include "store/filter.h"
#include "store/schedule.h"
#include "store/schema.h"

/* Adds `stored_NAME` for each timeline. */
void sql_add_timeline_tables(sqlite3 *database, const Recording *recording);

/* Adds `stacks` and `stack_frames`. */
void sql_add_stack_tables(sqlite3 *database, const Recording *recording);

/* Adds `thread_states` and its kin, which use is_chosen(). `actors` is as in a Schedule. */
bool sql_add_schedule_views(sqlite3 *database, const Filter *filter, GArray *actors);

/* Adds `elements`, `buffers` and their kin. */
bool sql_add_pipeline_views(sqlite3 *database, const Filter *filter);

/* Adds `syscalls` and `slow_syscalls`. */
bool sql_add_syscall_views(sqlite3 *database, const Filter *filter);

/* Its user data is the filter. */
typedef struct {
    const char *name;
    int argument_count;
    void (*call)(sqlite3_context *context, int argc, sqlite3_value **argv);
} SqlFunction;

void sql_add_functions(sqlite3 *database, const Filter *filter, const SqlFunction *functions,
                       size_t count);

/* Runs statements in which %1$lld is the recording's start, and the next two the filter's window.
 */
bool sql_add_views(sqlite3 *database, const Filter *filter, const char *format);

/* Adds `readings`. */
bool sql_add_readings_view(sqlite3 *database, const Filter *filter);

/* For sql_add_views(): the rows of a timeline that has a duration and a thread. */
#define OF_THREADS(timeline, cpu, columns)                                                         \
    TIMED_OF_THREADS(timeline, "s.monotonic_ns", "s.duration_ns",                                  \
                     "s.monotonic_ns BETWEEN %2$lld AND %3$lld", cpu, columns)

/* The same with expressions for a row's start and duration, and for whether the window has it. */
#define TIMED_OF_THREADS(timeline, start, duration, in_window, cpu, columns)                       \
    "SELECT " start " - (%1$lld) AS time_ns, " duration " AS duration_ns, p.pid,"                  \
    "  p.name AS process, t.tid, t.name AS thread, " columns ", s.thread_id"                       \
    " FROM stored_" timeline " s CROSS JOIN main.threads t ON t.id = s.thread_id"                  \
    " CROSS JOIN main.processes p ON p.id = t.process_id"                                          \
    " WHERE " in_window " AND is_chosen(" start ", s.thread_id, " cpu ");"

/* A wait that crosses an end of the window counts for its part inside. A long one is stored in
 * parts of about a second, so it is enough to look a little before the window. */
#define WAIT_START "max(s.monotonic_ns, %2$lld)"
#define WAIT_LENGTH(column) "(min(s.monotonic_ns + s." column ", %3$lld) - " WAIT_START ")"
#define NEAR_WINDOW "s.monotonic_ns BETWEEN max(%2$lld, 0) - 10000000000 AND %3$lld"

/* Adds type_name(), and `events` and `event_fields`, which use is_chosen(). `type` may be NULL. */
bool sql_add_event_views(sqlite3 *database, const Filter *filter, const ProfileType *type);

/* Sets a column or a function's result to a copy of `text`, which may be NULL. */
void sql_result_text(sqlite3_context *context, const char *text);

/* Defines an SQL function that gives the name of an enumeration's value. */
#define NAMING_FUNCTION(function, name_of)                                                         \
    static void function(sqlite3_context *context, int argc G_GNUC_UNUSED, sqlite3_value **argv)   \
    {                                                                                              \
        sql_result_text(context, name_of(sqlite3_value_int(argv[0])));                             \
    }
