#include "cli/top/machine.h"

#include <math.h>

#define CORE_COLUMNS 20
#define LABEL_COLUMNS 8
#define BAR_COLUMNS 12

typedef struct {
    MetricId metric;
    const char *before; /* the text that leads to the value; NULL ends a list */
    bool is_optional;   /* otherwise "n/a" stands for a missing reading */
} Figure;

static void put_figures(Screen *screen, const SystemSummary *summary, const SeriesSummary *peer,
                        const Figure *figures)
{
    for (const Figure *figure = figures; figure->before; figure++) {
        const SeriesSummary *own = peer ? system_summary_beside(summary, peer, figure->metric)
                                        : system_summary_machine(summary, figure->metric);
        UnitsText value =
            own ? series_format(own->series->metric.unit, own->mean) : (UnitsText){"n/a"};
        /* A figure that is cut short would read as another. */
        if ((!own && figure->is_optional) ||
            screen->column + (int)(strlen(figure->before) + strlen(value.text)) > screen->width)
            continue;
        screen_put(screen, INK_FAINT, "%s", figure->before);
        screen_put(screen, INK_PLAIN, "%s", value.text);
    }
}

static void put_gauge(Screen *screen, const char *label, double share)
{
    screen_cell(screen, INK_STRONG, label, LABEL_COLUMNS);
    screen_bar(screen, share, BAR_COLUMNS);
}

static double machine_mean(const SystemSummary *summary, MetricId metric)
{
    return series_summary_mean(system_summary_machine(summary, metric));
}

static void put_core_bar(Screen *screen, int32_t cpu, const SeriesSummary *busy)
{
    if (screen->column + CORE_COLUMNS > screen->width)
        screen_end_line(screen);
    screen_put(screen, INK_FAINT, "%3d", cpu);
    screen_bar(screen, series_summary_mean(busy) / 100, CORE_COLUMNS - 8);
    if (busy)
        screen_put(screen, INK_PLAIN, "%3.0f%% ", busy->mean);
    else
        screen_put(screen, INK_FAINT, " off ");
}

/* Where bars would not fit, each core is one digit: the tenths of its time that it was busy. */
static void put_core_digit(Screen *screen, int32_t cpu, const SeriesSummary *busy)
{
    if (cpu % 8 == 0 && screen->column + 9 > screen->width)
        screen_end_line(screen);
    if (screen->column == 0)
        screen_put(screen, INK_FAINT, "%-*d", LABEL_COLUMNS - 1, cpu);
    int tenths = busy ? MIN((int)busy->mean / 10, 9) : 0;
    Ink ink = tenths == 9 ? INK_ALERT : tenths ? INK_BAR : INK_FAINT;
    screen_put(screen, ink, "%s%c", cpu % 8 ? "" : " ", !busy ? '-' : tenths ? '0' + tenths : '.');
}

static void draw_cores(Screen *screen, const SystemSummary *summary)
{
    put_gauge(screen, "CPU", machine_mean(summary, CPU_BUSY) / 100);
    put_figures(screen, summary, NULL,
                (Figure[]){{CPU_BUSY, " ", false},
                           {CPU_SYSTEM, "  system ", false},
                           {CPU_IOWAIT, "  iowait ", false},
                           {SCHED_RUNNABLE, "  queue ", false},
                           {LOAD_1, "  load ", false},
                           {CPU_STEAL, "  steal ", true},
                           {0}});
    screen_end_line(screen);
    g_autoptr(GPtrArray) cores = system_summary_list(summary, CPU_BUSY, SUBJECT_CPU);
    if (!cores->len)
        return;
    int32_t count = ((SeriesSummary *)cores->pdata[cores->len - 1])->series->cpu + 1;
    bool has_bars = count <= screen->width / CORE_COLUMNS * MIN(screen->height / 6, 16);
    guint next = 0;
    for (int32_t cpu = 0; cpu < count && screen->row < screen->height / 3; cpu++) {
        const SeriesSummary *busy = cores->pdata[next];
        busy = busy->series->cpu == cpu ? busy : NULL;
        next += busy != NULL;
        (has_bars ? put_core_bar : put_core_digit)(screen, cpu, busy);
    }
    screen_end_line(screen);
}

static void draw_memory(Screen *screen, const SystemSummary *summary)
{
    put_gauge(screen, "Memory",
              machine_mean(summary, MEMORY_USED) / machine_mean(summary, MEMORY_TOTAL));
    put_figures(screen, summary, NULL,
                (Figure[]){{MEMORY_USED, " ", false},
                           {MEMORY_TOTAL, " of ", false},
                           {MEMORY_CONTROLLER_LOAD, "  controller ", true},
                           {SWAP_USED, "  swap ", false},
                           {MEMORY_CACHED, "  cached ", false},
                           {0}});
    screen_end_line(screen);
}

