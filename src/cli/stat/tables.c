#include "cli/stat/tables.h"

#include <sys/ioctl.h>

#include "base/error.h"
#include "cli/stat/number.h"

#define CELL_COLUMNS 6
#define NAME_COLUMNS 15
#define MAX_COLUMNS 18

/* What a column of the machine's row is read from. */
typedef enum {
    OF_ROW,
    OF_USER_SPACE, /* as in vmstat, these two take in the smaller parts of their side */
    OF_KERNEL,
    OF_BUSIEST_CPU,
    OF_BUSIEST_DISK,
    OF_BUSIEST_INTERFACE,
    OF_BUSIEST_GPU,
    OF_HOTTEST_SENSOR,
} Origin;

typedef struct {
    const char *title;
    MetricId metric;
    Origin origin;
} Column;

typedef struct {
    const char *flag;
    SubjectKind kind;
    const char *title; /* of the column of names */
    Column columns[MAX_COLUMNS + 1];
} Table;

/* clang-format off */
#define OWN(title, metric) {title, metric, OF_ROW}
static const Table tables[] = {
    {"machine", SUBJECT_MACHINE, NULL,
     {OWN("run", SCHED_RUNNABLE), {"user", CPU_USER, OF_USER_SPACE},
      {"sys", CPU_SYSTEM, OF_KERNEL}, OWN("wait", CPU_IOWAIT), OWN("steal", CPU_STEAL),
      OWN("idle", CPU_IDLE), {"top", CPU_BUSY, OF_BUSIEST_CPU},
      OWN("cs/s", SCHED_SWITCHES), OWN("mem", MEMORY_USED), OWN("swout", SWAP_OUT),
      {"read", DISK_READ_BYTES, OF_BUSIEST_DISK}, {"write", DISK_WRITE_BYTES, OF_BUSIEST_DISK},
      {"util", DISK_UTILISATION, OF_BUSIEST_DISK}, {"rx", NET_RECEIVE_BYTES, OF_BUSIEST_INTERFACE},
      {"tx", NET_TRANSMIT_BYTES, OF_BUSIEST_INTERFACE}, {"gpu", GPU_LOAD, OF_BUSIEST_GPU},
      {"temp", SENSOR_TEMPERATURE, OF_HOTTEST_SENSOR}}},
    {"memory", STAT_MEMORY, NULL,
     {OWN("used", MEMORY_USED), OWN("free", MEMORY_FREE), OWN("buff", MEMORY_BUFFERS),
      OWN("cache", MEMORY_CACHED), OWN("dirty", MEMORY_DIRTY), OWN("swpd", SWAP_USED),
      OWN("si", SWAP_IN), OWN("so", SWAP_OUT), OWN("flt/s", MEMORY_FAULTS),
      OWN("maj/s", MEMORY_MAJOR_FAULTS), OWN("stall", PRESSURE_MEMORY_SOME),
      OWN("emc", MEMORY_CONTROLLER_LOAD)}},
    {"cpus", SUBJECT_CPU, "cpu",
     {OWN("busy", CPU_BUSY), OWN("user", CPU_USER), OWN("nice", CPU_NICE), OWN("sys", CPU_SYSTEM),
      OWN("wait", CPU_IOWAIT), OWN("irq", CPU_IRQ), OWN("soft", CPU_SOFTIRQ),
      OWN("steal", CPU_STEAL), OWN("guest", CPU_GUEST), OWN("idle", CPU_IDLE),
      OWN("clock", CPU_FREQUENCY)}},
    {"disks", SUBJECT_DISK, "disk",
     {OWN("r/s", DISK_READS), OWN("w/s", DISK_WRITES), OWN("read", DISK_READ_BYTES),
      OWN("write", DISK_WRITE_BYTES), OWN("r_await", DISK_READ_AWAIT),
      OWN("w_await", DISK_WRITE_AWAIT), OWN("queue", DISK_QUEUE), OWN("util", DISK_UTILISATION)}},
    {"net", SUBJECT_INTERFACE, "interface",
     {OWN("rx", NET_RECEIVE_BYTES), OWN("tx", NET_TRANSMIT_BYTES),
      OWN("rxpck/s", NET_RECEIVE_PACKETS), OWN("txpck/s", NET_TRANSMIT_PACKETS),
      OWN("rxdrop/s", NET_RECEIVE_DROPS), OWN("txdrop/s", NET_TRANSMIT_DROPS),
      OWN("rxerr/s", NET_RECEIVE_ERRORS), OWN("txerr/s", NET_TRANSMIT_ERRORS)}},
    {"irqs", SUBJECT_IRQ, "irq", {OWN("count/s", IRQ_COUNT)}},
    {"softirqs", SUBJECT_SOFTIRQ, "softirq", {OWN("count/s", SOFTIRQ_COUNT)}},
    {"sensors", SUBJECT_SENSOR, "sensor",
     {OWN("temp", SENSOR_TEMPERATURE), OWN("power", SENSOR_POWER),
      OWN("throttling", SENSOR_THROTTLING)}},
    {"gpus", SUBJECT_GPU, "gpu",
     {OWN("load", GPU_LOAD), OWN("mem", GPU_MEMORY_USED), OWN("memload", GPU_MEMORY_LOAD),
      OWN("enc", GPU_ENCODER_LOAD), OWN("dec", GPU_DECODER_LOAD), OWN("clock", GPU_FREQUENCY),
      OWN("power", GPU_POWER), OWN("temp", GPU_TEMPERATURE)}},
    {"processes", SUBJECT_PROCESS, "    pid process",
     {OWN("cpu", TASK_CPU), OWN("sys", TASK_CPU_SYSTEM), OWN("rss", TASK_RSS),
      OWN("read", TASK_READ_BYTES), OWN("write", TASK_WRITE_BYTES), OWN("flt/s", TASK_MINOR_FAULTS),
      OWN("maj/s", TASK_MAJOR_FAULTS), OWN("vcs/s", TASK_VOLUNTARY), OWN("ics/s", TASK_INVOLUNTARY),
      OWN("thrds", TASK_THREADS), OWN("files", TASK_FILES)}},
    {"threads", SUBJECT_THREAD, "    tid thread",
     {OWN("cpu", TASK_CPU), OWN("sys", TASK_CPU_SYSTEM), OWN("wait", TASK_CPU_WAIT),
      OWN("core", TASK_LAST_CPU), OWN("read", TASK_READ_BYTES), OWN("write", TASK_WRITE_BYTES),
      OWN("flt/s", TASK_MINOR_FAULTS), OWN("maj/s", TASK_MAJOR_FAULTS),
      OWN("vcs/s", TASK_VOLUNTARY), OWN("ics/s", TASK_INVOLUNTARY)}},
};
/* clang-format on */

