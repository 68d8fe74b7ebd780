#include "history/rows.h"

#include "store/pair_table.h"

/* clang-format off */
#define SORTED(holds) {holds, LESS_PREVIOUS}
#define NUMBER {HOLDS_NUMBER, LESS_NOTHING}

const Layout row_layouts[TABLE_COUNT] = {
    [TABLE_WINDOWS] = {sizeof(Window), 8, {SORTED(HOLDS_NUMBER), NUMBER}},
    [TABLE_SAMPLES] = {sizeof(SampleRow), 8,
                      {SORTED(HOLDS_NUMBER), SORTED(NAMES_TASKS), SORTED(HOLDS_NUMBER),
                       SORTED(NAMES_STACKS), SORTED(HOLDS_WINDOW), NUMBER, NUMBER}},
    [TABLE_SPANS] = {sizeof(SpansRow), 8,
                    {SORTED(NAMES_TASKS), SORTED(NAMES_TEXTS), SORTED(HOLDS_NUMBER),
                     SORTED(HOLDS_NUMBER), SORTED(HOLDS_WINDOW), NUMBER, NUMBER, NUMBER, NUMBER}},
    [TABLE_READINGS] = {sizeof(ReadingRow), 8,
                       {SORTED(NAMES_TASKS), SORTED(NAMES_SERIES), SORTED(HOLDS_NUMBER), NUMBER,
                        SORTED(HOLDS_NUMBER), SORTED(HOLDS_NUMBER)}},
    [TABLE_NOTES] = {sizeof(NoteRow), 8,
                    {NUMBER, SORTED(NAMES_TEXTS), SORTED(NAMES_TEXTS), SORTED(NAMES_TEXTS),
                     SORTED(HOLDS_NUMBER), NUMBER, NUMBER}},
};
/* clang-format on */

Rows *rows_new(int64_t start_ns, int64_t end_ns)
{
    Rows *rows = g_new(Rows, 1);
    *rows = (Rows){start_ns, end_ns, {NULL}};
    for (RowsTable table = 0; table < TABLE_COUNT; table++)
        rows->tables[table] = g_array_new(FALSE, FALSE, row_layouts[table].row_bytes);
    return rows;
}

void rows_free(Rows *rows)
{
    for (RowsTable table = 0; table < TABLE_COUNT; table++)
        g_array_unref(rows->tables[table]);
    g_free(rows);
}

typedef struct {
    Names *names;
    Rows *rows;
    PairTable ids;     /* by the kind and address of what the digest owns */
    PairTable windows; /* positions plus one */
} Numbering;

static uint32_t *known_id(Numbering *numbering, Holds kind, const void *address)
{
    return pair_table_claim(&numbering->ids, kind, (uintptr_t)address);
}

static uint32_t number_task(Numbering *numbering, const DigestTask *task)
{
    Names *names = numbering->names;
    uint32_t *id = known_id(numbering, NAMES_TASKS, task);
    if (*id)
        return *id;
    TaskEntry entry = {.pid = task->pid, .tid = task->tid};
    entry.host = names_intern_text(names, task->host);
    entry.process = names_intern_text(names, task->process);
    entry.container = names_intern_text(names, task->container);
    entry.pod = names_intern_text(names, task->pod);
    entry.command_line = names_intern_text(names, task->command_line);
    entry.thread = names_intern_text(names, task->thread);
    return *id = names_intern(names, NAMES_TASKS, &entry);
}

static uint32_t number_frame(Numbering *numbering, const DigestFrame *frame)
{
    Names *names = numbering->names;
    uint32_t *id = known_id(numbering, NAMES_FRAMES, frame);
    if (*id)
        return *id;
    FrameEntry entry = {
        .kind = frame->kind, .level = frame->level, .is_inlined = frame->is_inlined};
    entry.binary = names_intern_text(names, frame->binary);
    entry.function = names_intern_text(names, frame->function);
    entry.file = names_intern_text(names, frame->file);
    return *id = names_intern(names, NAMES_FRAMES, &entry);
}

static uint32_t number_stack(Numbering *numbering, const DigestStack *stack)
{
    uint32_t id = names_intern(numbering->names, NAMES_STACKS, &(StackEntry){.end = stack->end});
    for (size_t depth = stack->frame_count; depth > 0; depth--) {
        StackEntry entry = {id, number_frame(numbering, stack->frames[depth - 1]), 0};
        id = names_intern(numbering->names, NAMES_STACKS, &entry);
    }
    return id;
}

