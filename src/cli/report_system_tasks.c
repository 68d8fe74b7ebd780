/* The counters of the target's processes and threads. */
#include "cli/report_system.h"

#include <math.h>

#define NAME_COLUMNS 15
#define NUMBER_COLUMNS 7

typedef enum {
    SHOWS_MEAN,
    SHOWS_PEAK,
    SHOWS_LAST,
} Statistic;

typedef struct {
    MetricId metric;
    const char *title;
    int width;
    Statistic statistic;
} Column;

static const Column process_columns[] = {
    {TASK_CPU, "CPU", 6, SHOWS_MEAN},
    {TASK_RSS, "peak RSS", 8, SHOWS_PEAK},
    {TASK_PSS, "peak PSS", 8, SHOWS_PEAK},
    {TASK_MINOR_FAULTS, "faults", 9, SHOWS_MEAN},
    {TASK_MAJOR_FAULTS, "major", 7, SHOWS_MEAN},
    {TASK_READ_BYTES, "read", 10, SHOWS_MEAN},
    {TASK_WRITE_BYTES, "written", 10, SHOWS_MEAN},
    {TASK_FILES, "files", 6, SHOWS_PEAK},
    {0},
};

static const Column thread_columns[] = {
    {TASK_CPU, "CPU", 6, SHOWS_MEAN},
    {TASK_CPU_WAIT, "waiting", 8, SHOWS_MEAN},
    {TASK_VOLUNTARY, "voluntary", 10, SHOWS_MEAN},
    {TASK_INVOLUNTARY, "involuntary", 11, SHOWS_MEAN},
    {TASK_LAST_CPU, "last core", 9, SHOWS_LAST},
    {0},
};

typedef struct {
    Column columns[G_N_ELEMENTS(process_columns)]; /* the last has no title */
    int name_width;
} Table;

/* An agent reads fewer counters, and gives processes longer names, which get that room. */
static Table lay_out(const SystemSummary *summary, const GPtrArray *tasks, guint row_limit,
                     const Column *columns)
{
    Table table = {.name_width = NAME_COLUMNS};
    int room = NAME_COLUMNS;
    guint row_count = MIN(tasks->len, row_limit);
    for (Column *next = table.columns; columns->title; columns++) {
        bool is_shown = !summary->summed;
        for (guint i = 0; i < row_count && !is_shown; i++)
            is_shown = system_summary_beside(summary, tasks->pdata[i], columns->metric);
        if (is_shown)
            *next++ = *columns;
        else
            room += columns->width + 1;
    }
    for (guint i = 0; i < row_count; i++) {
        size_t length = strlen(reading_task_name(&((SeriesSummary *)tasks->pdata[i])->task));
        table.name_width = MAX(table.name_width, (int)MIN(length, (size_t)room));
    }
    return table;
}

static void print_cells(const SystemSummary *summary, const Page *page, const SeriesSummary *task,
                        const Table *table)
{
    fprintf(page->stream, "  %*d ", NUMBER_COLUMNS, task->task.tid);
    page_cell(page, STYLE_PLAIN, reading_task_name(&task->task), table->name_width);
    for (const Column *column = table->columns; column->title; column++) {
        const SeriesSummary *own = system_summary_beside(summary, task, column->metric);
        double value = !own                              ? NAN
                       : column->statistic == SHOWS_MEAN ? own->mean
                       : column->statistic == SHOWS_PEAK ? own->max
                                                         : series_summary_last(own)->value;
        fprintf(page->stream, " %*s", column->width,
                own ? series_format(known_metrics[column->metric].unit, value).text : "n/a");
    }
}

