/* `sonde stat` for people. */
#include "base/clock.h"
#include "cli/findings.h"
#include "cli/stat/number.h"
#include "cli/stat/tables.h"

#define VALUE_COLUMNS 18
#define NAME_COLUMNS 24

static UnitsText describe_value(const EventCount *count)
{
    if (!count->unit)
        return units_count(llround(count->value));
    if (g_str_equal(count->unit, "msec"))
        return units_duration(llround(count->value * NS_PER_MS));
    UnitsText text;
    g_snprintf(text.text, sizeof text, "%.2f %.10s", count->value, count->unit);
    return text;
}

static void append_remarks(GString *text, const StatResult *result, guint position)
{
    static const char *const scopes[] = {[SCOPE_ALL] = "",
                                         [SCOPE_USER] = "  (user space)",
                                         [SCOPE_KERNEL] = "  (kernel)",
                                         [SCOPE_MACHINE] = "  (whole machine)"};
    const EventCount *count = &g_array_index(result->counts, EventCount, position);
    for (guint i = 0; i < result->rates->len && !text->len; i++) {
        const EventRate *rate = &g_array_index(result->rates, EventRate, i);
        if (rate->event == position && !isnan(rate->value))
            g_string_printf(text, "%8s %s", number_rate(rate).text, rate->phrase);
    }
    if (!text->len && g_strcmp0(count->unit, "msec") != 0) {
        double rate = count->value * NS_PER_S / (double)result->duration_ns;
        g_string_printf(text, "%8s %s%sa second", number_compact("", rate).text,
                        count->unit ? count->unit : "", count->unit ? " " : "");
    }
    g_string_append(text, scopes[count->scope]);
    if (event_count_is_scaled(count))
        g_string_append_printf(text, "  (scaled from %.1f%% of the time)",
                               100 * count->counted_share);
}

static void print_line(const Page *page, const char *value, const char *name, size_t name_width,
                       const char *remark)
{
    g_autofree char *padded = g_strdup_printf("%*s  ", VALUE_COLUMNS, value);
    page_put(page, STYLE_PLAIN, padded);
    page_cell(page, STYLE_PLAIN, name, *remark ? name_width : strlen(name));
    page_put(page, STYLE_FAINT, remark);
    fputc('\n', page->stream);
}

/* Events that are missing for the same reason share a line. */
static void print_absences(const Page *page, const GArray *counts)
{
    const EventCount *all = (const EventCount *)counts->data;
    g_autofree bool *is_named = g_new0(bool, counts->len);
    for (guint i = 0; i < counts->len; i++) {
        if (!all[i].absence || is_named[i])
            continue;
        g_autoptr(GString) text = g_string_new(NULL);
        for (guint j = i; j < counts->len; j++) {
            if (g_strcmp0(all[j].absence, all[i].absence) != 0)
                continue;
            g_string_append_printf(text, "%s%s", j > i ? ", " : "", all[j].name);
            is_named[j] = true;
        }
        g_string_append_printf(text, ": %s", all[i].absence);
        fprintf(page->stream, "%*s ", VALUE_COLUMNS, "-");
        page_wrap(page, VALUE_COLUMNS + 1, text->str);
    }
}

static void print_counts(const Page *page, const StatResult *result)
{
    g_autofree char *title = page_shorten(result->subject, PAGE_COLUMNS - 20);
    const CommandUsage *usage = result->usage;
    g_autofree char *status =
        usage && usage->exit_status ? g_strdup_printf("exit status %d", usage->exit_status) : NULL;
    page_heading(page, title, status);
    const EventCount *counts = (const EventCount *)result->counts->data;
    size_t width = NAME_COLUMNS;
    for (guint i = 0; i < result->counts->len; i++)
        width = MAX(width, counts[i].absence ? 0 : strlen(counts[i].name));
    for (guint i = 0; i < result->counts->len; i++) {
        if (counts[i].absence)
            continue;
        g_autoptr(GString) remarks = g_string_new(NULL);
        append_remarks(remarks, result, i);
        print_line(page, describe_value(&counts[i]).text, counts[i].name, width, remarks->str);
    }
    print_absences(page, result->counts);

    fputc('\n', page->stream);
    print_line(page, units_duration(result->duration_ns).text, "elapsed", width, "");
    if (!usage)
        return;
    print_line(page, units_duration(usage->user_ns).text, "user", width, "");
    print_line(page, units_duration(usage->system_ns).text, "system", width, "");
    print_line(page, units_count(usage->voluntary_switches).text, "voluntary switches", width, "");
    print_line(page, units_count(usage->involuntary_switches).text, "involuntary switches", width,
               "");
}

/* Local time, as vmstat and sar give it; with milliseconds where intervals need them. */
static char *label_interval(const StatOutput *output, const StatResult *result)
{
    g_autoptr(GDateTime) date = g_date_time_new_from_unix_local(result->realtime_ns / NS_PER_S);
    g_autofree char *clock = g_date_time_format(date, "%H:%M:%S");
    return output->interval_ns % NS_PER_S == 0
               ? g_steal_pointer(&clock)
               : g_strdup_printf("%s.%03d", clock,
                                 (int)(result->realtime_ns % NS_PER_S / NS_PER_MS));
}

void stat_write_text(StatOutput *output, const StatResult *result)
{
    const Page *page = &output->page;
    g_autofree char *label = label_interval(output, result);
    if (!result->findings) {
        stat_tables_print(output, result, label, result->counts->len > 0);
        return;
    }
    /* A single interval is its own mean. */
    if (output->subjects &&
        !(output->interval_ns && result->duration_ns < 3 * output->interval_ns / 2)) {
        g_autofree char *mean = g_strdup_printf("%-*s", (int)strlen(label), "mean");
        stat_tables_print(output, result, mean, false);
    }
    if (result->counts->len)
        print_counts(page, result);
    findings_print(result->findings, page);
}
