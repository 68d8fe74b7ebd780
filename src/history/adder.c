#include "history/adder.h"

#include "base/clock.h"
#include "history/query.h"
#include "history/reading_sum.h"
#include "history/row_index.h"

#define QUEUE_ROWS 64
#define WHOLE_RANGE INT64_MIN    /* in place of a step's number */
#define SLEW_NS (20 * NS_PER_MS) /* between flushes that follow each other */

/* What becomes of a task of the source. */
typedef struct {
    bool is_known;
    bool is_chosen;
    uint32_t whole;  /* the adder's own id of it, once it is needed */
    uint32_t merged; /* the same, without its ids if the query lets them go */
} TaskFate;

/* The last report so far of what one process held, in one step. */
typedef struct {
    Window window;
    int64_t block_number; /* after a clock was stepped back, two reports may have one time */
    GArray *samples;      /* SampleRow */
} LevelReport;

/* The first member of each key in the index. */
enum {
    KEY_STEP,
    KEY_OWN_WINDOW,
    KEY_SINGLES,
    KEY_SAMPLE,
    KEY_REPORT,
    KEY_SPANS,
    KEY_READING,
    KEY_NOTE
};

struct Adder {
    AdderOptions options;
    const HistoryQuery *query;
    Names *names;
    const Names *source;
    Translation *translation;
    GArray *fates; /* TaskFate, by the source's ids */
    int64_t block_count;
    bool takes_steps_whole;
    int64_t stored_step_ns;
    /* Of the block at hand. */
    GArray *stored_steps;     /* Window: from the first to the last moment that an agent ran */
    PairTable stored_numbers; /* positions in that plus one */
    /* Since the last take. */
    Rows *rows;
    PairTable index;             /* to positions plus one */
    GArray *reports;             /* LevelReport */
    GArray *readings;            /* ReadingSum */
    SampleRow queue[QUEUE_ROWS]; /* still to be added to `rows` */
    size_t queued_count;
};

static void clear_report(void *report)
{
    g_array_unref(((LevelReport *)report)->samples);
}

Adder *adder_new(const AdderOptions *options)
{
    Adder *adder = g_new(Adder, 1);
    *adder = (Adder){
        .options = *options,
        .query = options->query,
        .names = names_new(),
        .fates = g_array_new(FALSE, TRUE, sizeof(TaskFate)),
        .stored_steps = g_array_new(FALSE, FALSE, sizeof(Window)),
        .rows = rows_new(INT64_MAX, INT64_MIN),
        .reports = g_array_new(FALSE, FALSE, sizeof(LevelReport)),
        .readings = g_array_new(FALSE, FALSE, sizeof(ReadingSum)),
    };
    g_array_set_clear_func(adder->reports, clear_report);
    return adder;
}

void adder_free(Adder *adder)
{
    g_clear_pointer(&adder->translation, translation_free);
    names_free(adder->names);
    g_array_unref(adder->fates);
    g_array_unref(adder->stored_steps);
    pair_table_clear(&adder->stored_numbers);
    rows_free(adder->rows);
    pair_table_clear(&adder->index);
    g_array_unref(adder->reports);
    g_array_unref(adder->readings);
    g_free(adder);
}

void adder_set_source(Adder *adder, const Names *names)
{
    g_clear_pointer(&adder->translation, translation_free);
    adder->source = names;
    adder->translation = translation_new(names, adder->names);
    g_array_set_size(adder->fates, 0);
}

void adder_take_steps_whole(Adder *adder, int64_t stored_step_ns)
{
    adder->takes_steps_whole = true;
    adder->stored_step_ns = stored_step_ns;
}

static bool is_listed(const Adder *adder, char **list, uint32_t text)
{
    return history_list_has(list, names_text(adder->source, text));
}