static uint32_t number_series(Numbering *numbering, const MetricSeries *series)
{
    Names *names = numbering->names;
    SeriesEntry entry = {.kind = series->metric.kind,
                         .exponent = series->metric.exponent,
                         .subject_kind = series->subject.kind,
                         .cpu = series->cpu};
    entry.name = names_intern_text(names, series->metric.name);
    entry.unit = names_intern_text(names, series->metric.unit);
    entry.instance = names_intern_text(names, series->subject.instance);
    entry.label = names_intern_text(names, series->subject.label);
    return names_intern(names, NAMES_SERIES, &entry);
}

static int64_t number_window(Numbering *numbering, Window window)
{
    for (uint32_t rival = 0;; rival++) {
        uint32_t *number = pair_table_claim(&numbering->windows, rival, window.time_ns);
        if (!*number)
            *number = g_array_append_val(numbering->rows->tables[TABLE_WINDOWS], window)->len;
        if (rows_window(numbering->rows, *number - 1)->interval_ns == window.interval_ns)
            return *number - 1;
    }
}

static void add_sample(Numbering *numbering, const DigestSample *sample)
{
    Window window = {sample->time_ns, sample->interval_ns};
    if (!window_is_sound(window) || (sample->count | sample->value) < 0)
        return;
    SampleRow row = {sample->type, number_task(numbering, sample->task), sample->unit,
                     .count = sample->count, .value = sample->value};
    row.stack = number_stack(numbering, sample->stack);
    row.window = number_window(numbering, window);
    g_array_append_val(numbering->rows->tables[TABLE_SAMPLES], row);
}

static void add_spans(Numbering *numbering, const DigestSpans *spans)
{
    Window window = {spans->time_ns, spans->interval_ns};
    if (!window_is_sound(window) ||
        (spans->count | spans->total_ns | spans->self_ns | spans->max_ns) < 0)
        return;
    SpansRow row = {number_task(numbering, spans->task),
                    .origin = spans->origin,
                    .deadline_ns = spans->deadline_ns,
                    .count = spans->count,
                    .total_ns = spans->total_ns,
                    .self_ns = spans->self_ns,
                    .max_ns = spans->max_ns};
    row.name = names_intern_text(numbering->names, spans->name);
    row.window = number_window(numbering, window);
    g_array_append_val(numbering->rows->tables[TABLE_SPANS], row);
}

static void add_reading(Numbering *numbering, const DigestReading *reading)
{
    ReadingRow row = {.window = {reading->time_ns, reading->duration_ns},
                      .amount = reading->amount,
                      .base = reading->base};
    if (!window_is_sound(row.window))
        return;
    row.task = number_task(numbering, reading->task);
    row.series = number_series(numbering, reading->series);
    g_array_append_val(numbering->rows->tables[TABLE_READINGS], row);
}

static void add_note(Numbering *numbering, const DigestNote *note)
{
    NoteRow row = {note->kind, .window = {note->time_ns, note->interval_ns},
                   .number = note->number};
    if (!window_is_sound(row.window))
        return;
    row.host = names_intern_text(numbering->names, note->host);
    row.key = names_intern_text(numbering->names, note->key);
    row.text = names_intern_text(numbering->names, note->text);
    g_array_append_val(numbering->rows->tables[TABLE_NOTES], row);
}

Rows *rows_of_digest(const Digest *digest, Names *names)
{
    int64_t start_ns = CLAMP(digest->start_ns, EARLIEST_NS, LATEST_NS);
    Numbering numbering = {.names = names,
                           .rows = rows_new(start_ns, CLAMP(digest->end_ns, start_ns, LATEST_NS))};
    for (guint i = 0; i < digest->samples->len; i++)
        add_sample(&numbering, digest->samples->pdata[i]);
    for (guint i = 0; i < digest->spans->len; i++)
        add_spans(&numbering, digest->spans->pdata[i]);
    FOR_EACH_ROW (DigestReading, reading, digest->readings)
        add_reading(&numbering, reading);
    FOR_EACH_ROW (DigestNote, note, digest->notes)
        add_note(&numbering, note);
    pair_table_clear(&numbering.ids);
    pair_table_clear(&numbering.windows);
    return numbering.rows;
}
