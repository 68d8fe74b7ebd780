/* The machine's counters. */
#include "cli/report_system.h"

#include <math.h>

#include "base/clock.h"
#include "cli/report_section.h"

/* Any less is a few of the kernel's ticks. JSON has it all the same. */
#define LEAST_SHOWN_NS (100 * NS_PER_MS)
#define LISTED_IN_A_LINE 4

enum {
    SHOWS_PEAK = 1,
    UNLESS_ZERO = 2,
    ALWAYS = 4, /* "n/a" if there is no reading */
};

typedef struct {
    MetricId metric;
    const char *name;
    int flags;
} Item;

typedef struct {
    const char *label;
    SubjectKind kind;
    Item items[14];
} DeviceLine;

/* clang-format off */
static const DeviceLine lines[] = {
    {"CPU", SUBJECT_MACHINE, {
        {CPU_ONLINE, "cores", 0}, {CPU_BUSY, "busy", SHOWS_PEAK}, {CPU_USER, "user", 0},
        {CPU_NICE, "nice", UNLESS_ZERO}, {CPU_SYSTEM, "system", 0}, {CPU_IRQ, "irq", UNLESS_ZERO},
        {CPU_SOFTIRQ, "softirq", UNLESS_ZERO}, {CPU_GUEST, "guest", UNLESS_ZERO},
        {CPU_IOWAIT, "iowait", 0}, {CPU_STEAL, "steal", UNLESS_ZERO}}},
    {"Scheduler", SUBJECT_MACHINE, {
        {SCHED_RUNNABLE, "run queue", SHOWS_PEAK}, {SCHED_BLOCKED, "blocked", UNLESS_ZERO},
        {LOAD_1, "load", 0}, {SCHED_SWITCHES, "switches", 0}, {SCHED_INTERRUPTS, "interrupts", 0}}},
    {"Pressure", SUBJECT_MACHINE, {
        {PRESSURE_CPU_SOME, "CPU", 0}, {PRESSURE_MEMORY_SOME, "memory", 0},
        {PRESSURE_IO_SOME, "I/O", 0}}},
    {"Memory", SUBJECT_MACHINE, {
        {MEMORY_USED, "used", SHOWS_PEAK}, {MEMORY_TOTAL, "total", 0}, {MEMORY_FREE, "free", 0}, {MEMORY_CACHED, "cached", 0},
        {MEMORY_FAULTS, "faults", 0}, {MEMORY_MAJOR_FAULTS, "major", UNLESS_ZERO},
        {SWAP_USED, "swap used", UNLESS_ZERO}, {SWAP_IN, "swap in", UNLESS_ZERO},
        {SWAP_OUT, "swap out", UNLESS_ZERO}, {MEMORY_CONTROLLER_LOAD, "controller", SHOWS_PEAK},
        {MEMORY_FREQUENCY, "clock", 0}}},
    {"Disk", SUBJECT_DISK, {
        {DISK_READ_BYTES, "read", 0}, {DISK_WRITE_BYTES, "written", 0}, {DISK_READS, "reads", 0},
        {DISK_READ_AWAIT, "read await", 0}, {DISK_WRITES, "writes", 0},
        {DISK_WRITE_AWAIT, "write await", 0}, {DISK_QUEUE, "queue", 0},
        {DISK_UTILISATION, "busy", 0}}},
    {"Network", SUBJECT_INTERFACE, {
        {NET_RECEIVE_BYTES, "in", 0}, {NET_TRANSMIT_BYTES, "out", 0},
        {NET_RECEIVE_DROPS, "drops in", UNLESS_ZERO}, {NET_TRANSMIT_DROPS, "drops out", UNLESS_ZERO},
        {NET_RECEIVE_ERRORS, "errors in", UNLESS_ZERO},
        {NET_TRANSMIT_ERRORS, "errors out", UNLESS_ZERO}}},
    {"TCP", SUBJECT_MACHINE, {{TCP_RETRANSMITS, "retransmits", UNLESS_ZERO}}},
    {"GPU", SUBJECT_GPU, {
        {GPU_NAME, "", 0}, {GPU_LOAD, "load", SHOWS_PEAK | ALWAYS}, {GPU_AWAKE, "awake", 0},
        {GPU_MEMORY_USED, "memory", SHOWS_PEAK | ALWAYS}, {GPU_MEMORY_TOTAL, "total", 0},
        {GPU_MEMORY_LOAD, "controller", 0}, {GPU_ENCODER_LOAD, "encoder", ALWAYS},
        {GPU_DECODER_LOAD, "decoder", ALWAYS}, {GPU_FREQUENCY, "clock", ALWAYS},
        {GPU_POWER, "power", ALWAYS}, {GPU_POWER_LIMIT, "limit", 0},
        {GPU_TEMPERATURE, "temperature", ALWAYS}}},
    {"Board", SUBJECT_MACHINE, {{POWER_MODE, "power mode", 0}, {POWER_CLOCKS_LOCKED, "clocks", 0}}},
};
/* clang-format on */

