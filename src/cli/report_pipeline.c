/* A pipeline's tables. The verdicts are among the findings. */
#include "cli/report_pipeline.h"

#include "base/units.h"
#include "store/sorted_rows.h"

#define NAME_COLUMNS 26
#define TIMES_TITLES "      min      mean deviation       p95       p99       max"

/* A table of one kind of figures. */
typedef struct {
    const char *title;
    const char *remark;
    const char *columns; /* their titles, after the name's */
    /* Says which rows to keep if there are too many; one without a weight is not shown. */
    int64_t (*weigh)(const void *item);
    void (*print)(const Pipelines *pipelines, const Page *page, const void *item);
} Table;

static void print_times(const Page *page, const Times *times)
{
    const int64_t columns[] = {times->min_ns, times->mean_ns, times->deviation_ns,
                               times->p95_ns, times->p99_ns,  times->max_ns};
    for (size_t i = 0; i < G_N_ELEMENTS(columns); i++)
        fprintf(page->stream, "%*s", i ? 10 : 9,
                times->count ? units_duration(columns[i]).text : "-");
}

static void print_share(const Page *page, double share)
{
    if (share == UNKNOWN)
        fprintf(page->stream, "%6s", "-");
    else
        fprintf(page->stream, "%5.0f%%", 100 * share);
}

static void print_name(const Pipelines *pipelines, const Page *page, const ElementFigures *figures,
                       const char *mark)
{
    g_autofree char *name = g_strconcat(element_label(figures), mark, NULL);
    page_cell(page, figures == pipelines_bottleneck(pipelines) ? STYLE_ALERT : STYLE_PLAIN, name,
              NAME_COLUMNS);
}

static void print_link_name(const Page *page, const LinkFigures *figures)
{
    g_autofree char *name = g_strconcat(element_label(figures->from),
                                        g_str_equal(figures->link->from_pad, "src") ? NULL : ".",
                                        figures->link->from_pad, NULL);
    page_cell(page, STYLE_PLAIN, name, NAME_COLUMNS);
}

static int64_t weigh_element(const void *item)
{
    const ElementFigures *figures = item;
    return figures->element->kind == ELEMENT_QUEUE
               ? 0
               : 1 + whole(figures->calls_ns + figures->work_ns);
}

static void print_element(const Pipelines *pipelines, const Page *page, const void *item)
{
    const ElementFigures *figures = item;
    print_name(pipelines, page, figures,
               figures->manner == WORKS_ASYNCHRONOUSLY  ? " [async]"
               : figures->element->flags & ELEMENT_LIVE ? " [live]"
                                                        : NULL);
    print_times(page, &figures->own);
    print_share(page, element_cpu_share(figures));
    fprintf(page->stream, "%7s", units_count(figures->own.count).text);
}

/* Others hand a frame on as soon as they have worked on it. */
static int64_t weigh_holder(const void *item)
{
    const ElementFigures *figures = item;
    bool holds = figures->manner == WORKS_ASYNCHRONOUSLY ||
                 figures->transit.mean_ns > 2 * figures->own.mean_ns + 1000000;
    return figures->element->kind != ELEMENT_QUEUE && holds ? figures->transit.mean_ns : 0;
}

static void print_holder(const Pipelines *pipelines, const Page *page, const void *item)
{
    const ElementFigures *figures = item;
    print_name(pipelines, page, figures,
               figures->manner == WORKS_ASYNCHRONOUSLY ? " [async]" : NULL);
    print_times(page, &figures->transit);
}

static int64_t weigh_queue(const void *item)
{
    return 1 + ((const ElementFigures *)item)->transit.mean_ns;
}

static void print_level(const Pipelines *pipelines, const Page *page, const void *item)
{
    const ElementFigures *queue = item;
    const Levels *levels = &queue->levels;
    print_name(pipelines, page, queue, NULL);
    print_share(page, queue_full_share(queue));
    print_share(page, queue_empty_share(queue));
    fprintf(page->stream, "%12.1f%11s%9s", levels->buffer_ns / levels->all_ns,
            units_count(levels->most_buffers).text,
            recording_is_imported(pipelines->filter->recording)
                ? "-"
                : units_count(levels->dropped).text);
}

static int64_t weigh_level(const void *item)
{
    return ((const ElementFigures *)item)->levels.all_ns > 0 ? weigh_queue(item) : 0;
}

static int64_t weigh_link(const void *item)
{
    const LinkFigures *figures = item;
    return 1 + weigh_element(figures->from) + figures->from->transit.mean_ns;
}

static void print_rate(const Page *page, double rate, int width)
{
    if (rate > 0)
        fprintf(page->stream, "%*.*f", width, rate < 1000 ? 1 : 0, rate);
    else
        fprintf(page->stream, "%*s", width, "-");
}

static void print_interval(G_GNUC_UNUSED const Pipelines *pipelines, const Page *page,
                           const void *item)
{
    const LinkFigures *figures = item;
    print_link_name(page, figures);
    print_times(page, &figures->interval);
    print_rate(page, rate_fps(&figures->rate), 7);
}

static void print_latency(G_GNUC_UNUSED const Pipelines *pipelines, const Page *page,
                          const void *item)
{
    const LinkFigures *figures = item;
    print_link_name(page, figures);
    print_times(page, &figures->latency);
    fprintf(page->stream, "%13s",
            figures->rate.bytes_ns ? units_bit_rate(whole(rate_bits_per_s(&figures->rate))).text
                                   : "-");
}

