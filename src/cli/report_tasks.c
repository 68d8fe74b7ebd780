/* Shares by process and by thread. */
#include "base/units.h"
#include "cli/report_section.h"

#define NAME_COLUMNS 20

static void print_row(const Report *report, const Page *page, const TaskShare *task)
{
    report_print_weight(report, page, task->weight);
    fputs("  ", page->stream);
    page_cell(page, STYLE_PLAIN, task->thread ? task->thread : task->process, NAME_COLUMNS);
    g_autoptr(GString) ids = g_string_new(NULL);
    if (task->members > 1) {
        g_string_printf(ids, "  %s %s", units_count(task->members).text,
                        task->thread ? "threads" : "processes");
    } else if (task->thread ? task->tid : task->pid) { /* an import may lack them */
        g_string_printf(ids, task->thread ? "  tid %d" : "  pid %d",
                        task->thread ? task->tid : task->pid);
    }
    if (task->thread) {
        g_autofree char *process = page_shorten(task->process, NAME_COLUMNS);
        g_string_append_printf(ids, " of %s", process);
    }
    if (task->host && !recording_property(report->profile->recording, "host"))
        g_string_append_printf(ids, " on %.64s", task->host);
    if (task->pod && !task->thread)
        g_string_append_printf(ids, ", pod %.64s", task->pod);
    if (task->container && !task->thread)
        g_string_append_printf(ids, ", container %.64s", task->container);
    page_line(page, STYLE_FAINT, ids->str);
}

static void print_table(const Report *report, const Page *page, const GArray *tasks,
                        guint row_limit)
{
    int64_t rest_weight = 0, rest_count = 0;
    for (guint i = 0; i < tasks->len; i++) {
        const TaskShare *task = &g_array_index(tasks, TaskShare, i);
        if (i < row_limit) {
            print_row(report, page, task);
        } else {
            rest_weight += task->weight;
            rest_count += task->members;
        }
    }
    if (rest_count) {
        report_print_weight(report, page, rest_weight);
        fprintf(page->stream, "  %s more\n", units_count(rest_count).text);
    }
}

static void print_tasks(const Report *report, const Page *page, guint row_limit)
{
    if (!report->total)
        return;
    page_heading(page, "Processes", NULL);
    print_table(report, page, report->processes, row_limit);
    page_heading(page, "Threads", NULL);
    print_table(report, page, report->threads, row_limit);
}

static json_t *tasks_json(const Report *report, const GArray *tasks)
{
    json_t *list = json_array();
    for (guint i = 0; i < tasks->len; i++) {
        const TaskShare *task = &g_array_index(tasks, TaskShare, i);
        bool single = task->members == 1;
        json_t *row = json_pack("{so si sI sf so}", "name",
                                json_text(task->thread ? task->thread : task->process), "count",
                                (int)task->members, "value", (json_int_t)task->weight, "share",
                                report_share(task->weight, report->total), "pid",
                                single && task->pid ? json_integer(task->pid) : json_null());
        if (task->thread) {
            json_object_set_new(row, "tid",
                                single && task->tid ? json_integer(task->tid) : json_null());
            json_object_set_new(row, "process", json_text(task->process));
        }
        if (recording_is_summed(report->profile->recording)) {
            json_object_set_new(row, "host", json_text(task->host));
            json_object_set_new(row, "container", json_text(task->container));
            json_object_set_new(row, "pod", json_text(task->pod));
        }
        json_array_append_new(list, row);
    }
    return list;
}

static void add_tasks(const Report *report, json_t *root)
{
    if (!report->total)
        return;
    json_object_set_new(root, "processes", tasks_json(report, report->processes));
    json_object_set_new(root, "threads", tasks_json(report, report->threads));
}

const ReportSection section_tasks = {print_tasks, add_tasks};
