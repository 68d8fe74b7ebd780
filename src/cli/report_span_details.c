/* The heaviest spans one by one: a histogram, time against argument, and the probe's cost. */
#include "cli/report_spans.h"

#define TABLE_ROWS_PER_DETAIL 5
#define BAR_COLUMNS 40
#define INDENT "    "
/* A line that explains less of the variance would be a misleading rule of thumb. */
#define LEAST_EXPLAINED 0.5

static void print_bar(const Page *page, double share)
{
    static const char *const eighths[] = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
    long length = MAX(1, lround(share * BAR_COLUMNS * 8));
    fputs("  ", page->stream);
    for (long i = 0; i < length / 8; i++)
        fputs("█", page->stream);
    fprintf(page->stream, "%s\n", eighths[length % 8]);
}

static void print_titles(const Page *page, int range_width, const char *range, const char *last)
{
    g_autofree char *titles =
        g_strdup_printf(INDENT "%*s %14s %8s", range_width, range, "count", last);
    page_line(page, STYLE_FAINT, titles);
}

/* Takes 2 * width + 3 columns. */
static void print_range(const Page *page, UnitsText lowest, UnitsText highest, int width)
{
    bool is_one = g_str_equal(lowest.text, highest.text);
    fprintf(page->stream, INDENT "%*s %s %*s", width, is_one ? "" : lowest.text, is_one ? " " : "–",
            width, highest.text);
}

/* Joins rows that would read alike, since durations are shown with three digits. */
static void join_alike(GArray *rows)
{
    Bin *bins = (Bin *)rows->data;
    for (guint i = rows->len; i-- > 1;) {
        if (g_str_equal(report_tight_duration(bins[i - 1].lowest, false).text,
                        report_tight_duration(bins[i].highest, false).text)) {
            bins[i - 1].highest = bins[i].highest;
            bins[i - 1].weight += bins[i].weight;
            g_array_remove_index(rows, i);
        }
    }
}

static void print_histogram(const Page *page, const SpanSummary *span)
{
    g_autoptr(GArray) rows = distribution_histogram(&span->durations, REPORT_HISTOGRAM_ROWS);
    join_alike(rows);
    const Bin *bins = (const Bin *)rows->data;
    int64_t most = 0;
    for (guint i = 0; i < rows->len; i++)
        most = MAX(most, bins[i].weight);
    const int width = 7;
    print_titles(page, 2 * width + 3, "duration", "share");
    for (guint i = 0; i < rows->len; i++) {
        double percent = 100 * report_share(bins[i].weight, span->count);
        print_range(page, report_tight_duration(bins[i].lowest, false),
                    report_tight_duration(bins[i].highest, false), width);
        fprintf(page->stream, " %14s",
                report_scaled_count(bins[i].weight, span_summary_is_estimated(span)).text);
        if (percent < 0.05)
            fputs("    <0.1%", page->stream);
        else
            fprintf(page->stream, " %7.1f%%", percent);
        print_bar(page, report_share(bins[i].weight, most));
    }
}

/* A slope may be far under a nanosecond for each unit. */
static UnitsText fine_duration(double duration_ns)
{
    UnitsText text;
    if (fabs(duration_ns) >= 100 && fabs(duration_ns) < 0x1p62)
        return units_duration(llround(duration_ns));
    g_snprintf(text.text, sizeof text.text, "%.3g ns", duration_ns);
    return text;
}

static void print_line(const Page *page, const Regression *regression)
{
    Line line = regression_line(regression);
    if (line.explained < LEAST_EXPLAINED) {
        page_item(page, STYLE_FAINT, "Argument",
                  "a straight line explains only %.0f%% of the variance in time",
                  floor(100 * line.explained));
        return;
    }
    page_item(page, STYLE_FAINT, "Argument",
              "time ≈ %s × argument %c %s, which explains %.0f%% of the variance",
              fine_duration(line.slope).text, line.intercept < 0 ? '-' : '+',
              fine_duration(fabs(line.intercept)).text, floor(100 * line.explained));
}

