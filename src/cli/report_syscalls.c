/* System calls: by name, by file, ioctls by device, and the slow ones by place. */
#include "base/units.h"
#include "cli/report_section.h"

#define FIGURE_COLUMNS 52
#define TEXT_COLUMNS (PAGE_COLUMNS - FIGURE_COLUMNS)
#define MAX_ERRORS_SHOWN 2

static char *error_label(int32_t error)
{
    const char *name = system_error_name(error);
    return name ? g_strdup(name) : g_strdup_printf("errno %d", error);
}

static char *row_subject(const CallTotals *row)
{
    g_autofree char *request = row->request >= 0 ? ioctl_request_name(row->request) : NULL;
    const char *first = request ? request : row->name;
    size_t room = TEXT_COLUMNS - MIN(first ? page_width(first) + 1 : 0, TEXT_COLUMNS - 16);
    g_autofree char *file = row->file ? page_shorten(row->file, room) : NULL;
    GString *text = g_string_new(first);
    if (file)
        g_string_append_printf(text, "%s%s", first ? " " : "", file);
    for (guint i = 0; row->errors && i < MIN(row->errors->len, MAX_ERRORS_SHOWN); i++) {
        g_autofree char *label = error_label(g_array_index(row->errors, ErrorCount, i).error);
        if (page_width(text->str) + strlen(label) + 2 <= TEXT_COLUMNS)
            g_string_append_printf(text, "%s%s", i ? " " : "  ", label);
    }
    return g_string_free(text, FALSE);
}

static void print_table(const Page *page, const char *title, const char *remark,
                        const GPtrArray *table, guint row_limit)
{
    if (!table->len)
        return;
    page_heading(page, title, remark);
    page_line(page, STYLE_FAINT, "     total     calls   longest    failed     bytes");
    for (guint i = 0; i < MIN(table->len, row_limit); i++) {
        const CallTotals *row = table->pdata[i];
        fprintf(page->stream, " %9s %9s %9s %9s %9s  ", units_duration(row->total_ns).text,
                units_count(row->count).text, units_duration(row->max_ns).text,
                row->failed ? units_count(row->failed).text : "-",
                row->bytes ? units_size(row->bytes).text : "-");
        g_autofree char *subject = row_subject(row);
        page_line(page, STYLE_PLAIN, subject);
        if (!row->functions)
            continue;
        g_autofree char *place = page_call_path(row->functions, PAGE_COLUMNS - 12);
        fputs("            ", page->stream);
        page_line(page, STYLE_FAINT, place);
    }
    if (table->len > row_limit)
        fprintf(page->stream, "%*sand %s more\n", FIGURE_COLUMNS, "",
                units_count(table->len - row_limit).text);
}

static void print_syscalls(const Report *report, const Page *page, guint row_limit)
{
    const SystemCallSummary *summary = report->system_calls;
    if (!summary)
        return;
    g_autofree char *slow = g_strdup_printf("of %s or more, and where they were made",
                                            units_round_duration(summary->slow_ns).text);
    print_table(page, "System calls", "wall time, waiting included", summary->calls, row_limit);
    print_table(page, "Files", "all calls on each", summary->files, row_limit);
    print_table(page, "ioctls", "by request and device", summary->ioctls, row_limit);
    print_table(page, "Slow system calls", slow, summary->slow, row_limit);
}

static json_t *row_json(const CallTotals *row)
{
    json_t *errors = json_object();
    for (guint i = 0; row->errors && i < row->errors->len; i++) {
        const ErrorCount *error = &g_array_index(row->errors, ErrorCount, i);
        g_autofree char *label = error_label(error->error);
        json_object_set_new(errors, label, json_integer(error->count));
    }
    json_t *object =
        json_pack("{so so sI sI sI sI sI so}", "name", json_text(row->name), "file",
                  json_text(row->file), "count", (json_int_t)row->count, "total_ns",
                  (json_int_t)row->total_ns, "max_ns", (json_int_t)row->max_ns, "bytes",
                  (json_int_t)row->bytes, "failed", (json_int_t)row->failed, "errors", errors);
    if (row->request >= 0) {
        g_autofree char *request = ioctl_request_name(row->request);
        json_object_set_new(object, "name", json_string(request));
        json_object_set_new(object, "request", json_integer(row->request));
    }
    if (row->functions)
        json_object_set_new(object, "functions", json_texts(row->functions));
    return object;
}

static json_t *table_json(const GPtrArray *table)
{
    json_t *rows = json_array();
    for (guint i = 0; i < table->len; i++)
        json_array_append_new(rows, row_json(table->pdata[i]));
    return rows;
}

static void add_syscalls(const Report *report, json_t *root)
{
    const SystemCallSummary *summary = report->system_calls;
    if (!summary)
        return;
    json_object_set_new(root, "syscalls",
                        json_pack("{sI so so so so}", "slow_ns", (json_int_t)summary->slow_ns,
                                  "calls", table_json(summary->calls), "files",
                                  table_json(summary->files), "ioctls", table_json(summary->ioctls),
                                  "slow", table_json(summary->slow)));
}

const ReportSection section_syscalls = {print_syscalls, add_syscalls};