static int compare_means(const void *left, const void *right)
{
    double a = (*(SeriesSummary *const *)left)->mean, b = (*(SeriesSummary *const *)right)->mean;
    return (a < b) - (a > b);
}

static UnitsText mean_text(const SeriesSummary *series)
{
    return series_format(series->series->metric.unit, series->mean);
}

static void append_item(GString *text, const Item *item, const SeriesSummary *series)
{
    if (series ? item->flags & UNLESS_ZERO && series->mean == 0 : !(item->flags & ALWAYS))
        return;
    g_string_append_printf(text, "%s%s%s", text->len ? ", " : "", item->name,
                           *item->name ? " " : "");
    if (!series) {
        g_string_append(text, "n/a");
    } else if (series->series->metric.kind == METRIC_STATE) {
        g_string_append(text, series->series->subject.label);
    } else if (item->metric == POWER_CLOCKS_LOCKED) {
        g_string_append(text, series->min > 0 ? "locked" : "not locked");
    } else {
        UnitsText mean = mean_text(series);
        UnitsText peak = series_format(series->series->metric.unit, series->max);
        g_string_append(text, mean.text);
        if (item->flags & SHOWS_PEAK && !g_str_equal(mean.text, peak.text))
            g_string_append_printf(text, " (peak %s)", peak.text);
    }
}

static void print_line(const SystemSummary *summary, const Page *page, const DeviceLine *line,
                       const SeriesSummary *peer)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (const Item *item = line->items; item->name; item++)
        append_item(text, item, system_summary_beside(summary, peer, item->metric));
    const char *instance = peer->series->subject.instance;
    if (text->len)
        page_item(page, STYLE_FAINT, line->label, "%s%s%s", instance, *instance ? ": " : "",
                  text->str);
}

/* One series of each subject of that kind; of disks and interfaces, those that did something. */
static GPtrArray *list_subjects(const SystemSummary *summary, SubjectKind kind)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    GPtrArray *list = g_ptr_array_new();
    for (guint i = 0; i < summary->all->len; i++) {
        SeriesSummary *own = summary->all->pdata[i];
        bool is_active = (kind != SUBJECT_DISK && kind != SUBJECT_INTERFACE) ||
                         (own->series->metric.kind == METRIC_RATE && own->total > 0);
        if (own->series->subject.kind == kind && is_active &&
            g_hash_table_add(seen, (char *)own->series->subject.instance))
            g_ptr_array_add(list, own);
    }
    return list;
}

/* "CPU 1 98.0%, CPU 0 2.0%": the highest few of a metric's series. */
static void print_highest(const SystemSummary *summary, const Page *page, const char *label,
                          MetricId metric, SubjectKind kind)
{
    g_autoptr(GPtrArray) list = system_summary_list(summary, metric, kind);
    g_ptr_array_sort(list, compare_means);
    g_autoptr(GString) text = g_string_new(NULL);
    for (guint i = 0; i < MIN(list->len, LISTED_IN_A_LINE); i++) {
        const SeriesSummary *own = list->pdata[i];
        const SeriesSubject *subject = &own->series->subject;
        g_string_append_printf(text, "%s%s%s", i ? ", " : "", kind == SUBJECT_CPU ? "CPU " : "",
                               subject->instance);
        if (kind == SUBJECT_IRQ && g_ascii_isdigit(*subject->instance))
            g_string_append_printf(text, " (%s)", subject->label);
        g_string_append_printf(text, " %s", mean_text(own).text);
        if (kind != SUBJECT_CPU && own->series->cpu >= 0)
            g_string_append_printf(text, " on CPU %d", own->series->cpu);
        const SeriesSummary *clock = system_summary_beside(summary, own, CPU_FREQUENCY);
        if (clock)
            g_string_append_printf(text, " at %s", mean_text(clock).text);
    }
    if (list->len > LISTED_IN_A_LINE && kind != SUBJECT_IRQ && kind != SUBJECT_SOFTIRQ)
        g_string_append_printf(text, " and %u more", list->len - LISTED_IN_A_LINE);
    if (text->len)
        page_item(page, STYLE_FAINT, label, "%s", text->str);
}

/* Those that another reader or an importer brought. */
static void print_other_metrics(const SystemSummary *summary, const Page *page, guint row_limit)
{
    g_autoptr(GHashTable) known = g_hash_table_new(g_str_hash, g_str_equal);
    for (MetricId metric = 0; metric < METRIC_COUNT; metric++)
        g_hash_table_add(known, (char *)known_metrics[metric].name);
    g_autoptr(GString) text = g_string_new(NULL);
    guint count = 0;
    for (guint i = 0; i < summary->all->len; i++) {
        const SeriesSummary *own = summary->all->pdata[i];
        if (g_hash_table_contains(known, own->series->metric.name) ||
            g_str_has_prefix(own->series->metric.name, ELEMENT_METRIC_PREFIX) ||
            count++ >= row_limit)
            continue;
        g_autofree char *name = series_describe(own->series);
        g_string_append_printf(text, "%s%s", text->len ? ", " : "", name);
        if (own->series->metric.kind != METRIC_STATE)
            g_string_append_printf(text, " %s", mean_text(own).text);
    }
    if (count > row_limit)
        g_string_append_printf(text, " and %u more", count - row_limit);
    if (count)
        page_item(page, STYLE_FAINT, "Other", "%s", text->str);
}

