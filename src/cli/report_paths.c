/* The hottest whole stacks. */
#include "cli/report_section.h"

#define INDENT (REPORT_WEIGHT_COLUMNS + 2)
#define MAX_CALLER_LINES 3
#define MAX_CALLER_COLUMNS 48
#define ROWS_PER_PATH 3

/* Innermost first, down to the process. */
static GPtrArray *names_of(const CallTree *tree, uint32_t position)
{
    GPtrArray *names = g_ptr_array_new();
    for (; position; position = call_tree_node(tree, position)->parent)
        g_ptr_array_add(names,
                        (char *)call_tree_function(tree, call_tree_node(tree, position)).name);
    return names;
}

/* Describes the name at *position, with its repeats, and steps past them. */
static char *take_name(const GPtrArray *names, guint *position, size_t width)
{
    const char *name = names->pdata[*position];
    guint repeats = 1;
    /* The last name is the process's, never a repeat. */
    for (++*position; *position + 1 < names->len && names->pdata[*position] == name; ++*position)
        repeats++;
    g_autofree char *fitting = page_shorten(name, width);
    return repeats > 1 ? g_strdup_printf("%s ×%u", fitting, repeats) : g_steal_pointer(&fitting);
}

static void print_callers(const Page *page, const GPtrArray *names, guint position)
{
    const size_t rest_columns = strlen(" < 1000 more");
    size_t column = PAGE_COLUMNS;
    for (guint lines = 0; position + 1 < names->len;) {
        guint left = names->len - 1 - position;
        g_autofree char *name = take_name(names, &position, MAX_CALLER_COLUMNS);
        size_t width = 3 + page_width(name);
        bool on_last_line = lines == MAX_CALLER_LINES;
        if (on_last_line && column + width + (left > 1 ? rest_columns : 0) > PAGE_COLUMNS) {
            g_autofree char *rest = g_strdup_printf(" ← %u more", left);
            page_put(page, STYLE_FAINT, rest);
            break;
        }
        if (column + width > PAGE_COLUMNS) {
            fprintf(page->stream, "\n%*s", INDENT - 1, "");
            column = INDENT - 1;
            lines++;
        }
        page_put(page, STYLE_FAINT, " ← ");
        page_put(page, STYLE_PLAIN, name);
        column += width;
    }
    fputc('\n', page->stream);
}

static void print_paths(const Report *report, const Page *page, guint row_limit)
{
    if (report->paths->len)
        page_heading(page, "Hottest paths", "a function, then its callers");
    for (guint i = 0; i < report->paths->len && i * ROWS_PER_PATH < row_limit; i++) {
        const HotPath *path = &g_array_index(report->paths, HotPath, i);
        g_autoptr(GPtrArray) names = names_of(report->tree, path->node);
        g_autofree char *process = page_shorten(names->pdata[names->len - 1], 16);
        g_autofree char *where = g_strconcat("  in ", process, NULL);
        guint position = 0;
        g_autofree char *innermost =
            names->len > 1
                ? take_name(names, &position, PAGE_COLUMNS - INDENT - 6 - page_width(where))
                : g_strdup("[no frames]");
        report_print_weight(report, page, path->self);
        fputs("  ", page->stream);
        page_put(page, STYLE_STRONG, innermost);
        page_put(page, STYLE_FAINT, where);
        print_callers(page, names, position);
    }
}

static void add_paths(const Report *report, json_t *root)
{
    if (!report->total)
        return;
    json_t *list = json_array();
    for (guint i = 0; i < report->paths->len; i++) {
        const HotPath *path = &g_array_index(report->paths, HotPath, i);
        g_autoptr(GPtrArray) names = names_of(report->tree, path->node);
        json_t *stack = json_array();
        for (guint depth = names->len - 1; depth--;)
            json_array_append_new(stack, json_string(names->pdata[depth]));
        json_array_append_new(list,
                              json_pack("{ss so sI sf}", "process", names->pdata[names->len - 1],
                                        "stack", stack, "value", (json_int_t)path->self, "share",
                                        report_share(path->self, report->total)));
    }
    json_object_set_new(root, "paths", list);
}

const ReportSection section_paths = {print_paths, add_paths};
