/* The readings that an agent keeps of pipelines' elements; docs/monitoring.md lists them. */
#include "cli/report_system.h"

#define PATH_COLUMNS 30
#define NUMBER_COLUMNS 9
#define BUFFERS ELEMENT_METRIC_PREFIX "buffers"
#define OWN_TIME ELEMENT_METRIC_PREFIX "own_time"

static const struct {
    const char *metric;
    const char *title;
} columns[] = {
    {BUFFERS, "buffers"},
    {OWN_TIME, "own time"},
    {ELEMENT_METRIC_PREFIX "queue_full", "full"},
    {ELEMENT_METRIC_PREFIX "queue_drops", "drops"},
    {ELEMENT_METRIC_PREFIX "frames", "frames"},
    {ELEMENT_METRIC_PREFIX "latency", "latency"},
};

static double own_total_ns(const SystemSummary *summary, const void *element)
{
    const SeriesSummary *own =
        system_summary_named(summary, *(SeriesSummary *const *)element, OWN_TIME);
    return own ? own->total : 0;
}

static int compare_own_totals(const void *left, const void *right, void *summary)
{
    double a = own_total_ns(summary, left), b = own_total_ns(summary, right);
    return (a < b) - (a > b);
}

static void print_element(const SystemSummary *summary, const Page *page,
                          const SeriesSummary *element)
{
    fprintf(page->stream, "  %7d ", element->task.pid);
    page_cell(page, STYLE_PLAIN, element->series->subject.instance, PATH_COLUMNS);
    for (size_t i = 0; i < G_N_ELEMENTS(columns); i++) {
        const SeriesSummary *own = system_summary_named(summary, element, columns[i].metric);
        fprintf(page->stream, " %*s", NUMBER_COLUMNS,
                series_format(own ? own->series->metric.unit : "", series_summary_mean(own)).text);
    }
    fputc('\n', page->stream);
}

void system_print_elements(const SystemSummary *summary, const Page *page, guint row_limit)
{
    g_autoptr(GPtrArray) elements = g_ptr_array_new();
    for (guint i = 0; i < summary->all->len; i++) {
        SeriesSummary *own = summary->all->pdata[i];
        if (system_summary_named(summary, own, BUFFERS) == own)
            g_ptr_array_add(elements, own);
    }
    if (!elements->len)
        return;
    g_ptr_array_sort_with_data(elements, compare_own_totals, (void *)summary);
    page_heading(page, "Pipeline elements", "means; own time is for a buffer");
    g_autoptr(GString) titles = g_string_new(NULL);
    g_string_printf(titles, "  %7s %-*s", "pid", PATH_COLUMNS, "element");
    for (size_t i = 0; i < G_N_ELEMENTS(columns); i++)
        g_string_append_printf(titles, " %*s", NUMBER_COLUMNS, columns[i].title);
    page_line(page, STYLE_FAINT, titles->str);
    for (guint i = 0; i < MIN(elements->len, row_limit); i++)
        print_element(summary, page, elements->pdata[i]);
    if (elements->len > row_limit)
        fprintf(page->stream, "  and %s more\n", units_count(elements->len - row_limit).text);
}
