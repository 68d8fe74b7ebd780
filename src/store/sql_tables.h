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

/* Sets a column or a function's result to a copy of `text`, which may be NULL. */
void sql_result_text(sqlite3_context *context, const char *text);

/* Defines an SQL function that gives the name of an enumeration's value. */
#define NAMING_FUNCTION(function, name_of)                                                         \
    static void function(sqlite3_context *context, int argc G_GNUC_UNUSED, sqlite3_value **argv)   \
    {                                                                                              \
        sql_result_text(context, name_of(sqlite3_value_int(argv[0])));                             \
    }