/* NULL if the query leaves the task out. */
static TaskFate *find_fate(Adder *adder, uint32_t id)
{
    TaskFate *fate = &g_array_index(adder->fates, TaskFate, id);
    if (!fate->is_known) {
        const HistoryQuery *query = adder->query;
        const TaskEntry *task = names_entry(adder->source, NAMES_TASKS, id);
        bool is_machine = !task->process && !task->pid;
        fate->is_known = true;
        fate->is_chosen = is_listed(adder, query->hosts, task->host) &&
                          (is_machine || (is_listed(adder, query->processes, task->process) &&
                                          is_listed(adder, query->containers, task->container) &&
                                          is_listed(adder, query->pods, task->pod)));
    }
    return fate->is_chosen ? fate : NULL;
}

static uint32_t whole_task(Adder *adder, uint32_t id, TaskFate *fate)
{
    return fate->whole = fate->whole ?: translate(adder->translation, NAMES_TASKS, id);
}

static uint32_t merged_task(Adder *adder, uint32_t id, TaskFate *fate)
{
    if (adder->query->keeps_ids)
        return whole_task(adder, id, fate);
    if (!fate->merged) {
        const TaskEntry *task = names_entry(adder->names, NAMES_TASKS, whole_task(adder, id, fate));
        TaskEntry bare = {task->host, task->process, task->container, task->pod,
                          .thread = adder->query->merges_threads ? 0 : task->thread};
        fate->merged = names_intern(adder->names, NAMES_TASKS, &bare);
    }
    return fate->merged;
}

/* A row that reaches back from its flush counts as at that flush's edge, so that a block's header
 * says whether to read it. */
static int64_t moment_ns(const Rows *rows, Window window)
{
    return MAX(rows->start_ns, MIN(window_middle_ns(window), rows->end_ns - 1));
}

static uint32_t *stored_number(Adder *adder, int64_t time_ns)
{
    return pair_table_claim(&adder->stored_numbers, 0, step_number(time_ns, adder->stored_step_ns));
}

/* A step's late spans, last reports of memory, extremes of counters and stretches of coverage have
 * times of their own. Chosen by those, they would not belong with its sums. */
static void find_stored_steps(Adder *adder, const Rows *rows)
{
    g_array_set_size(adder->stored_steps, 0);
    pair_table_clear(&adder->stored_numbers);
    FOR_EACH_ROW (NoteRow, note, rows->tables[TABLE_NOTES]) {
        if (note->kind != NOTE_COVERED)
            continue;
        uint32_t *number = stored_number(adder, moment_ns(rows, note->window));
        if (!*number)
            *number = g_array_append_val(adder->stored_steps, note->window)->len;
        Window *step = &g_array_index(adder->stored_steps, Window, *number - 1);
        *step = window_union(*step, note->window);
    }
}

/* Sets the step of a row, unless the query leaves it out. */
static bool find_step(Adder *adder, const Rows *rows, Window window, int64_t *step)
{
    int64_t time_ns = moment_ns(rows, window);
    *step = step_number(time_ns, adder->query->step_ns);
    uint32_t number = adder->stored_steps->len ? *stored_number(adder, time_ns) : 0;
    if (number)
        time_ns = moment_ns(rows, g_array_index(adder->stored_steps, Window, number - 1));
    return time_ns >= adder->query->from_ns && time_ns < adder->query->to_ns;
}

/* The position of a window that is, or reaches as far as, this one. */
static int64_t widen_window(Adder *adder, uint32_t *number, Window window)
{
    if (!*number)
        *number = g_array_append_val(adder->rows->tables[TABLE_WINDOWS], window)->len;
    Window *known = rows_window(adder->rows, *number - 1);
    *known = window_union(*known, window);
    return *number - 1;
}

static int64_t own_window(Adder *adder, Window window)
{
    return widen_window(
        adder, ROW_INDEX_CLAIM(&adder->index, KEY_OWN_WINDOW, window.time_ns, window.interval_ns),
        window);
}

static int64_t step_window(Adder *adder, int64_t step, Window window)
{
    return widen_window(adder, ROW_INDEX_CLAIM(&adder->index, KEY_STEP, step), window);
}

