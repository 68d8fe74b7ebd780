/* Serves the tree of stacks as virtual tables that are looked up by stack id: `stacks` has a row
 * for each stack, and `stack_frames` one for each function in each stack. */
#include "store/sql_tables.h"

#include <inttypes.h>

#include "store/labels.h"

typedef struct {
    sqlite3_vtab base;
    const Recording *recording;
    bool by_function;
} Table;

typedef struct {
    sqlite3_vtab_cursor base;
    int64_t stack_id;
    int64_t last_stack_id;
    const RecordedStack *node; /* the stack, or the caller that has been reached */
    size_t position;           /* among the functions of the node's frame */
    int64_t depth;
} Rows;

enum {
    COLUMN_ID,
    STACK_END,
    STACK_HASH,
    STACK_FOLDED
};
enum {
    FRAME_DEPTH = 1,
    FRAME_FUNCTION,
    FRAME_BINARY,
    FRAME_FILE,
    FRAME_LINE,
    FRAME_INLINED,
    FRAME_ID,
    FRAME_LANGUAGE
};

static int connect_table(sqlite3 *database, void *registered, int argc G_GNUC_UNUSED,
                         const char *const *argv G_GNUC_UNUSED, sqlite3_vtab **table,
                         char **message G_GNUC_UNUSED)
{
    *table = registered;
    return sqlite3_declare_vtab(
        database, ((Table *)registered)->by_function
                      ? "CREATE TABLE x(stack_id INT, depth INT, function TEXT, binary TEXT, "
                        "file TEXT, line INT, inlined INT, frame_id INT, language TEXT)"
                      : "CREATE TABLE x(id INT, stack_end TEXT, hash TEXT, folded TEXT)");
}

static int disconnect_table(sqlite3_vtab *table G_GNUC_UNUSED)
{
    return SQLITE_OK;
}

static int choose_plan(sqlite3_vtab *table, sqlite3_index_info *plan)
{
    plan->estimatedCost = 1e12;
    plan->estimatedRows = 10000000;
    for (int i = 0; i < plan->nConstraint; i++) {
        const struct sqlite3_index_constraint *wanted = &plan->aConstraint[i];
        if (wanted->usable && wanted->iColumn == COLUMN_ID &&
            wanted->op == SQLITE_INDEX_CONSTRAINT_EQ) {
            plan->aConstraintUsage[i].argvIndex = 1;
            plan->estimatedRows = ((Table *)table)->by_function ? 30 : 1;
            plan->estimatedCost = (double)plan->estimatedRows;
            break;
        }
    }
    return SQLITE_OK;
}

static int open_rows(sqlite3_vtab *table G_GNUC_UNUSED, sqlite3_vtab_cursor **cursor)
{
    *cursor = (sqlite3_vtab_cursor *)g_new0(Rows, 1);
    return SQLITE_OK;
}

static int close_rows(sqlite3_vtab_cursor *cursor)
{
    g_free(cursor);
    return SQLITE_OK;
}

/* Goes to the first stack from `id` on that has a row. */
static void seek(Rows *rows, int64_t id)
{
    const Table *table = (const Table *)rows->base.pVtab;
    rows->position = 0;
    rows->depth = 0;
    for (rows->stack_id = id; rows->stack_id <= rows->last_stack_id; rows->stack_id++) {
        rows->node = recording_stack(table->recording, rows->stack_id);
        if (rows->node && (!table->by_function || rows->node->frame_id))
            return;
    }
}

static int start_rows(sqlite3_vtab_cursor *cursor, int number G_GNUC_UNUSED,
                      const char *name G_GNUC_UNUSED, int argc, sqlite3_value **argv)
{
    Rows *rows = (Rows *)cursor;
    int64_t count = ((const Table *)cursor->pVtab)->recording->stacks->len;
    int64_t first = argc ? sqlite3_value_int64(argv[0]) : 1;
    rows->last_stack_id = argc ? MIN(first, count) : count;
    seek(rows, first);
    return SQLITE_OK;
}

