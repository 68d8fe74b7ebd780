/* The virtual tables behind `sonde sql`. Private to store/. */
#pragma once

#include "store/recording.h"
#include "store/schema.h"

/* Adds `stored_NAME` for each timeline. */
void sql_add_timeline_tables(sqlite3 *database, const Recording *recording);

/* Adds `stacks` and `stack_frames`. */
void sql_add_stack_tables(sqlite3 *database, const Recording *recording);

/* Sets a column or a function's result to a copy of `text`, which may be NULL. */
void sql_result_text(sqlite3_context *context, const char *text);