static void add_level(Adder *adder, SampleRow row, Window window, int64_t step)
{
    const TaskEntry *task = names_entry(adder->names, NAMES_TASKS, row.task);
    uint32_t *number = ROW_INDEX_CLAIM(&adder->index, KEY_REPORT, step, row.type, task->host,
                                       task->process, task->container, task->pid);
    if (!*number) {
        LevelReport first = {window, adder->block_count,
                             g_array_new(FALSE, FALSE, sizeof(SampleRow))};
        *number = g_array_append_val(adder->reports, first)->len;
    }
    LevelReport *report = &g_array_index(adder->reports, LevelReport, *number - 1);
    if (window_end_ns(window) > window_end_ns(report->window) ||
        (window_end_ns(window) == window_end_ns(report->window) &&
         report->block_number != adder->block_count)) {
        report->window = window;
        report->block_number = adder->block_count;
        g_array_set_size(report->samples, 0);
    }
    if (window_end_ns(window) == window_end_ns(report->window))
        g_array_append_val(report->samples, row);
}

static void add_amounts(SampleRow *sum, const SampleRow *row)
{
    add_saturating(&sum->count, row->count);
    add_saturating(&sum->value, row->value);
}

/* A day has millions of rows, and each misses the cache twice. In a batch those waits overlap. */
static void add_queued(Adder *adder)
{
    GArray *samples = adder->rows->tables[TABLE_SAMPLES];
    RowHash hashes[QUEUE_ROWS];
    uint32_t positions[QUEUE_ROWS];
    size_t count = adder->queued_count;
    for (size_t i = 0; i < count; i++) {
        const SampleRow *row = &adder->queue[i];
        hashes[i] = ROW_HASH(KEY_SAMPLE, row->type, row->task, row->unit, row->stack, row->window);
        pair_table_prefetch(&adder->index, hashes[i].owner, hashes[i].key);
    }
    for (size_t i = 0; i < count; i++) {
        uint32_t *number = row_index_claim(&adder->index, hashes[i]);
        if (!*number) {
            *number = g_array_append_val(samples, adder->queue[i])->len;
            adder->queue[i].count = adder->queue[i].value = 0;
        }
        positions[i] = *number - 1;
        __builtin_prefetch(&g_array_index(samples, SampleRow, positions[i]).count);
        __builtin_prefetch(&g_array_index(samples, SampleRow, positions[i]).value);
    }
    for (size_t i = 0; i < count; i++)
        add_amounts(&g_array_index(samples, SampleRow, positions[i]), &adder->queue[i]);
    adder->queued_count = 0;
}

static void add_sum(Adder *adder, SampleRow row)
{
    SampleRow *last = adder->queued_count ? &adder->queue[adder->queued_count - 1] : NULL;
    if (last && last->stack == row.stack && last->window == row.window && last->task == row.task &&
        last->type == row.type && last->unit == row.unit) {
        add_amounts(last, &row);
        return;
    }
    if (adder->queued_count == QUEUE_ROWS)
        add_queued(adder);
    adder->queue[adder->queued_count++] = row;
}

/* What becomes of a window of the rows at hand. */
typedef struct {
    bool is_chosen;
    int64_t step;
    int64_t summed_number; /* the position plus one of the window that sums go into, or 0 */
} WindowFate;

static void add_samples(Adder *adder, const Rows *rows, WindowFate *windows)
{
    FOR_EACH_ROW (SampleRow, source, rows->tables[TABLE_SAMPLES]) {
        if (source_end - source > QUEUE_ROWS)
            translation_prefetch(adder->translation, source[QUEUE_ROWS].stack);
        WindowFate *window = &windows[source->window];
        TaskFate *fate = window->is_chosen ? find_fate(adder, source->task) : NULL;
        if (!fate)
            continue;
        SampleRow row = *source;
        row.stack =
            adder->options.is_outline ? 0 : translate(adder->translation, NAMES_STACKS, row.stack);
        if (profile_type_is_level(row.type)) {
            row.task = whole_task(adder, row.task, fate);
            add_level(adder, row, *rows_window(rows, row.window), window->step);
            continue;
        }
        if (!window->summed_number) {
            int64_t step = adder->query->sums_stacks_whole ? WHOLE_RANGE : window->step;
            window->summed_number = step_window(adder, step, *rows_window(rows, row.window)) + 1;
        }
        row.task = merged_task(adder, row.task, fate);
        row.window = window->summed_number - 1;
        add_sum(adder, row);
    }
}