static int next_row(sqlite3_vtab_cursor *cursor)
{
    Rows *rows = (Rows *)cursor;
    const Table *table = (const Table *)cursor->pVtab;
    if (table->by_function) {
        rows->depth++;
        const RecordedFrame *frame = recording_frame(table->recording, rows->node->frame_id);
        if (++rows->position < frame_function_count(frame))
            return SQLITE_OK;
        rows->position = 0;
        rows->node = recording_stack(table->recording, rows->node->caller_id);
        if (rows->node->frame_id)
            return SQLITE_OK;
    }
    seek(rows, rows->stack_id + 1);
    return SQLITE_OK;
}

static int at_end(sqlite3_vtab_cursor *cursor)
{
    return ((Rows *)cursor)->stack_id > ((Rows *)cursor)->last_stack_id;
}

/* Root first, as in folded output. It stops growing once SQLite is sure to refuse it. */
static char *fold(const Recording *recording, const RecordedStack *stack)
{
    uint32_t frame_ids[RECORDING_MAX_STACK_DEPTH];
    size_t count = 0;
    GString *text = g_string_new(stack_end_is_truncated(stack->end) ? LABEL_TRUNCATED : "");
    for (; stack->frame_id; stack = recording_stack(recording, stack->caller_id))
        frame_ids[count++] = stack->frame_id;
    while (count-- && text->len <= RECORDING_MAX_VALUE_BYTES) {
        const RecordedFrame *frame = recording_frame(recording, frame_ids[count]);
        for (size_t i = frame_function_count(frame); i--;) {
            g_autofree char *label = frame_label(frame, i);
            g_string_append(g_string_append(text, text->len ? ";" : ""),
                            g_strdelimit(label, ";", ':'));
        }
    }
    return g_string_free(text, FALSE);
}

static void read_stack_column(const Recording *recording, const Rows *rows,
                              sqlite3_context *context, int column)
{
    g_autofree char *text =
        column == STACK_END ? g_strdup(stack_end_name(rows->node->end))
        : column == STACK_HASH
            ? g_strdup_printf("%016" PRIx64, stack_content_hash(recording, rows->node))
            : fold(recording, rows->node);
    sql_result_text(context, text);
}

static void read_frame_column(const Recording *recording, const Rows *rows,
                              sqlite3_context *context, int column)
{
    const RecordedFrame *frame = recording_frame(recording, rows->node->frame_id);
    FrameName source = frame_source(frame, rows->position);
    if (column == FRAME_FUNCTION)
        sqlite3_result_text(context, frame_label(frame, rows->position), -1, g_free);
    else if (column == FRAME_BINARY || column == FRAME_FILE)
        sql_result_text(context, column == FRAME_FILE ? source.file : frame->binary->path);
    else if (column == FRAME_DEPTH || column == FRAME_ID)
        sqlite3_result_int64(context, column == FRAME_ID ? frame->id : rows->depth);
    else if (column == FRAME_LANGUAGE)
        sql_result_text(context, language_name(binary_language(frame->binary)));
    else if (column == FRAME_INLINED)
        sqlite3_result_int(context, rows->position + 1 < frame_function_count(frame));
    else if (source.line)
        sqlite3_result_int64(context, source.line);
}

static int read_column(sqlite3_vtab_cursor *cursor, sqlite3_context *context, int column)
{
    const Rows *rows = (const Rows *)cursor;
    const Table *table = (const Table *)cursor->pVtab;
    if (column == COLUMN_ID)
        sqlite3_result_int64(context, rows->stack_id);
    else if (table->by_function)
        read_frame_column(table->recording, rows, context, column);
    else
        read_stack_column(table->recording, rows, context, column);
    return SQLITE_OK;
}

static int read_row_id(sqlite3_vtab_cursor *cursor, sqlite3_int64 *row_id)
{
    *row_id = ((Rows *)cursor)->stack_id << 24 | ((Rows *)cursor)->depth;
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

void sql_add_stack_tables(sqlite3 *database, const Recording *recording)
{
    for (int by_function = 0; by_function <= 1; by_function++) {
        Table *table = g_new(Table, 1);
        *table = (Table){.recording = recording, .by_function = by_function};
        sqlite3_create_module_v2(database, by_function ? "stack_frames" : "stacks", &module, table,
                                 g_free);
    }
}