static int compare_busiest(const void *left, const void *right)
{
    const SeriesSummary *a = *(SeriesSummary *const *)left, *b = *(SeriesSummary *const *)right;
    return (a->mean < b->mean) - (a->mean > b->mean);
}

static GPtrArray *list_busiest(const SystemSummary *summary, MetricId metric, SubjectKind kind)
{
    GPtrArray *list = system_summary_list(summary, metric, kind);
    g_ptr_array_sort(list, compare_busiest);
    return list;
}

static void draw_disks(Screen *screen, const SystemSummary *summary, guint limit)
{
    g_autoptr(GPtrArray) disks = list_busiest(summary, DISK_UTILISATION, SUBJECT_DISK);
    for (guint i = 0; i < MIN(disks->len, limit); i++) {
        const SeriesSummary *disk = disks->pdata[i];
        put_gauge(screen, disk->series->subject.instance, disk->mean / 100);
        put_figures(screen, summary, disk,
                    (Figure[]){{DISK_UTILISATION, " ", false},
                               {DISK_READ_BYTES, "  read ", false},
                               {DISK_WRITE_BYTES, "  write ", false},
                               {DISK_QUEUE, "  queue ", false},
                               {0}});
        screen_end_line(screen);
    }
}

/* The busiest interface, the hottest sensor and the power mode share a line. */
static void draw_surroundings(Screen *screen, const SystemSummary *summary)
{
    g_autoptr(GPtrArray) links = list_busiest(summary, NET_RECEIVE_BYTES, SUBJECT_INTERFACE);
    const SeriesSummary *link = NULL;
    for (guint i = 0;
         i < links->len && (!link || g_str_equal(link->series->subject.instance, "lo")); i++)
        link = links->pdata[i];
    if (link) {
        screen_put(screen, INK_STRONG, "%-*s ", LABEL_COLUMNS - 1, link->series->subject.instance);
        put_figures(screen, summary, link,
                    (Figure[]){{NET_RECEIVE_BYTES, "in ", false},
                               {NET_TRANSMIT_BYTES, "  out ", false},
                               {0}});
        screen_put(screen, INK_PLAIN, "   ");
    }
    g_autoptr(GPtrArray) sensors = list_busiest(summary, SENSOR_TEMPERATURE, SUBJECT_SENSOR);
    if (sensors->len) {
        const SeriesSummary *hottest = sensors->pdata[0];
        screen_put(screen, INK_STRONG, "%s ", hottest->series->subject.instance);
        screen_put(screen, INK_PLAIN, "%.0f C   ", hottest->mean);
    }
    const SeriesSummary *mode = system_summary_machine(summary, POWER_MODE);
    if (mode)
        screen_put(screen, INK_PLAIN, "%s", mode->series->subject.label);
    if (screen->column)
        screen_end_line(screen);
}

static void draw_gpu(Screen *screen, const SystemSummary *summary, const SeriesSummary *gpu)
{
    const char *instance = gpu->series->subject.instance;
    g_autofree char *label = g_strconcat(g_ascii_isdigit(*instance) ? "GPU " : "", instance, NULL);
    put_gauge(screen, label,
              series_summary_mean(system_summary_beside(summary, gpu, GPU_LOAD)) / 100);
    put_figures(screen, summary, gpu,
                (Figure[]){{GPU_LOAD, " ", false},
                           {GPU_AWAKE, "  awake ", true},
                           {GPU_MEMORY_USED, "  memory ", false},
                           {GPU_MEMORY_TOTAL, " of ", true},
                           {GPU_TEMPERATURE, "  ", true},
                           {GPU_POWER, "  ", true},
                           {GPU_FREQUENCY, "  ", true},
                           {0}});
    screen_put(screen, INK_FAINT, "  %s", gpu->series->subject.label);
    screen_end_line(screen);
}

void top_draw_machine(Screen *screen, const SystemSummary *summary)
{
    draw_cores(screen, summary);
    draw_memory(screen, summary);
    g_autoptr(GPtrArray) gpus = system_summary_list(summary, GPU_NAME, SUBJECT_GPU);
    int room = screen->height / 2 + 2 - screen->row;
    draw_disks(screen, summary,
               CLAMP(room - (int)gpus->len - 1, 1, MIN(screen->height / 12 + 1, 8)));
    draw_surroundings(screen, summary);
    for (guint i = 0; i < gpus->len && (i == 0 || screen->row < screen->height * 2 / 3); i++)
        draw_gpu(screen, summary, gpus->pdata[i]);
}
