/* Looks up the tasks, stacks and series that fetched rows name. */
#include "history/clickhouse/fetch.h"
#include "store/pair_table.h"

#define UNKNOWN "[unknown]"
#define NOT_FOUND UINT32_MAX

typedef struct {
    Fetch *fetch;
    PairTable ids;                    /* those of the Names, by kind and the server's id */
    GArray *wanted[NAMES_KIND_COUNT]; /* uint64_t */
    /* Stacks wait for their frames: each one's id, end, number of frames, and those. */
    GArray *stacks;
    void (*visit)(void *lookup, Holds kind, int64_t *id);
    int64_t missing_count;
} Lookup;

static void want(void *data, Holds kind, int64_t *id)
{
    Lookup *lookup = data;
    uint32_t *known = pair_table_claim(&lookup->ids, kind, *id);
    if (!*known && *id)
        g_array_append_vals(lookup->wanted[kind], id, 1);
    *known = NOT_FOUND;
}

/* Ids are kept plus one, since an entry of zeros has the id 0. */
static void define(Lookup *lookup, Holds kind, uint64_t id, uint32_t own_id)
{
    *pair_table_claim(&lookup->ids, kind, id) = own_id + 1;
}

/* Its amounts still count, under a name that shows the gap. */
static uint32_t stand_in(Names *names, Holds kind)
{
    uint32_t text = names_intern_text(names, UNKNOWN);
    if (kind == NAMES_TASKS)
        return names_intern(names, kind, &(TaskEntry){.host = text, .process = text});
    if (kind == NAMES_FRAMES)
        return names_intern(
            names, kind, &(FrameEntry){text, text, .kind = BINARY_UNKNOWN, .level = NAMING_SYMBOL});
    if (kind == NAMES_STACKS)
        return names_intern(names, kind, &(StackEntry){.end = STACK_NOT_TAKEN});
    return names_intern(names, kind, &(SeriesEntry){text, .kind = METRIC_KIND_COUNT});
}

static void replace(void *data, Holds kind, int64_t *id)
{
    Lookup *lookup = data;
    if (*pair_table_claim(&lookup->ids, kind, *id) == NOT_FOUND) {
        lookup->missing_count += *id != 0;
        define(lookup, kind, *id, stand_in(lookup->fetch->names, kind));
    }
    *id = *pair_table_claim(&lookup->ids, kind, *id) - 1;
}

static gboolean visit_step(G_GNUC_UNUSED void *step, void *value, void *data)
{
    const Rows *rows = value;
    Lookup *lookup = data;
    FOR_EACH_ROW (SampleRow, row, rows->tables[TABLE_SAMPLES]) {
        lookup->visit(lookup, NAMES_TASKS, &row->task);
        lookup->visit(lookup, NAMES_STACKS, &row->stack);
    }
    FOR_EACH_ROW (SpansRow, row, rows->tables[TABLE_SPANS])
        lookup->visit(lookup, NAMES_TASKS, &row->task);
    FOR_EACH_ROW (ReadingRow, row, rows->tables[TABLE_READINGS]) {
        lookup->visit(lookup, NAMES_TASKS, &row->task);
        lookup->visit(lookup, NAMES_SERIES, &row->series);
    }
    return FALSE;
}

/* The columns come in the order of the entry's members, which its layout tells apart. */
static void read_entry(Lookup *lookup, Holds kind, Cursor *row)
{
    const Layout *layout = &name_layouts[kind];
    uint64_t id = cursor_u64(row);
    uint32_t entry[LAYOUT_MAX_COLUMNS];
    for (size_t i = 0; i < layout->row_bytes / sizeof *entry; i++)
        entry[i] = layout->columns[i].holds == NAMES_TEXTS ? fetch_read_text(lookup->fetch, row)
                                                           : cursor_u32(row);
    define(lookup, kind, id, names_intern(lookup->fetch->names, kind, entry));
}

static void read_task(void *lookup, Cursor *row)
{
    read_entry(lookup, NAMES_TASKS, row);
}

static void read_series(void *lookup, Cursor *row)
{
    read_entry(lookup, NAMES_SERIES, row);
}

static void read_frame(void *lookup, Cursor *row)
{
    read_entry(lookup, NAMES_FRAMES, row);
}

static void read_stack(void *data, Cursor *row)
{
    Lookup *lookup = data;
    int64_t id = row_int64(row), end = row_int32(row);
    Cursor frames = row_array(row);
    int64_t head[] = {id, end, (int64_t)(cursor_remaining(&frames) / sizeof id)};
    g_array_append_vals(lookup->stacks, head, G_N_ELEMENTS(head));
    while (cursor_remaining(&frames)) {
        int64_t frame = row_int64(&frames);
        want(lookup, NAMES_FRAMES, &frame);
        g_array_append_val(lookup->stacks, frame);
    }
}

static void define_stacks(Lookup *lookup)
{
    Names *names = lookup->fetch->names;
    for (guint at = 0; at < lookup->stacks->len;) {
        int64_t *head = &g_array_index(lookup->stacks, int64_t, at), *frames = head + 3;
        uint32_t stack = names_intern(names, NAMES_STACKS, &(StackEntry){.end = (int32_t)head[1]});
        for (int64_t i = head[2]; i--;) {
            replace(lookup, NAMES_FRAMES, &frames[i]);
            stack = names_intern(names, NAMES_STACKS, &(StackEntry){stack, frames[i], 0});
        }
        define(lookup, NAMES_STACKS, head[0], stack);
        at += 3 + head[2];
    }
}

static bool look_up(Lookup *lookup, GError **error)
{
    static const struct {
        Holds kind;
        RowReader read;
        const char *columns_from;
    } dictionaries[] = {
        {NAMES_TASKS, read_task,
         "id, host, process, container, pod, command_line, thread, pid, tid FROM $.tasks"},
        {NAMES_SERIES, read_series,
         "id, name, unit, instance, label, kind, exponent, subject, cpu FROM $.series"},
        {NAMES_STACKS, read_stack, "id, ending, frames FROM $.stacks"},
        {NAMES_FRAMES, read_frame,
         "id, binary, function, file, kind, level, is_inlined FROM $.frames"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(dictionaries); i++) {
        if (!link_select_ids(lookup->fetch->link, dictionaries[i].read, lookup,
                             dictionaries[i].columns_from, lookup->fetch->days,
                             lookup->wanted[dictionaries[i].kind], error))
            return false;
    }
    define_stacks(lookup);
    return true;
}

bool fetch_names(Fetch *fetch, int64_t *missing_count, GError **error)
{
    g_autoptr(GArray) stacks = g_array_new(FALSE, FALSE, sizeof(int64_t));
    Lookup lookup = {fetch, .stacks = stacks, .visit = want};
    for (Holds kind = 0; kind < NAMES_KIND_COUNT; kind++)
        lookup.wanted[kind] = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    g_tree_foreach(fetch->steps, visit_step, &lookup);
    bool is_done = look_up(&lookup, error);
    lookup.visit = replace;
    if (is_done)
        g_tree_foreach(fetch->steps, visit_step, &lookup);
    *missing_count = lookup.missing_count;
    for (Holds kind = 0; kind < NAMES_KIND_COUNT; kind++)
        g_array_unref(lookup.wanted[kind]);
    pair_table_clear(&lookup.ids);
    return is_done;
}