static bool stays_single(Adder *adder, int64_t step)
{
    uint32_t *count = ROW_INDEX_CLAIM(&adder->index, KEY_SINGLES, step);
    return ++*count <= adder->options.max_single_spans;
}

static void add_spans(Adder *adder, const Rows *rows, SpansRow row, int64_t step)
{
    Window window = *rows_window(rows, row.window);
    GArray *spans = adder->rows->tables[TABLE_SPANS];
    if (!window.interval_ns && stays_single(adder, step)) {
        row.window = own_window(adder, window);
        g_array_append_val(spans, row);
        return;
    }
    /* One that began long before would drag the window that all the step's sums share. */
    if (!window.interval_ns)
        window = (Window){moment_ns(rows, window), 1};
    row.window = step_window(adder, step, window);
    uint32_t *number =
        ROW_INDEX_CLAIM(&adder->index, KEY_SPANS, row.task, row.name, row.origin, row.deadline_ns,
                        row.window, digest_duration_class(row.total_ns / MAX(row.count, 1)),
                        row.deadline_ns && row.max_ns > row.deadline_ns);
    if (!*number) {
        *number = g_array_append_val(spans, row)->len;
        return;
    }
    SpansRow *sum = &g_array_index(spans, SpansRow, *number - 1);
    add_saturating(&sum->count, row.count);
    add_saturating(&sum->total_ns, row.total_ns);
    add_saturating(&sum->self_ns, row.self_ns);
    sum->max_ns = MAX(sum->max_ns, row.max_ns);
}

static void add_all_spans(Adder *adder, const Rows *rows, const WindowFate *windows)
{
    FOR_EACH_ROW (SpansRow, source, rows->tables[TABLE_SPANS]) {
        TaskFate *fate = windows[source->window].is_chosen ? find_fate(adder, source->task) : NULL;
        if (!fate)
            continue;
        SpansRow row = *source;
        row.task = merged_task(adder, row.task, fate);
        row.name = translate(adder->translation, NAMES_TEXTS, row.name);
        add_spans(adder, rows, row, windows[row.window].step);
    }
}

/* A task's readings keep its ids, since two processes' levels do not make one series. */
static void add_readings(Adder *adder, const Rows *rows)
{
    FOR_EACH_ROW (ReadingRow, source, rows->tables[TABLE_READINGS]) {
        int64_t step;
        ReadingRow row = *source;
        TaskFate *fate = find_fate(adder, row.task);
        if (!fate || !find_step(adder, rows, row.window, &step))
            continue;
        uint32_t task = whole_task(adder, row.task, fate);
        uint32_t series = translate(adder->translation, NAMES_SERIES, row.series);
        uint32_t *number = ROW_INDEX_CLAIM(&adder->index, KEY_READING, step, task, series);
        if (!*number) {
            const SeriesEntry *entry = names_entry(adder->names, NAMES_SERIES, series);
            int64_t step_ns = adder->options.is_merging ? adder->query->step_ns : 0;
            ReadingSum empty = {task, series, entry->kind, .step = {step * step_ns, step_ns}};
            *number = g_array_append_val(adder->readings, empty)->len;
        }
        reading_sum_add(&g_array_index(adder->readings, ReadingSum, *number - 1), &row);
    }
}

static void add_note(Adder *adder, NoteRow row, int64_t step)
{
    GArray *notes = adder->rows->tables[TABLE_NOTES];
    uint32_t *number = ROW_INDEX_CLAIM(&adder->index, KEY_NOTE, step, row.kind, row.host, row.key,
                                       row.text, row.kind == NOTE_LOSS ? 0 : row.number);
    NoteRow *last = *number ? &g_array_index(notes, NoteRow, *number - 1) : NULL;
    if (!last || (row.kind == NOTE_COVERED &&
                  ABS(row.window.time_ns - window_end_ns(last->window)) > SLEW_NS)) {
        *number = g_array_append_val(notes, row)->len;
        return;
    }
    last->window = window_union(last->window, row.window);
    if (row.kind == NOTE_LOSS)
        add_saturating(&last->number, row.number);
}

