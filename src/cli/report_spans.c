/* The table of spans, and those that were late, open or governed. */
#include "cli/report_spans.h"
#include "base/units.h"

#define FIGURE_COLUMNS 8
#define FIGURE_COUNT 8
#define LIST_NAME_COLUMNS 28
#define ROUGH_ERROR_DIVISOR 20 /* a standard error over 5% is worth a remark */

UnitsText report_tight_duration(int64_t duration_ns, bool is_estimated)
{
    UnitsText spaced = units_duration(duration_ns), tight;
    char *space = strchr(spaced.text, ' ');
    *space = '\0';
    g_snprintf(tight.text, sizeof tight.text, "%s%s%s", is_estimated ? "~" : "", spaced.text,
               space + 1);
    return tight;
}

UnitsText report_scaled_count(int64_t count, bool is_estimated)
{
    UnitsText marked;
    g_snprintf(marked.text, sizeof marked.text, "%s%s", is_estimated ? "~" : "",
               units_count(count).text);
    return marked;
}

GPtrArray *report_chosen_spans(const Report *report, bool (*applies)(const SpanSummary *))
{
    GPtrArray *chosen = g_ptr_array_new();
    for (guint i = 0; i < report->chosen_spans->len; i++) {
        if (applies(report->chosen_spans->pdata[i]))
            g_ptr_array_add(chosen, report->chosen_spans->pdata[i]);
    }
    return chosen;
}

char *report_describe_example(const Report *report, const SpanExample *example)
{
    g_autofree char *thread = page_shorten(example->thread->name, 16);
    g_autofree char *when = recording_moment(report->profile->recording, example->start_ns);
    return g_strdup_printf("%s, %s %s on %s (tid %d)", units_duration(example->duration_ns).text,
                           example->is_summed ? "in the step from" : "at", when, thread,
                           example->thread->tid);
}

static bool has_ended(const SpanSummary *span)
{
    return span->count > 0;
}

static bool is_cut_off(const SpanSummary *span)
{
    return span->governed && span->governed->governed == GOVERNED_OFF;
}

static UnitsText count_of(const SpanSummary *span)
{
    UnitsText text = report_scaled_count(span->count, span_summary_is_estimated(span));
    g_strlcat(text.text, is_cut_off(span) ? "+" : "", sizeof text.text);
    return text;
}

/* A name that is too long for its column gets a line to itself. */
static void print_name(const Page *page, const char *name, size_t width)
{
    g_autofree char *whole = page_shorten(name, PAGE_COLUMNS - 2);
    fputs("  ", page->stream);
    if (page_width(whole) > width) {
        page_put(page, STYLE_PLAIN, whole);
        fprintf(page->stream, "\n  %*s", (int)width, "");
    } else {
        page_cell(page, STYLE_PLAIN, whole, width);
    }
}

static size_t widest_name(const GPtrArray *spans, guint row_limit, size_t room)
{
    size_t width = strlen("span");
    for (guint i = 0; i < MIN(spans->len, row_limit); i++) {
        g_autofree char *name =
            page_shorten(((const SpanSummary *)spans->pdata[i])->name, PAGE_COLUMNS - 2);
        if (page_width(name) <= room)
            width = MAX(width, page_width(name));
    }
    return width;
}

static void print_row(const Page *page, const SpanSummary *span, size_t name_width, int count_width)
{
    bool is_estimated = span_summary_is_estimated(span);
    const UnitsText figures[FIGURE_COUNT] = {
        report_tight_duration(span->total_ns, is_estimated),
        report_tight_duration(span->self_ns, is_estimated || span->is_self_estimated),
        report_tight_duration(span_summary_mean_ns(span), false),
        report_tight_duration(span_summary_deviation_ns(span), false),
        report_tight_duration(distribution_percentile(&span->durations, 50), false),
        report_tight_duration(distribution_percentile(&span->durations, 95), false),
        report_tight_duration(distribution_percentile(&span->durations, 99), false),
        report_tight_duration(span->longest.duration_ns, false),
    };
    print_name(page, span->name, name_width);
    fprintf(page->stream, "  %*s", count_width, count_of(span).text);
    for (size_t i = 0; i < FIGURE_COUNT; i++)
        fprintf(page->stream, " %*s", FIGURE_COLUMNS - 1, figures[i].text);
    fputc('\n', page->stream);
}

static void print_legend(const Page *page, const GPtrArray *spans, guint row_limit)
{
    bool is_estimated = false, is_cut = false;
    g_autoptr(GString) recursive = g_string_new(NULL);
    g_autoptr(GString) rough = g_string_new(NULL);
    for (guint i = 0; i < MIN(spans->len, row_limit); i++) {
        const SpanSummary *span = spans->pdata[i];
        is_estimated |= span_summary_is_estimated(span) || span->is_self_estimated;
        is_cut |= is_cut_off(span);
        int64_t error_ns = span_summary_total_error_ns(span);
        if (error_ns > span->total_ns / ROUGH_ERROR_DIVISOR) {
            g_string_append_printf(rough, " The total of %.60s is rough: ±%s.", span->name,
                                   report_tight_duration(error_ns, false).text);
        }
        if (span->is_recursive)
            g_string_append_printf(recursive, "%s%.60s", recursive->len ? ", " : "", span->name);
    }
    if (is_estimated)
        page_item(page, STYLE_FAINT, "~", "An estimate, scaled up from a sample of the calls.%s",
                  rough->str);
    if (is_cut)
        page_item(page, STYLE_FAINT, "+", "Only the calls before the governor turned it off.");
    if (recursive->len) {
        page_item(page, STYLE_FAINT, "-",
                  "Recursive, so the total counts each level and self does not: %s.",
                  recursive->str);
    }
}