static int64_t weigh_stream(const void *item)
{
    return 1 + ((const StreamFigures *)item)->heaviest_ns;
}

static void print_stream(G_GNUC_UNUSED const Pipelines *pipelines, const Page *page,
                         const void *item)
{
    const StreamFigures *figures = item;
    const Crossing *slowest = figures->slowest;
    page_cell(page, slowest && slowest->is_behind ? STYLE_ALERT : STYLE_PLAIN,
              figures->stream->name, NAME_COLUMNS);
    print_rate(page, slowest ? rate_fps(&slowest->rate) : 0, 9);
    print_rate(page, slowest ? slowest->nominal_fps : 0, 9);
    fprintf(page->stream, "%10s%10s",
            figures->latency.count ? units_duration(figures->latency.mean_ns).text : "-",
            figures->latency.count ? units_duration(figures->latency.p99_ns).text : "-");
    if (figures->heaviest) {
        g_autofree char *name = page_shorten(element_label(figures->heaviest), 22);
        fprintf(page->stream, "%10s  %s", units_duration(figures->heaviest_ns).text, name);
    }
}

static int64_t weigh_thread(const void *item)
{
    const ThreadFigures *figures = item;
    return 1 + whole(MAX(figures->busy_ns, figures->cpu_ns));
}

static void print_thread(G_GNUC_UNUSED const Pipelines *pipelines, const Page *page,
                         const void *item)
{
    const ThreadFigures *figures = item;
    g_autofree char *name = g_strdup_printf("%s (%d)", figures->thread->name, figures->thread->tid);
    page_cell(page, STYLE_PLAIN, name, NAME_COLUMNS);
    print_share(page, figures->busy_share);
    print_share(page, figures->cpu_share);
    g_autofree char *busiest =
        page_shorten(figures->busiest ? element_label(figures->busiest) : "-", 58);
    fprintf(page->stream, "  %s", busiest);
}

/* The rows keep their order, and the lightest are left out. */
static void print_table(const Pipelines *pipelines, const Page *page, const Table *table,
                        const GPtrArray *items, guint row_limit)
{
    g_autoptr(GArray) weights = g_array_new(FALSE, FALSE, sizeof(int64_t));
    for (guint i = 0; i < items->len; i++) {
        int64_t weight = table->weigh(items->pdata[i]);
        if (weight)
            g_array_append_val(weights, weight);
    }
    if (!weights->len)
        return;
    g_array_sort(weights, rows_compare_times);
    guint left_out = weights->len - MIN(weights->len, row_limit);
    int64_t least = g_array_index(weights, int64_t, left_out);
    guint ties = rows_first_after(weights, 0, least) - left_out;
    page_heading(page, table->title, table->remark);
    g_autofree char *titles = g_strdup_printf("  %*s%s", NAME_COLUMNS, "", table->columns);
    page_put(page, STYLE_FAINT, titles);
    fputc('\n', page->stream);
    for (guint i = 0; i < items->len; i++) {
        int64_t weight = table->weigh(items->pdata[i]);
        if (weight < least || (weight == least && !ties))
            continue;
        ties -= weight == least;
        fputs("  ", page->stream);
        table->print(pipelines, page, items->pdata[i]);
        fputc('\n', page->stream);
    }
    if (left_out)
        fprintf(page->stream, "  and %s lighter ones; --limit shows more\n",
                units_count(left_out).text);
}

static void print_cores(const GArray *cores, const Page *page)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (guint i = 0; i < cores->len; i++) {
        const CoreFigures *core = &g_array_index(cores, CoreFigures, i);
        g_string_append_printf(text, "%sCPU %d %.0f%%", i ? ", " : "", core->cpu,
                               100 * core->busy_share);
    }
    if (cores->len)
        page_item(page, STYLE_FAINT, "cores", "%s", text->str);
}

static void print_pipelines(const Report *report, const Page *page, guint row_limit)
{
    const Pipelines *all = report->pipelines;
    const struct {
        Table table;
        const GPtrArray *items;
    } tables[] = {
        {{"Streams", "latency is from source to sink; --stream NAME shows one",
          "      fps  nominal   latency       p99  its heaviest element", weigh_stream,
          print_stream},
         all->streams},
        {{"Elements", "own time for a buffer, without what is downstream",
          TIMES_TITLES "   CPU  count", weigh_element, print_element},
         all->elements},
        {{"Elements that hold frames", "from in to out", TIMES_TITLES, weigh_holder, print_holder},
         all->elements},
        {{"Queues", "how long a buffer waits", TIMES_TITLES, weigh_queue, print_holder},
         all->queues},
        {{"Queue levels", "in buffers", "  full empty  mean level  max level  dropped", weigh_level,
          print_level},
         all->queues},
        {{"Schedule", "from one buffer to the next, leaving each element", TIMES_TITLES "    fps",
          weigh_link, print_interval},
         all->links},
        {{"Latency", "from the source to leaving each element", TIMES_TITLES "     bit rate",
          weigh_link, print_latency},
         all->links},
        {{"Pipeline threads", "busy is time inside elements, on a CPU or not",
          "  busy   CPU  busiest element", weigh_thread, print_thread},
         all->threads},
    };
    if (!report_has_pipelines(report))
        return;
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        print_table(all, page, &tables[i].table, tables[i].items, row_limit);
    print_cores(all->cores, page);
}

const ReportSection section_pipelines = {print_pipelines, report_add_pipeline_json};