static void print_arguments(const Page *page, const SpanSummary *span)
{
    g_autoptr(GArray) rows = distribution_histogram(&span->arguments, REPORT_HISTOGRAM_ROWS);
    const Bin *bins = (const Bin *)rows->data;
    if (!(span->by_argument.x.squares > 0) && bins->lowest == bins->highest) {
        page_item(page, STYLE_FAINT, "Argument", "always %s", units_count(bins->lowest).text);
        return;
    }
    if (span->by_argument.x.squares > 0)
        print_line(page, &span->by_argument);
    double slowest_ns = 1;
    size_t width = 7;
    for (guint i = 0; i < rows->len; i++) {
        slowest_ns = fmax(slowest_ns, bins[i].measure_sum / (double)bins[i].weight);
        width = MAX(width, strlen(units_count(bins[i].lowest).text));
        width = MAX(width, strlen(units_count(bins[i].highest).text));
    }
    /* The widest arguments leave room for only a short bar. */
    double bar_scale = fmin(1, (PAGE_COLUMNS - 33 - 2.0 * (double)width) / BAR_COLUMNS);
    print_titles(page, 2 * (int)width + 3, "argument", "mean");
    for (guint i = 0; i < rows->len; i++) {
        double mean_ns = bins[i].measure_sum / (double)bins[i].weight;
        print_range(page, units_count(bins[i].lowest), units_count(bins[i].highest), (int)width);
        fprintf(page->stream, " %14s %8s",
                report_scaled_count(bins[i].weight, span_summary_is_estimated(span)).text,
                report_tight_duration(llround(mean_ns), false).text);
        print_bar(page, bar_scale * mean_ns / slowest_ns);
    }
}

static void print_title(const Page *page, const SpanSummary *span)
{
    const Probe *probe = span->probe;
    g_autofree char *file = g_path_get_basename(probe->file ? probe->file : "");
    g_autofree char *short_file = page_shorten(file, 24);
    g_autoptr(GString) place = g_string_new(probe->file && *probe->file ? short_file : NULL);
    if (probe->line)
        g_string_append_printf(place, ":%u", probe->line);
    if (span->probe_count > 1)
        g_string_append_printf(place, " and %s more", units_count(span->probe_count - 1).text);
    g_autofree char *name = page_shorten(span->name, PAGE_COLUMNS - 7 - page_width(place->str));
    g_autofree char *title = g_strconcat("Span ", name, NULL);
    page_heading(page, title, place->len ? place->str : NULL);
}

static void print_details(const Report *report, const Page *page, const SpanSummary *span)
{
    print_title(page, span);
    g_autofree char *longest = report_describe_example(report, &span->longest);
    page_item(page, STYLE_FAINT, "Longest", "%s", longest);
    int64_t cost_ns = span->overhead_ns / (span->recorded + span->open);
    double cost_percent = 100 * report_share(cost_ns, MAX(1, span_summary_mean_ns(span)));
    g_autofree char *proportion = cost_percent < 0.1   ? g_strdup("under 0.1% of")
                                  : cost_percent < 100 ? g_strdup_printf("%.1f%% of", cost_percent)
                                                       : g_strdup("more than");
    if (span->overhead_ns) {
        page_item(page, STYLE_FAINT, "Overhead",
                  "about %s in all: %s for each timed call, %s the mean",
                  units_duration(span->overhead_ns).text, units_duration(cost_ns).text, proportion);
    }
    if (span_summary_is_estimated(span)) {
        page_item(page, STYLE_FAINT, "Sampled",
                  "%s calls were timed; the total's standard error is %s",
                  units_count(span->recorded).text,
                  units_duration(span_summary_total_error_ns(span)).text);
    }
    if (span->inner_lost) {
        page_item(page, STYLE_ALERT, "Losses",
                  "records were lost inside %s of these, so self may be too high",
                  units_count(span->inner_lost).text);
    }
    print_histogram(page, span);
    if (span->arguments.count)
        print_arguments(page, span);
}

/* One call has no distribution. */
static bool is_repeated(const SpanSummary *span)
{
    return span->recorded > 1;
}

void report_print_span_details(const Report *report, const Page *page, guint row_limit)
{
    g_autoptr(GPtrArray) spans = report_chosen_spans(report, is_repeated);
    guint count = MIN(spans->len, MAX(1, row_limit / TABLE_ROWS_PER_DETAIL));
    for (guint i = 0; i < count; i++)
        print_details(report, page, spans->pdata[i]);
    if (count < spans->len) {
        fputc('\n', page->stream);
        page_line(page, STYLE_FAINT, "  'sonde report --span NAME' shows this for any other span.");
    }
}