bool stat_tables_parse(const char *list, unsigned *subjects, GError **error)
{
    g_auto(GStrv) flags = g_strsplit(list, ",", -1);
    for (char **flag = flags; *flag; flag++) {
        g_autoptr(GString) known = g_string_new(NULL);
        const Table *table = tables;
        for (; table < tables + G_N_ELEMENTS(tables) && !g_str_equal(table->flag, *flag); table++)
            g_string_append_printf(known, "%s%s", known->len ? ", " : "", table->flag);
        if (table == tables + G_N_ELEMENTS(tables))
            return fail(error, ERROR_USAGE, "--show takes %s; not '%s'.", known->str, *flag);
        *subjects |= 1U << table->kind;
    }
    return true;
}

/* Of the subjects that have `first`, the one where that and `second` sum highest. Devices may be
 * layered, as a bridge is on an interface, so a sum of all would count bytes twice. */
static const SeriesSummary *find_busiest(const SystemSummary *system, SubjectKind kind,
                                         MetricId first, MetricId second)
{
    g_autoptr(GPtrArray) list = system_summary_list(system, first, kind);
    const SeriesSummary *busiest = NULL;
    double most = -INFINITY;
    for (guint i = 0; i < list->len; i++) {
        const SeriesSummary *own = list->pdata[i];
        double load = own->mean + series_summary_mean(system_summary_beside(system, own, second));
        if (load > most && !g_str_equal(own->series->subject.instance, "lo")) {
            busiest = own;
            most = load;
        }
    }
    return busiest;
}

