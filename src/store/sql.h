/* Read-only SQL over a recording, through the views that docs/reports.md describes. */
#pragma once

#include "store/filter.h"

typedef enum {
    SQL_NULL,
    SQL_INTEGER,
    SQL_REAL,
    SQL_TEXT
} SqlType;

/* Valid until the next row. */
typedef struct {
    SqlType type;
    int64_t integer;
    double real;
    const char *text; /* of any value, in any bytes; a blob reads as hexadecimal; NULL for null */
} SqlValue;

typedef struct SqlQuery SqlQuery;

/* Prepares one statement; a recording serves one query. The view `samples` shows what the filter
 * accepts, of `type` alone unless that is NULL. The filter must outlive the query. */
SqlQuery *sql_query_new(const Filter *filter, const ProfileType *type, const char *text,
                        GError **error);
void sql_query_free(SqlQuery *query);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SqlQuery, sql_query_free)

int sql_query_column_count(const SqlQuery *query);
const char *sql_query_column_name(const SqlQuery *query, int column);

/* Sets *row to the next row's values, or to NULL at the end. */
bool sql_query_next(SqlQuery *query, const SqlValue **row, GError **error);