static void print_table(const Report *report, const Page *page, guint row_limit)
{
    g_autoptr(GPtrArray) spans = report_chosen_spans(report, has_ended);
    if (!spans->len)
        return;
    size_t count_width = strlen("count");
    for (guint i = 0; i < MIN(spans->len, row_limit); i++)
        count_width = MAX(count_width, strlen(count_of(spans->pdata[i]).text));
    size_t name_width = widest_name(spans, row_limit,
                                    PAGE_COLUMNS - 4 - count_width - FIGURE_COUNT * FIGURE_COLUMNS);

    page_heading(page, "Spans", "by total time; self leaves out the spans inside");
    g_autofree char *titles = g_strdup_printf(
        "  %-*s  %*s   total    self    mean  stddev     p50     p95     p99     max",
        (int)name_width, "span", (int)count_width, "count");
    page_line(page, STYLE_FAINT, titles);
    for (guint i = 0; i < MIN(spans->len, row_limit); i++)
        print_row(page, spans->pdata[i], name_width, (int)count_width);
    if (spans->len > row_limit) {
        fprintf(page->stream, "  and %s more: choose with --span GLOB, or raise --limit\n",
                units_count(spans->len - row_limit).text);
    }
    print_legend(page, spans, row_limit);
}

/* A list has a sentence for each span that it applies to. */
typedef struct {
    const char *title;
    const char *remark;
    bool (*applies)(const SpanSummary *span);
    GCompareFunc compare; /* NULL keeps the table's order */
    char *(*describe)(const Report *report, const SpanSummary *span);
} SpanList;

static bool has_deadline(const SpanSummary *span)
{
    return span->with_deadline > 0;
}

static int compare_late(const void *left, const void *right)
{
    const SpanSummary *a = *(const SpanSummary *const *)left;
    const SpanSummary *b = *(const SpanSummary *const *)right;
    return (a->late < b->late) - (a->late > b->late);
}

static char *describe_deadline(const Report *report, const SpanSummary *span)
{
    bool is_estimated = span_summary_is_estimated(span);
    g_autofree char *deadline = g_strconcat(units_duration(span->deadline_ns).text,
                                            span->has_several_deadlines ? " or more" : "", NULL);
    if (!span->late) {
        return g_strdup_printf("none of %s past %s",
                               report_scaled_count(span->with_deadline, is_estimated).text,
                               deadline);
    }
    g_autofree char *worst = report_describe_example(report, &span->latest);
    return g_strdup_printf(
        "%s of %s past %s; worst %s", report_scaled_count(span->late, is_estimated).text,
        report_scaled_count(span->with_deadline, is_estimated).text, deadline, worst);
}

static bool has_open(const SpanSummary *span)
{
    return span->open > 0;
}

static char *describe_open(const Report *report, const SpanSummary *span)
{
    g_autofree char *longest = report_describe_example(report, &span->longest_open);
    return g_strdup_printf("%s open%s at least %s", units_count(span->open).text,
                           span->open == 1 ? " for" : "; the longest for", longest);
}

static bool is_governed(const SpanSummary *span)
{
    return span->governed != NULL;
}

static char *describe_governed(const Report *report, const SpanSummary *span)
{
    const Probe *probe = span->governed;
    UnitsText when = units_duration(probe->governed_ns - report->profile->recording->start_ns);
    if (is_cut_off(span))
        return g_strdup_printf("turned off at %s; later calls are missing", when.text);
    return g_strdup_printf("sampled from %s on, in the end 1 call in %s; %s were timed", when.text,
                           units_count(probe->sample_period).text,
                           units_count(span->recorded).text);
}

static const SpanList lists[] = {
    {"Deadlines", NULL, has_deadline, compare_late, describe_deadline},
    {"Open spans", "no end was seen, so they are in no statistic", has_open, NULL, describe_open},
    {"Governor", "probes that cost more than their share of --budget", is_governed, NULL,
     describe_governed},
};

static void print_list(const Report *report, const Page *page, const SpanList *list,
                       guint row_limit)
{
    g_autoptr(GPtrArray) spans = report_chosen_spans(report, list->applies);
    if (!spans->len)
        return;
    if (list->compare)
        g_ptr_array_sort(spans, list->compare);
    page_heading(page, list->title, list->remark);
    size_t name_width = widest_name(spans, row_limit, LIST_NAME_COLUMNS);
    for (guint i = 0; i < MIN(spans->len, row_limit); i++) {
        const SpanSummary *span = spans->pdata[i];
        g_autofree char *sentence = list->describe(report, span);
        print_name(page, span->name, name_width);
        fputc(' ', page->stream);
        page_wrap(page, name_width + 3, sentence);
    }
    if (spans->len > row_limit)
        fprintf(page->stream, "  and %s more\n", units_count(spans->len - row_limit).text);
}

static void print_spans(const Report *report, const Page *page, guint row_limit)
{
    print_table(report, page, row_limit);
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        print_list(report, page, &lists[i], row_limit);
    report_print_span_details(report, page, row_limit);
}

const ReportSection section_spans = {print_spans, report_add_spans_json};
