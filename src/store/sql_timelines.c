/* Serves any timeline as a virtual table. Bounds on its first column skip whole chunks. */
#include "store/sql_tables.h"

typedef struct {
    sqlite3_vtab base;
    const Recording *recording;
    TimelineId timeline;
} Table;

typedef struct {
    sqlite3_vtab_cursor base;
    Scan *scan;
    const Batch *batch; /* NULL at the end */
    size_t row;
} Rows;

static int connect_table(sqlite3 *database, void *registered, int argc G_GNUC_UNUSED,
                         const char *const *argv G_GNUC_UNUSED, sqlite3_vtab **table,
                         char **message G_GNUC_UNUSED)
{
    const Timeline *timeline = &timelines[((Table *)registered)->timeline];
    g_autofree char *columns = g_strjoinv(" INT, ", (char **)timeline->columns);
    g_autofree char *declaration = g_strdup_printf("CREATE TABLE x(%s INT)", columns);
    *table = registered;
    return sqlite3_declare_vtab(database, declaration);
}

static int disconnect_table(sqlite3_vtab *table G_GNUC_UNUSED)
{
    return SQLITE_OK;
}

enum {
    HAS_LOWER_BOUND = 1,
    HAS_UPPER_BOUND = 2
};

static int use_bound(sqlite3_index_info *plan, int strict_operator, int loose_operator,
                     int argument)
{
    for (int i = 0; i < plan->nConstraint; i++) {
        const struct sqlite3_index_constraint *bound = &plan->aConstraint[i];
        if (bound->usable && bound->iColumn == 0 &&
            (bound->op == strict_operator || bound->op == loose_operator)) {
            plan->aConstraintUsage[i].argvIndex = argument;
            return 1;
        }
    }
    return 0;
}

static int choose_plan(sqlite3_vtab *table G_GNUC_UNUSED, sqlite3_index_info *plan)
{
    int lower = use_bound(plan, SQLITE_INDEX_CONSTRAINT_GT, SQLITE_INDEX_CONSTRAINT_GE, 1);
    int upper = use_bound(plan, SQLITE_INDEX_CONSTRAINT_LT, SQLITE_INDEX_CONSTRAINT_LE, lower + 1);
    plan->idxNum = lower * HAS_LOWER_BOUND + upper * HAS_UPPER_BOUND;
    /* Costly enough that a timeline is a join's outer loop. */
    plan->estimatedCost = 1e9 / (1 + lower + upper);
    plan->estimatedRows = 100000;
    return SQLITE_OK;
}

static int open_rows(sqlite3_vtab *table G_GNUC_UNUSED, sqlite3_vtab_cursor **cursor)
{
    *cursor = (sqlite3_vtab_cursor *)g_new0(Rows, 1);
    return SQLITE_OK;
}

static int close_rows(sqlite3_vtab_cursor *cursor)
{
    g_clear_pointer(&((Rows *)cursor)->scan, scan_free);
    g_free(cursor);
    return SQLITE_OK;
}

static int read_batch(Rows *rows)
{
    g_autoptr(GError) error = NULL;
    rows->row = 0;
    if (scan_next(rows->scan, &rows->batch, &error))
        return SQLITE_OK;
    rows->base.pVtab->zErrMsg = sqlite3_mprintf("%s", error->message);
    return SQLITE_CORRUPT_VTAB;
}

static int64_t bound_or(sqlite3_value *value, int64_t otherwise)
{
    return value && sqlite3_value_type(value) == SQLITE_INTEGER ? sqlite3_value_int64(value)
                                                                : otherwise;
}

static int start_rows(sqlite3_vtab_cursor *cursor, int bounds, const char *name G_GNUC_UNUSED,
                      int argc, sqlite3_value **argv)
{
    Rows *rows = (Rows *)cursor;
    const Table *table = (const Table *)cursor->pVtab;
    g_clear_pointer(&rows->scan, scan_free);
    rows->scan = scan_new(table->recording, table->timeline,
                          bound_or(bounds & HAS_LOWER_BOUND ? argv[0] : NULL, INT64_MIN),
                          bound_or(bounds & HAS_UPPER_BOUND ? argv[argc - 1] : NULL, INT64_MAX));
    return read_batch(rows);
}

static int next_row(sqlite3_vtab_cursor *cursor)
{
    Rows *rows = (Rows *)cursor;
    return ++rows->row < rows->batch->row_count ? SQLITE_OK : read_batch(rows);
}

static int at_end(sqlite3_vtab_cursor *cursor)
{
    return !((Rows *)cursor)->batch;
}

static int read_column(sqlite3_vtab_cursor *cursor, sqlite3_context *context, int column)
{
    const Rows *rows = (const Rows *)cursor;
    sqlite3_result_int64(context, rows->batch->columns[column][rows->row]);
    return SQLITE_OK;
}

/* SQLite merges the scans of an OR by row id, so it must not depend on the bounds. */
static int read_row_id(sqlite3_vtab_cursor *cursor, sqlite3_int64 *row_id)
{
    const Rows *rows = (const Rows *)cursor;
    *row_id = (scan_chunk_id(rows->scan) & UINT32_MAX) * CHUNK_MAX_ROWS + (int64_t)rows->row;
    return SQLITE_OK;
}

static const sqlite3_module module = {
    .xConnect = connect_table,
    .xBestIndex = choose_plan,
    .xDisconnect = disconnect_table,
    .xOpen = open_rows,
    .xClose = close_rows,
    .xFilter = start_rows,
    .xNext = next_row,
    .xEof = at_end,
    .xColumn = read_column,
    .xRowid = read_row_id,
};

void sql_add_timeline_tables(sqlite3 *database, const Recording *recording)
{
    for (TimelineId id = 0; id < TIMELINE_COUNT; id++) {
        Table *table = g_new(Table, 1);
        *table = (Table){.recording = recording, .timeline = id};
        g_autofree char *name = g_strconcat("stored_", timelines[id].name, NULL);
        sqlite3_create_module_v2(database, name, &module, table, g_free);
    }
}