/* A history of several hosts has only its tasks' series. */
static bool has_machine_series(const SystemSummary *summary)
{
    for (guint i = 0; i < summary->all->len; i++) {
        if (!series_is_of_task(((const SeriesSummary *)summary->all->pdata[i])->series))
            return true;
    }
    return false;
}

void system_print_machine(const SystemSummary *summary, const Page *page, guint row_limit)
{
    if (summary->end_ns - summary->start_ns < LEAST_SHOWN_NS || !has_machine_series(summary))
        return;
    g_autofree char *remark =
        summary->summed ? g_strdup("the whole machine; means over the time that was covered")
                        : g_strdup_printf("the whole machine; means over %s",
                                          units_duration(summary->end_ns - summary->start_ns).text);
    page_heading(page, "System", remark);
    for (const DeviceLine *line = lines; line < lines + G_N_ELEMENTS(lines); line++) {
        g_autoptr(GPtrArray) subjects = list_subjects(summary, line->kind);
        for (guint i = 0; i < MIN(subjects->len, row_limit); i++)
            print_line(summary, page, line, subjects->pdata[i]);
        if (subjects->len > row_limit)
            page_item(page, STYLE_FAINT, line->label, "and %u more", subjects->len - row_limit);
        if (line == lines)
            print_highest(summary, page, "Busiest", CPU_BUSY, SUBJECT_CPU);
    }
    print_highest(summary, page, "IRQs", IRQ_COUNT, SUBJECT_IRQ);
    print_highest(summary, page, "Softirqs", SOFTIRQ_COUNT, SUBJECT_SOFTIRQ);
    print_highest(summary, page, "Hottest", SENSOR_TEMPERATURE, SUBJECT_SENSOR);
    print_highest(summary, page, "Rails", SENSOR_POWER, SUBJECT_SENSOR);
    print_other_metrics(summary, page, row_limit);
}

/* Reals are printed to six digits, which would blur a size or a count. */
static json_t *json_amount(double value)
{
    return fabs(value) >= 1e5 && fabs(value) < 1e18 ? json_integer(llround(value))
                                                    : json_real(value);
}

static json_t *series_json(const SeriesSummary *own)
{
    const MetricSeries *series = own->series;
    json_t *row = json_pack("{so ss ss}", "name", json_text(series->metric.name), "kind",
                            metric_kind_name(series->metric.kind), "subject",
                            subject_kind_name(series->subject.kind));
    if (*series->subject.instance)
        json_object_set_new(row, "instance", json_text(series->subject.instance));
    if (*series->subject.label)
        json_object_set_new(row, "label", json_text(series->subject.label));
    if (series->cpu >= 0)
        json_object_set_new(row, "cpu", json_integer(series->cpu));
    if (series_is_of_task(series)) {
        json_object_set_new(row, "pid", json_integer(own->task.pid));
        if (series->subject.kind == SUBJECT_THREAD)
            json_object_set_new(row, "tid", json_integer(own->task.tid));
        json_object_set_new(row, "task", json_text(reading_task_name(&own->task)));
    }
    json_object_set_new(row, "covered_ns", json_integer(own->covered_ns));
    if (series->metric.kind == METRIC_STATE)
        return row;
    json_object_set_new(row, "unit", json_text(series->metric.unit));
    json_object_set_new(row, "mean", json_amount(own->mean));
    json_object_set_new(row, "min", json_amount(own->min));
    json_object_set_new(row, "max", json_amount(own->max));
    json_object_set_new(row, "last", json_amount(series_summary_last(own)->value));
    if (series->metric.kind == METRIC_RATE && g_str_has_suffix(series->metric.unit, "/s"))
        json_object_set_new(row, "total",
                            json_amount(own->total * pow(10, series->metric.exponent)));
    return row;
}

json_t *system_to_json(const SystemSummary *summary)
{
    json_t *list = json_array();
    for (guint i = 0; i < summary->all->len; i++)
        json_array_append_new(list, series_json(summary->all->pdata[i]));
    return json_pack("{sI so}", "duration_ns", (json_int_t)(summary->end_ns - summary->start_ns),
                     "series", list);
}

static void print_system(const Report *report, const Page *page, guint row_limit)
{
    system_print_machine(report->system, page, row_limit);
    system_print_tasks(report->system, page, row_limit);
    system_print_elements(report->system, page, row_limit);
}

static void add_system(const Report *report, json_t *root)
{
    if (report->system->all->len)
        json_object_set_new(root, "system", system_to_json(report->system));
}

const ReportSection section_system = {print_system, add_system};
