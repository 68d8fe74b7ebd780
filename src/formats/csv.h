/* CSV in which text stays text, even in a spreadsheet. */
#pragma once

#include <stdio.h>

#include "store/sql.h"

/* Writes one cell, without a separator. */
void csv_put_text(FILE *stream, const char *bytes);

/* Writes a line of column names, then the rows. The caller checks the stream for write errors. */
bool csv_write_query(SqlQuery *query, FILE *stream, GError **error);

/* Fails unless `export --format csv` has a table of that name. */
bool csv_check_table(const char *name, GError **error);
