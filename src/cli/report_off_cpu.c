/* Where threads waited. */
#include "base/units.h"
#include "cli/report_section.h"

#define THREAD_COLUMNS 15
#define PLACE_COLUMNS (PAGE_COLUMNS - THREAD_COLUMNS - 36)

static void print_times(const Page *page, const WaitTimes *times)
{
    const int64_t columns[] = {times->total_ns, times->blocked_ns, times->runnable_ns};
    for (size_t i = 0; i < G_N_ELEMENTS(columns); i++)
        fprintf(page->stream, " %9s", columns[i] ? units_duration(columns[i]).text : "-");
    fputs("  ", page->stream);
}

static void print_place(const Page *page, const WaitPlace *place)
{
    print_times(page, &place->times);
    page_cell(page, STYLE_FAINT, place->thread, THREAD_COLUMNS + 1);
    g_autofree char *path = page_call_path(place->functions, PLACE_COLUMNS);
    page_line(page, STYLE_PLAIN, path);
}

static void print_off_cpu(const Report *report, const Page *page, guint row_limit)
{
    const OffCpu *summary = report->off_cpu;
    if (!summary)
        return;
    g_autofree char *remark =
        g_strdup_printf("waits of %s or more; --type off-cpu has whole stacks",
                        units_duration(summary->min_block_ns).text);
    page_heading(page, "Off-CPU time", remark);
    page_line(page, STYLE_FAINT, "     total   blocked   for CPU  thread          where");
    for (guint i = 0; i < MIN(summary->places->len, row_limit); i++)
        print_place(page, summary->places->pdata[i]);
    if (summary->places->len > 1) {
        print_times(page, &summary->times);
        fprintf(page->stream, "all %s places\n", units_count(summary->places->len).text);
    }
}

static json_t *times_json(const WaitTimes *times)
{
    return json_pack("{sI sI sI}", "total_ns", (json_int_t)times->total_ns, "blocked_ns",
                     (json_int_t)times->blocked_ns, "waiting_for_cpu_ns",
                     (json_int_t)times->runnable_ns);
}

static void add_off_cpu(const Report *report, json_t *root)
{
    const OffCpu *summary = report->off_cpu;
    if (!summary)
        return;
    json_t *places = json_array(), *object = times_json(&summary->times);
    for (guint i = 0; i < summary->places->len; i++) {
        const WaitPlace *place = summary->places->pdata[i];
        json_t *row = times_json(&place->times);
        json_object_set_new(row, "thread", json_text(place->thread));
        json_object_set_new(row, "functions", json_texts(place->functions));
        json_array_append_new(places, row);
    }
    json_object_set_new(object, "min_block_ns", json_integer(summary->min_block_ns));
    json_object_set_new(object, "places", places);
    json_object_set_new(root, "off_cpu", object);
}

const ReportSection section_off_cpu = {print_off_cpu, add_off_cpu};