static const SeriesSummary *find_cell(const SystemSummary *system, const SeriesSummary *row,
                                      const Column *column)
{
    static const struct {
        SubjectKind kind;
        MetricId first;
        MetricId second;
    } origins[] = {
        [OF_BUSIEST_CPU] = {SUBJECT_CPU, CPU_BUSY, CPU_BUSY},
        [OF_BUSIEST_DISK] = {SUBJECT_DISK, DISK_READ_BYTES, DISK_WRITE_BYTES},
        [OF_BUSIEST_INTERFACE] = {SUBJECT_INTERFACE, NET_RECEIVE_BYTES, NET_TRANSMIT_BYTES},
        [OF_BUSIEST_GPU] = {SUBJECT_GPU, GPU_LOAD, GPU_LOAD},
        [OF_HOTTEST_SENSOR] = {SUBJECT_SENSOR, SENSOR_TEMPERATURE, SENSOR_TEMPERATURE},
    };
    if (column->origin >= OF_BUSIEST_CPU) {
        row = find_busiest(system, origins[column->origin].kind, origins[column->origin].first,
                           origins[column->origin].second);
        return row ? system_summary_beside(system, row, column->metric) : NULL;
    }
    if (!row)
        return system_summary_machine(system, column->metric);
    /* An interrupt has a series on each CPU, which differ in nothing else. */
    return g_str_equal(row->series->metric.name, known_metrics[column->metric].name)
               ? row
               : system_summary_beside(system, row, column->metric);
}

static double cell_value(const SystemSummary *system, const SeriesSummary *row,
                         const Column *column)
{
    static const MetricId parts[][2] = {
        [OF_USER_SPACE] = {CPU_NICE, CPU_GUEST}, [OF_KERNEL] = {CPU_IRQ, CPU_SOFTIRQ}};
    double value = series_summary_value(find_cell(system, row, column));
    for (size_t i = 0; i < 2 && (column->origin == OF_USER_SPACE || column->origin == OF_KERNEL);
         i++)
        value += series_summary_mean(system_summary_machine(system, parts[column->origin][i]));
    return value;
}

static char *name_row(const SeriesSummary *row)
{
    const SeriesSubject *subject = &row->series->subject;
    if (series_is_of_task(row->series))
        return g_strdup_printf("%7d %s", row->task.tid, row->task.name);
    if (subject->kind != SUBJECT_IRQ && subject->kind != SUBJECT_SOFTIRQ)
        return g_strdup(subject->instance);
    return g_strdup_printf("%s%s%s on CPU %d", subject->instance, *subject->label ? " " : "",
                           subject->label, row->series->cpu);
}

static size_t name_width(const Table *table)
{
    return table->kind == SUBJECT_CPU                                     ? 3
           : table->kind == SUBJECT_IRQ || table->kind == SUBJECT_SOFTIRQ ? 3 * NAME_COLUMNS
           : table->title[0] == ' '                                       ? 8 + NAME_COLUMNS
                                                                          : NAME_COLUMNS;
}

/* Columns for hardware that few machines have are left out where it is missing. */
static bool is_shown(const Table *table, const Column *column, const SystemSummary *system)
{
    bool is_rare = !table->title &&
                   (column->origin >= OF_BUSIEST_GPU || column->metric == MEMORY_CONTROLLER_LOAD);
    return !is_rare || find_cell(system, NULL, column);
}

static int cell_width(const Table *table, const Column *column)
{
    return (int)MAX(strlen(column->title), table->title ? CELL_COLUMNS : CELL_COLUMNS - 1);
}

static void print_heading(const Page *page, const Table *table, const SystemSummary *system,
                          int label_width)
{
    g_autoptr(GString) line = g_string_new(NULL);
    g_string_printf(line, "%-*s", label_width, "time");
    if (table->title)
        g_string_append_printf(line, " %-*s", (int)name_width(table), table->title);
    for (const Column *column = table->columns; column->title; column++) {
        if (is_shown(table, column, system))
            g_string_append_printf(line, " %*s", cell_width(table, column), column->title);
    }
    page_put(page, STYLE_STRONG, line->str);
    fputc('\n', page->stream);
}