static void add_notes(Adder *adder, const Rows *rows)
{
    FOR_EACH_ROW (NoteRow, source, rows->tables[TABLE_NOTES]) {
        int64_t step;
        bool is_of_no_host = source->kind == NOTE_WARNING && !source->host;
        if (!find_step(adder, rows, source->window, &step) ||
            !(is_of_no_host || is_listed(adder, adder->query->hosts, source->host)))
            continue;
        NoteRow row = *source;
        row.host = translate(adder->translation, NAMES_TEXTS, row.host);
        row.key = translate(adder->translation, NAMES_TEXTS, row.key);
        row.text = translate(adder->translation, NAMES_TEXTS, row.text);
        add_note(adder, row, step);
    }
}

void adder_add(Adder *adder, const Rows *rows)
{
    g_array_set_size(adder->fates, adder->source->tables[NAMES_TASKS].entries->len);
    adder->block_count++;
    if (adder->takes_steps_whole)
        find_stored_steps(adder, rows);
    guint window_count = rows->tables[TABLE_WINDOWS]->len;
    g_autofree WindowFate *windows = g_new0(WindowFate, window_count + 1);
    for (guint i = 0; i < window_count; i++)
        windows[i].is_chosen = find_step(adder, rows, *rows_window(rows, i), &windows[i].step);
    add_samples(adder, rows, windows);
    add_notes(adder, rows);
    if (!adder->options.is_outline) {
        add_all_spans(adder, rows, windows);
        add_readings(adder, rows);
    }
}

void adder_warn(Adder *adder, Window window, const char *text)
{
    NoteRow row = {NOTE_WARNING, .text = names_intern_text(adder->names, text), .window = window};
    g_array_append_val(adder->rows->tables[TABLE_NOTES], row);
}

size_t adder_row_count(const Adder *adder)
{
    return adder->index.count;
}

static void reach(Rows *rows, Window window)
{
    rows->start_ns = MIN(rows->start_ns, window.time_ns);
    rows->end_ns = MAX(rows->end_ns, window_end_ns(window));
}

/* Readings may begin long before their flush, so they count only where there is nothing else. */
static void find_range(Rows *rows)
{
    FOR_EACH_ROW (Window, window, rows->tables[TABLE_WINDOWS])
        reach(rows, *window);
    FOR_EACH_ROW (NoteRow, note, rows->tables[TABLE_NOTES]) {
        if (note->kind == NOTE_COVERED)
            reach(rows, note->window);
    }
    if (rows->start_ns > rows->end_ns) {
        FOR_EACH_ROW (ReadingRow, reading, rows->tables[TABLE_READINGS])
            reach(rows, reading->window);
    }
    if (rows->start_ns > rows->end_ns)
        rows->start_ns = rows->end_ns = 0;
}

Rows *adder_take(Adder *adder)
{
    FOR_EACH_ROW (LevelReport, report, adder->reports) {
        int64_t window = own_window(adder, report->window);
        FOR_EACH_ROW (SampleRow, row, report->samples) {
            row->window = window;
            add_sum(adder, *row);
        }
    }
    add_queued(adder);
    FOR_EACH_ROW (ReadingSum, sum, adder->readings)
        reading_sum_finish(sum, adder->rows->tables[TABLE_READINGS]);
    g_array_set_size(adder->reports, 0);
    g_array_set_size(adder->readings, 0);
    pair_table_clear(&adder->index);
    Rows *rows = adder->rows;
    adder->rows = rows_new(INT64_MAX, INT64_MIN);
    find_range(rows);
    return rows;
}

Names *adder_names(Adder *adder)
{
    return adder->names;
}
