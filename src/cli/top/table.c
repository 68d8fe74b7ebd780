#include "cli/top/table.h"

#include <math.h>
#include <unistd.h>

#define USER_COLUMNS 8

typedef struct {
    ListedProcess *process;
    double values[SORT_NAME]; /* NAN where there is none */
} ProcessRow;

const SortChoice sort_choices[SORT_KEY_COUNT] = {
    {"cpu", 'c'},        {"memory", 'm'}, {"io", 'i'},   {"gpu", 'g'},
    {"gpu-memory", 'v'}, {"pid", 'p'},    {"name", 'n'},
};

static const struct {
    const char *title;
    const char *unit;
    int width;
} columns[] = {
    [SORT_CPU] = {"CPU", "%", 7},
    [SORT_MEMORY] = {"RSS", "B", 8},
    [SORT_IO] = {"DISK", "B/s", 10},
    [SORT_GPU] = {"GPU", "%", 6},
    [SORT_GPU_MEMORY] = {"GPU MEM", "B", 8},
};

void process_table_init(ProcessTable *table)
{
    *table = (ProcessTable){.list = process_list_new(NULL),
                            .filter = g_string_new(NULL),
                            .all = g_array_new(FALSE, FALSE, sizeof(ProcessRow)),
                            .shown = g_ptr_array_new()};
}

void process_table_clear(ProcessTable *table)
{
    process_list_free(table->list);
    g_string_free(table->filter, TRUE);
    g_array_unref(table->all);
    g_ptr_array_unref(table->shown);
}

GArray *process_table_refresh(ProcessTable *table, int64_t now_ns)
{
    const GPtrArray *processes = process_list_refresh(table->list, now_ns);
    GArray *pids = g_array_sized_new(FALSE, FALSE, sizeof(int32_t), processes->len);
    g_array_set_size(table->all, processes->len);
    for (guint i = 0; i < processes->len; i++) {
        ListedProcess *process = processes->pdata[i];
        double resident_bytes = (double)process->status.resident_pages * getpagesize();
        g_array_index(table->all, ProcessRow, i) =
            (ProcessRow){process,
                         {process->cpu_percent, resident_bytes, process->io_bytes_per_s, NAN, NAN,
                          process->pid}};
        g_array_append_val(pids, process->pid);
    }
    return pids;
}

static void add_gpu_column(ProcessTable *table, const SystemSummary *summary, MetricId metric,
                           SortKey column)
{
    g_autoptr(GPtrArray) uses = system_summary_list(summary, metric, SUBJECT_PROCESS);
    for (guint i = 0; i < uses->len; i++) {
        const SeriesSummary *use = uses->pdata[i];
        for (guint j = 0; j < table->all->len; j++) {
            ProcessRow *row = &g_array_index(table->all, ProcessRow, j);
            if (row->process->pid == use->task.pid)
                row->values[column] = fmax(row->values[column], 0) + use->mean;
        }
    }
}

void process_table_add_gpus(ProcessTable *table, const SystemSummary *summary)
{
    g_autoptr(GPtrArray) gpus = system_summary_list(summary, GPU_NAME, SUBJECT_GPU);
    table->has_gpu = gpus->len > 0;
    add_gpu_column(table, summary, TASK_GPU_LOAD, SORT_GPU);
    add_gpu_column(table, summary, TASK_GPU_MEMORY, SORT_GPU_MEMORY);
}

/* Amounts fall, and PIDs and names rise. The sort is stable, so ties stay in the order of PIDs. */
static int compare_rows(const void *left, const void *right, void *data)
{
    const ProcessTable *table = data;
    const ProcessRow *a = *(ProcessRow *const *)left, *b = *(ProcessRow *const *)right;
    int direction = table->is_reversed ? -1 : 1;
    if (table->sort == SORT_NAME)
        return direction * g_ascii_strcasecmp(a->process->status.name, b->process->status.name);
    double x = a->values[table->sort], y = b->values[table->sort];
    if (isnan(x) || isnan(y))
        return !!isnan(x) - !!isnan(y);
    return direction * (table->sort == SORT_PID ? (x > y) - (x < y) : (x < y) - (x > y));
}

