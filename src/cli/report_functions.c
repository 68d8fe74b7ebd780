/* The hottest functions, by self and by total. */
#include "cli/report_section.h"
#include "model/script.h"
#include "runtimes/runtime.h"

#define NAME_COLUMN (REPORT_WEIGHT_COLUMNS + 10)
#define SHARED_COLUMNS (PAGE_COLUMNS - NAME_COLUMN - 2)
/* The most that a place keeps when names need the room. */
#define TIGHT_PLACE_COLUMNS 28

static const char *last_part(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* "libc.so.6 malloc.c:3301" */
static char *describe_place(const HotFunction *hot, size_t width)
{
    const char *binary = last_part(hot->function.binary);
    if (!hot->file)
        return page_shorten(binary, width);
    g_autofree char *source = hot->line ? g_strdup_printf("%s:%u", last_part(hot->file), hot->line)
                                        : g_strdup(last_part(hot->file));
    g_autofree char *short_binary = page_shorten(binary, width / 2);
    g_autofree char *short_source = page_shorten(source, width - 1 - page_width(short_binary));
    return g_strconcat(short_binary, " ", short_source, NULL);
}

static void print_table(const Report *report, const Page *page, const GArray *functions,
                        bool by_self, guint row_limit)
{
    const HotFunction *rows = (const HotFunction *)functions->data;
    size_t place_width = strlen("where"), name_width = strlen("function");
    guint count = 0;
    for (; count < MIN(functions->len, row_limit) && (!by_self || rows[count].self); count++)
        name_width = MAX(name_width, page_width(rows[count].function.name));
    size_t place_room = SHARED_COLUMNS - MIN(name_width, SHARED_COLUMNS - TIGHT_PLACE_COLUMNS);
    g_autoptr(GPtrArray) places = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < count; i++) {
        g_ptr_array_add(places, describe_place(&rows[i], place_room));
        place_width = MAX(place_width, page_width(places->pdata[i]));
    }
    name_width = MIN(name_width, SHARED_COLUMNS - place_width);

    g_autofree char *titles = g_strdup_printf(
        "%8s %9s %7s  %-*s  where", by_self ? "self" : "total", report_weight_title(report),
        by_self ? "total" : "self", (int)name_width, "function");
    page_line(page, STYLE_FAINT, titles);
    for (guint i = 0; i < places->len; i++) {
        report_print_weight(report, page, by_self ? rows[i].self : rows[i].total);
        fprintf(page->stream, " %6.1f%%  ",
                100 * report_share(by_self ? rows[i].total : rows[i].self, report->total));
        page_cell(page, STYLE_PLAIN, rows[i].function.name, name_width);
        fputs("  ", page->stream);
        page_line(page, STYLE_FAINT, places->pdata[i]);
    }
}

/* What is left of such a function is only its part in stacks without script frames. */
static bool is_mostly_hidden(const Report *report, const HotFunction *hot)
{
    return report->profile->filter->stack_aliases &&
           runtimes_own_code(LANGUAGE_COUNT, hot->function.binary, hot->function.name);
}

static void print_functions(const Report *report, const Page *page, guint row_limit)
{
    if (!report->functions->len)
        return;
    page_heading(page, "Hottest functions by self", "in their own code");
    print_table(report, page, report->functions, true, row_limit);

    g_autoptr(GArray) by_total = g_array_new(FALSE, FALSE, sizeof(HotFunction));
    for (guint i = 0; i < report->functions->len; i++) {
        const HotFunction *hot = &g_array_index(report->functions, HotFunction, i);
        if (!is_mostly_hidden(report, hot))
            g_array_append_vals(by_total, hot, 1);
    }
    g_array_sort(by_total, hotspots_compare_total);
    page_heading(page, "Hottest functions by total", "with all that they call");
    print_table(report, page, by_total, false, row_limit);
}

static void add_functions(const Report *report, json_t *root)
{
    if (!report->total)
        return;
    json_t *list = json_array();
    for (guint i = 0; i < report->functions->len; i++) {
        const HotFunction *hot = &g_array_index(report->functions, HotFunction, i);
        json_array_append_new(
            list, json_pack("{ss ss so so so sb sI sI sf sf}", "name", hot->function.name, "binary",
                            hot->function.binary, "language",
                            json_text(language_name(language_of_path(hot->function.binary))),
                            "file", json_text(hot->file), "line",
                            hot->line ? json_integer(hot->line) : json_null(), "inlined",
                            hot->function.kind == FUNCTION_INLINED, "self", (json_int_t)hot->self,
                            "total", (json_int_t)hot->total, "self_share",
                            report_share(hot->self, report->total), "total_share",
                            report_share(hot->total, report->total)));
    }
    json_object_set_new(root, "functions", list);
}

const ReportSection section_functions = {print_functions, add_functions};