/* What only some processes have goes on a line of its own. `on_gpus` are the series of GPU use. */
static void print_remarks(const SystemSummary *summary, const Page *page,
                          const SeriesSummary *process, const GPtrArray *on_gpus)
{
    static const Column rare[] = {{TASK_LOCKED, "locked", 0, SHOWS_PEAK},
                                  {TASK_SWAPPED, "swapped out", 0, SHOWS_PEAK},
                                  {TASK_TCP_RTT, "TCP round trip", 0, SHOWS_MEAN},
                                  {TASK_TCP_RTT_MAX, "slowest", 0, SHOWS_PEAK}};
    g_autoptr(GString) text = g_string_new(NULL);
    for (const Column *item = rare; item < rare + G_N_ELEMENTS(rare); item++) {
        const SeriesSummary *own = system_summary_beside(summary, process, item->metric);
        if (own && own->max > 0) {
            double value = item->statistic == SHOWS_PEAK ? own->max : own->mean;
            g_string_append_printf(text, ", %s %s", item->title,
                                   series_format(own->series->metric.unit, value).text);
        }
    }
    for (guint i = 0; i < on_gpus->len; i++) {
        const SeriesSummary *own = on_gpus->pdata[i];
        bool is_memory = *own->series->metric.unit == 'B';
        if (own->task.thread_id == process->task.thread_id && own->task.pid == process->task.pid) {
            g_string_append_printf(
                text, ", GPU %s %s %s", own->series->subject.instance,
                is_memory ? "memory" : "load",
                series_format(own->series->metric.unit, is_memory ? own->max : own->mean).text);
        }
    }
    const char *cgroup = system_summary_state(summary, process, TASK_CGROUP);
    if (cgroup && !g_str_equal(cgroup, "/"))
        g_string_append_printf(text, ", cgroup %s", cgroup);
    if (text->len) {
        fprintf(page->stream, "  %*s", NUMBER_COLUMNS + 2, "");
        page_wrap(page, NUMBER_COLUMNS + 4, text->str + 2);
    }
}

static int compare_cpu_time(const void *left, const void *right)
{
    double a = (*(SeriesSummary *const *)left)->total, b = (*(SeriesSummary *const *)right)->total;
    return (a < b) - (a > b);
}

static void print_table(const SystemSummary *summary, const Page *page, SubjectKind kind,
                        guint row_limit)
{
    g_autoptr(GPtrArray) tasks = system_summary_list(summary, TASK_CPU, kind);
    if (!tasks->len)
        return;
    g_ptr_array_sort(tasks, compare_cpu_time);
    bool is_thread = kind == SUBJECT_THREAD;
    Table table = lay_out(summary, tasks, row_limit, is_thread ? thread_columns : process_columns);
    page_heading(page, is_thread ? "Thread counters" : "Process counters",
                 is_thread         ? "waiting is for a CPU; the rates are of context switches"
                 : summary->summed ? "means over each one's own time"
                                   : "PSS and files are read less often than the rest");
    g_autoptr(GString) titles = g_string_new(NULL);
    g_string_printf(titles, "  %*s %-*s", NUMBER_COLUMNS, is_thread ? "tid" : "pid",
                    table.name_width, "name");
    for (const Column *column = table.columns; column->title; column++)
        g_string_append_printf(titles, " %*s", column->width, column->title);
    page_line(page, STYLE_FAINT, g_string_append(titles, is_thread ? "  policy" : "")->str);

    g_autoptr(GPtrArray) on_gpus = system_summary_list(summary, TASK_GPU_LOAD, kind);
    g_ptr_array_extend_and_steal(on_gpus, system_summary_list(summary, TASK_GPU_MEMORY, kind));
    for (guint i = 0; i < MIN(tasks->len, row_limit); i++) {
        print_cells(summary, page, tasks->pdata[i], &table);
        const char *policy = system_summary_state(summary, tasks->pdata[i], TASK_POLICY);
        fputs(policy ? "  " : "", page->stream);
        page_line(page, STYLE_PLAIN, policy ? policy : "");
        if (!is_thread)
            print_remarks(summary, page, tasks->pdata[i], on_gpus);
    }
    if (tasks->len > row_limit)
        fprintf(page->stream, "  and %s more\n", units_count(tasks->len - row_limit).text);
}

void system_print_tasks(const SystemSummary *summary, const Page *page, guint row_limit)
{
    print_table(summary, page, SUBJECT_PROCESS, row_limit);
    print_table(summary, page, SUBJECT_THREAD, row_limit);
}
