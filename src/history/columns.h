/* A part of a block: tables of integers, column by column, in one zstd frame. */
#pragma once

#include "base/cursor.h"
#include "history/names.h"

typedef struct PartWriter PartWriter;

/* It appends to `output`, which is whole once the writer is finished, and so freed. */
PartWriter *part_writer_new(GByteArray *output);
void part_writer_finish(PartWriter *writer);

/* Each writes the table's rows from position `first` on. */
void part_write_table(PartWriter *writer, const Layout *layout, const GArray *table, guint first);
void part_write_texts(PartWriter *writer, const Names *names, guint first);

/* Appends to `table`. `limits` has, for all but HOLDS_NUMBER, the least id that is too high. A row
 * may refer to earlier rows of its own table, if the layout subtracts its own id. */
bool part_read_table(Cursor *part, const Layout *layout, const uint32_t *limits, GArray *table);
bool part_read_texts(Cursor *part, Names *names);