static void print_row(const Page *page, const Table *table, const SystemSummary *system,
                      const SeriesSummary *row, const char *label)
{
    fputs(label, page->stream);
    if (row) {
        g_autofree char *name = name_row(row);
        fputc(' ', page->stream);
        page_cell(page, STYLE_PLAIN, name, name_width(table));
    }
    for (const Column *column = table->columns; column->title; column++) {
        double value = cell_value(system, row, column);
        if (is_shown(table, column, system)) {
            fprintf(page->stream, " %*s", cell_width(table, column),
                    number_compact(known_metrics[column->metric].unit, value).text);
        }
    }
    fputc('\n', page->stream);
}

/* A subject's row hangs on the first of the table's metrics that it has. Interrupts that did not
 * fire are left out, since most never do. */
static GPtrArray *list_rows(const Table *table, const SystemSummary *system)
{
    GPtrArray *rows = g_ptr_array_new();
    bool is_interrupt = table->kind == SUBJECT_IRQ || table->kind == SUBJECT_SOFTIRQ;
    for (const Column *column = table->columns; column->title; column++) {
        g_autoptr(GPtrArray) list = system_summary_list(system, column->metric, table->kind);
        for (guint i = 0; i < list->len; i++) {
            const SeriesSummary *row = list->pdata[i];
            const Column *first = table->columns;
            while (first < column && !system_summary_beside(system, row, first->metric))
                first++;
            if (first == column && !(is_interrupt && row->total == 0))
                g_ptr_array_add(rows, (void *)row);
        }
    }
    return rows;
}

static void print_table(const Page *page, const Table *table, const SystemSummary *system,
                        const char *label, bool has_heading)
{
    if (has_heading)
        print_heading(page, table, system, (int)strlen(label));
    if (!table->title) {
        print_row(page, table, system, NULL, label);
        return;
    }
    g_autoptr(GPtrArray) rows = list_rows(table, system);
    for (guint i = 0; i < rows->len; i++)
        print_row(page, table, system, rows->pdata[i], label);
    if (!rows->len)
        fprintf(page->stream, "%s no readings\n", label);
}

static void print_events(const Page *page, const StatResult *result, const char *label,
                         bool has_heading)
{
    g_autoptr(GString) titles = g_string_new(NULL), cells = g_string_new(label);
    g_string_printf(titles, "%-*s", (int)strlen(label), "time");
    for (guint i = 0; i < result->counts->len; i++) {
        const EventCount *count = &g_array_index(result->counts, EventCount, i);
        if (!count->is_supported)
            continue;
        int width = (int)MAX(strlen(count->name), CELL_COLUMNS);
        g_string_append_printf(titles, " %*s", width, count->name);
        g_string_append_printf(cells, " %*s", width, number_compact_count(count).text);
    }
    for (guint i = 0; i < result->rates->len; i++) {
        const EventRate *rate = &g_array_index(result->rates, EventRate, i);
        int width = (int)MAX(strlen(rate->title), CELL_COLUMNS);
        g_string_append_printf(titles, " %*s", width, rate->title);
        g_string_append_printf(cells, " %*s", width, number_rate(rate).text);
    }
    if (has_heading) {
        page_put(page, STYLE_STRONG, titles->str);
        fputc('\n', page->stream);
    }
    fprintf(page->stream, "%s\n", cells->str);
}

/* A table of one row that is alone has its heading again only when that leaves the screen. */
static bool is_heading_due(StatOutput *output, bool is_alone)
{
    struct winsize size = {0};
    ioctl(fileno(output->page.stream), TIOCGWINSZ, &size);
    if (!is_alone || (size.ws_row > 2 && output->lines_written + 2 >= size.ws_row))
        output->lines_written = 0;
    return output->lines_written++ == 0;
}

void stat_tables_print(StatOutput *output, const StatResult *result, const char *label,
                       bool has_events)
{
    const Page *page = &output->page;
    bool is_alone = has_events ? !output->subjects
                               : output->subjects == 1U << SUBJECT_MACHINE ||
                                     output->subjects == 1U << STAT_MEMORY;
    bool has_heading = is_heading_due(output, is_alone);
    if (has_events)
        print_events(page, result, label, has_heading);
    for (const Table *table = tables; table < tables + G_N_ELEMENTS(tables); table++) {
        if (stat_shows(output, table->kind))
            print_table(page, table, result->system, label, has_heading);
    }
    if (!is_alone && !result->findings)
        fputc('\n', page->stream);
}