static bool passes_filter(ProcessTable *table, ListedProcess *process)
{
    const char *wanted = table->filter->str;
    if (!*wanted || strcasestr(process->status.name, wanted))
        return true;
    process_list_describe(table->list, process);
    char pid[16];
    g_snprintf(pid, sizeof pid, "%d", process->pid);
    return g_str_equal(pid, wanted) || g_str_equal(process->user, wanted) ||
           strcasestr(process->command_line, wanted);
}

static ListedProcess *shown_process(const ProcessTable *table, int position)
{
    return ((ProcessRow *)table->shown->pdata[position])->process;
}

void process_table_arrange(ProcessTable *table)
{
    g_ptr_array_set_size(table->shown, 0);
    for (guint i = 0; i < table->all->len; i++) {
        ProcessRow *row = &g_array_index(table->all, ProcessRow, i);
        if (passes_filter(table, row->process))
            g_ptr_array_add(table->shown, row);
    }
    g_ptr_array_sort_with_data(table->shown, compare_rows, table);
    table->selected = table->chosen_pid ? MIN(table->selected, (int)table->shown->len - 1) : 0;
    table->selected = MAX(table->selected, 0);
    for (int i = 0; table->chosen_pid && i < (int)table->shown->len; i++) {
        if (shown_process(table, i)->pid == table->chosen_pid)
            table->selected = i;
    }
}

void process_table_move(ProcessTable *table, int rows)
{
    if (!table->shown->len)
        return;
    table->selected = CLAMP(table->selected + rows, 0, (int)table->shown->len - 1);
    table->chosen_pid = table->selected ? shown_process(table, table->selected)->pid : 0;
}

const ListedProcess *process_table_selection(const ProcessTable *table)
{
    return table->shown->len ? shown_process(table, table->selected) : NULL;
}

static SortKey last_column(const ProcessTable *table)
{
    return table->has_gpu ? SORT_GPU_MEMORY : SORT_IO;
}

static void draw_titles(const ProcessTable *table, Screen *screen)
{
    screen_put(screen, table->sort == SORT_PID ? INK_TITLE : INK_FAINT, "%7s", "PID");
    screen_put(screen, INK_FAINT, " %-*s S", USER_COLUMNS, "USER");
    for (SortKey key = SORT_CPU; key <= last_column(table); key++) {
        screen_cell(screen, INK_FAINT, "",
                    columns[key].width + 1 - (int)strlen(columns[key].title));
        screen_put(screen, table->sort == key ? INK_TITLE : INK_FAINT, "%s", columns[key].title);
    }
    screen_put(screen, INK_FAINT, "  ");
    screen_put(screen, table->sort == SORT_NAME ? INK_TITLE : INK_FAINT, "COMMAND");
    screen_end_line(screen);
}

/* The program's folder is left out, since there is seldom room for it. */
static const char *short_command(const char *line)
{
    const char *start = line;
    for (const char *at = line; *line == '/' && *at && *at != ' '; at++)
        start = *at == '/' ? at + 1 : start;
    return start;
}

static void draw_row(ProcessTable *table, Screen *screen, const ProcessRow *row, Ink ink)
{
    ListedProcess *process = row->process;
    process_list_describe(table->list, process);
    screen_put(screen, ink, "%7d ", process->pid);
    screen_cell(screen, ink, process->user, USER_COLUMNS);
    screen_put(screen, ink, " %c", process->status.state);
    for (SortKey key = SORT_CPU; key <= last_column(table); key++) {
        screen_put(screen, ink, " %*s", columns[key].width,
                   series_format(columns[key].unit, row->values[key]).text);
    }
    screen_put(screen, ink, "  ");
    screen_cell(screen, ink, short_command(process->command_line), screen->width);
    screen_end_line(screen);
}

void process_table_draw(ProcessTable *table, Screen *screen, int row_limit, bool marks_selection)
{
    draw_titles(table, screen);
    int count = (int)table->shown->len;
    table->page_rows = MAX(row_limit, 1);
    table->first = MIN(table->first, MAX(count - table->page_rows, 0));
    table->first = CLAMP(table->first, table->selected - table->page_rows + 1, table->selected);
    for (int i = table->first; i < count && i - table->first < row_limit; i++) {
        draw_row(table, screen, table->shown->pdata[i],
                 marks_selection && i == table->selected ? INK_SELECTED : INK_PLAIN);
    }
}
