/* Counters, branches and cases. */
#include "base/units.h"
#include "cli/report_section.h"

#define MAX_NAME_COLUMNS 28
#define CASE_VALUES_SHOWN 6

typedef struct {
    ProbeKind kind;
    const char *title;
    const char *key;
    const char *columns; /* after the name */
    void (*print)(const Page *page, const ValueSummary *summary, size_t column);
    json_t *(*to_json)(const ValueSummary *summary);
} ValueTable;

static void print_counter(const Page *page, const ValueSummary *counter,
                          size_t column G_GNUC_UNUSED)
{
    double mean = counter->readings.mean;
    UnitsText mean_text = units_count(llround(CLAMP(mean, -0x1p63, 0x1p63 - 1024)));
    if (fabs(mean) < 1000)
        g_snprintf(mean_text.text, sizeof mean_text.text, "%.2f", mean);
    fprintf(page->stream, " %13s %13s %13s %13s\n", units_count(counter->lowest).text,
            mean_text.text, units_count(counter->highest).text, units_count(counter->last).text);
}

static json_t *counter_json(const ValueSummary *counter)
{
    return json_pack("{so sI sI sf sI sI}", "name", json_text(counter->name), "count",
                     (json_int_t)counter->count, "min", (json_int_t)counter->lowest, "mean",
                     counter->readings.mean, "max", (json_int_t)counter->highest, "last",
                     (json_int_t)counter->last);
}

static void print_branch(const Page *page, const ValueSummary *branch, size_t column G_GNUC_UNUSED)
{
    int64_t taken = value_summary_taken(branch);
    fprintf(page->stream, " %13s %13s %12.1f%%\n", units_count(taken).text,
            units_count(branch->count - taken).text, 100 * report_share(taken, branch->count));
}

static json_t *branch_json(const ValueSummary *branch)
{
    int64_t taken = value_summary_taken(branch);
    return json_pack("{so sI sI sI}", "name", json_text(branch->name), "count",
                     (json_int_t)branch->count, "taken", (json_int_t)taken, "not_taken",
                     (json_int_t)(branch->count - taken));
}

static void print_case(const Page *page, const ValueSummary *summary, size_t column)
{
    g_autoptr(GString) text = g_string_new(NULL);
    int64_t rest = summary->count;
    for (guint i = 0; i < MIN(summary->values->len, CASE_VALUES_SHOWN); i++) {
        const ValueCount *entry = &g_array_index(summary->values, ValueCount, i);
        g_string_append_printf(text, "%s%" G_GINT64_FORMAT " (%.1f%%)", i ? ", " : "", entry->value,
                               100 * report_share(entry->count, summary->count));
        rest -= entry->count;
    }
    if (rest) {
        g_string_append_printf(text, " and %s more (%.1f%%)",
                               units_count(summary->values->len - CASE_VALUES_SHOWN).text,
                               100 * report_share(rest, summary->count));
    }
    fputc(' ', page->stream);
    page_wrap(page, column + 1, text->str);
}

static json_t *case_json(const ValueSummary *summary)
{
    json_t *values = json_array();
    for (guint i = 0; i < summary->values->len; i++) {
        const ValueCount *entry = &g_array_index(summary->values, ValueCount, i);
        json_array_append_new(values, json_pack("{sI sI}", "value", (json_int_t)entry->value,
                                                "count", (json_int_t)entry->count));
    }
    return json_pack("{so sI so}", "name", json_text(summary->name), "count",
                     (json_int_t)summary->count, "values", values);
}

static const ValueTable tables[] = {
    {PROBE_COUNTER, "Counters", "counters",
     "      readings           min          mean           max          last", print_counter,
     counter_json},
    {PROBE_BRANCH, "Branches", "branches",
     "         count          true         false    share true", print_branch, branch_json},
    {PROBE_CASE, "Cases", "cases", "         count  commonest values", print_case, case_json},
};

static void print_table(const Page *page, const ValueTable *table, const GArray *summaries,
                        guint row_limit)
{
    const ValueSummary *rows = (const ValueSummary *)summaries->data;
    guint count = MIN(summaries->len, row_limit);
    size_t width = strlen("counter");
    for (guint i = 0; i < count; i++) {
        g_autofree char *name = page_shorten(rows[i].name, MAX_NAME_COLUMNS);
        width = MAX(width, page_width(name));
    }
    page_heading(page, table->title, NULL);
    g_autofree char *titles =
        g_strdup_printf("  %-*s%s", (int)width, probe_kind_name(table->kind), table->columns);
    page_line(page, STYLE_FAINT, titles);
    for (guint i = 0; i < count; i++) {
        fputs("  ", page->stream);
        page_cell(page, STYLE_PLAIN, rows[i].name, width);
        int count_width = fprintf(page->stream, " %13s", units_count(rows[i].count).text);
        table->print(page, &rows[i], 2 + width + MAX(count_width, 0));
    }
    if (count < summaries->len)
        fprintf(page->stream, "  and %s more\n", units_count(summaries->len - count).text);
}

static void print_values(const Report *report, const Page *page, guint row_limit)
{
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++) {
        const GArray *summaries = report->values->by_kind[tables[i].kind];
        if (summaries->len)
            print_table(page, &tables[i], summaries, row_limit);
    }
}

static void add_values(const Report *report, json_t *root)
{
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++) {
        const GArray *summaries = report->values->by_kind[tables[i].kind];
        if (!summaries->len)
            continue;
        json_t *list = json_array();
        for (guint row = 0; row < summaries->len; row++)
            json_array_append_new(list,
                                  tables[i].to_json(&g_array_index(summaries, ValueSummary, row)));
        json_object_set_new(root, tables[i].key, list);
    }
}

const ReportSection section_values = {print_values, add_values};
