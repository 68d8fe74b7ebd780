#include "cli/jitter_output.h"

#include <math.h>

#include "base/clock.h"
#include "base/units.h"

#define BUSIEST_IRQS 5
#define CPUS_PER_HISTOGRAM 4
#define BAR_COLUMNS 10

static void print_faint_line(const Page *page, const char *text)
{
    page_line(page, STYLE_FAINT, text);
}

static void print_latencies(const Jitter *jitter, const Page *page)
{
    const Recording *recording = jitter->recording;
    const char *kernel = recording_property(recording, "kernel");
    g_autofree char *policy = jitter->priority ? g_strdup_printf("SCHED_FIFO %d", jitter->priority)
                                               : g_strdup("ordinary priority");
    g_autofree char *remark = g_strdup_printf(
        "  every %s for %s at %s, on kernel %.28s", units_round_duration(jitter->period_ns).text,
        units_duration(recording->end_ns - recording->start_ns).text, policy,
        kernel ? kernel : "?");
    page_put(page, STYLE_STRONG, "Wake-up latency");
    print_faint_line(page, remark);
    print_faint_line(page, "   CPU    wake-ups       min      mean    median       p99     p99.9"
                           "       max  overruns");
    for (guint i = 0; i < jitter->cpus->len; i++) {
        const CpuJitter *cpu = &g_array_index(jitter->cpus, CpuJitter, i);
        fprintf(page->stream, "%6d%12s", cpu->cpu, units_count(cpu->count).text);
        const int64_t figures[] = {cpu->min_ns, cpu->mean_ns, cpu->p50_ns,
                                   cpu->p99_ns, cpu->p999_ns, cpu->max_ns};
        for (size_t j = 0; j < G_N_ELEMENTS(figures); j++)
            fprintf(page->stream, "%10s", units_duration(figures[j]).text);
        fprintf(page->stream, "%10s\n", units_count(cpu->overruns).text);
    }
}

/* Bars are logarithmic, so that the rare slow wake-up shows. */
static void print_bucket(const CpuJitter *cpus, guint cpu_count, guint bucket, const Page *page)
{
    g_autoptr(GString) line = g_string_new(NULL);
    g_string_printf(line, "%10s", units_round_duration(jitter_bucket_start_ns(bucket)).text);
    for (guint i = 0; i < cpu_count; i++) {
        int64_t count = cpus[i].histogram[bucket];
        int length = (int)ceil(BAR_COLUMNS * log1p((double)count) / log1p((double)cpus[i].count));
        g_string_append_printf(line, "%11s ", units_count(count).text);
        for (int column = 0; column < BAR_COLUMNS; column++)
            g_string_append(line, column < length ? "█" : " ");
    }
    fprintf(page->stream, "%s\n", g_strchomp(line->str));
}

static void print_histograms(const CpuJitter *cpus, guint cpu_count, const Page *page)
{
    guint first = JITTER_BUCKETS, last = 0;
    g_autoptr(GString) titles = g_string_new("      from");
    for (guint i = 0; i < cpu_count; i++) {
        g_autofree char *title = g_strdup_printf("CPU %d", cpus[i].cpu);
        g_string_append_printf(titles, "%*s", i ? 12 + BAR_COLUMNS : 11, title);
        for (guint bucket = 0; bucket < JITTER_BUCKETS; bucket++) {
            first = cpus[i].histogram[bucket] ? MIN(first, bucket) : first;
            last = cpus[i].histogram[bucket] ? MAX(last, bucket) : last;
        }
    }
    print_faint_line(page, titles->str);
    for (guint bucket = first; bucket <= last; bucket++)
        print_bucket(cpus, cpu_count, bucket, page);
}

static void print_irqs(const Jitter *jitter, const Page *page)
{
    const Recording *recording = jitter->recording;
    double seconds = (double)MAX(recording->end_ns - recording->start_ns, NS_PER_MS) / NS_PER_S;
    page_heading(page, "Busiest IRQs", NULL);
    print_faint_line(page, "       count   a second  IRQ   CPUs          name");
    for (guint i = 0; i < MIN(jitter->irqs->len, BUSIEST_IRQS); i++) {
        const MachineCount *irq = &g_array_index(jitter->irqs, MachineCount, i);
        fprintf(page->stream, "%12s%11s  ", units_count(irq->count).text,
                units_count(llround((double)irq->count / seconds)).text);
        page_cell(page, STYLE_PLAIN, irq->id, 6);
        page_cell(page, STYLE_PLAIN, irq->cpus ? irq->cpus : "each", 13);
        g_autofree char *name = page_shorten(irq->name ? irq->name : "", PAGE_COLUMNS / 2);
        fprintf(page->stream, " %s\n", name);
    }
}

static void print_network(const Jitter *jitter, const Page *page)
{
    g_autoptr(GString) drops = g_string_new(NULL);
    for (guint i = 0; i < jitter->drops->len; i++) {
        const MachineCount *interface = &g_array_index(jitter->drops, MachineCount, i);
        if (interface->count) {
            g_string_append_printf(drops, "%s%s on %s", i ? ", " : "",
                                   units_count(interface->count).text, interface->id);
        }
    }
    page_heading(page, "Network", NULL);
    page_item(page, STYLE_FAINT, "Retransmits", "%s TCP segments",
              jitter->tcp_retransmits < 0 ? "cannot count"
                                          : units_count(jitter->tcp_retransmits).text);
    page_item(page, STYLE_FAINT, "Drops", "%s",
              drops->len           ? drops->str
              : jitter->drops->len ? "none on any interface"
                                   : "cannot count");
}

void jitter_print(const Jitter *jitter, const Page *page)
{
    print_latencies(jitter, page);
    page_heading(page, "Histogram", "bars are logarithmic");
    for (guint i = 0; i < jitter->cpus->len; i += CPUS_PER_HISTOGRAM) {
        print_histograms(&g_array_index(jitter->cpus, CpuJitter, i),
                         MIN(jitter->cpus->len - i, CPUS_PER_HISTOGRAM), page);
    }
    if (jitter->irqs->len)
        print_irqs(jitter, page);
    print_network(jitter, page);
    fputc('\n', page->stream);
}

static json_t *cpu_json(const CpuJitter *cpu)
{
    json_t *histogram = json_array();
    for (guint bucket = 0; bucket < JITTER_BUCKETS; bucket++) {
        if (!cpu->histogram[bucket])
            continue;
        json_t *end = bucket + 1 < JITTER_BUCKETS ? json_integer(jitter_bucket_start_ns(bucket + 1))
                                                  : json_null();
        json_array_append_new(histogram,
                              json_pack("{sI so sI}", "from_ns",
                                        (json_int_t)jitter_bucket_start_ns(bucket), "to_ns", end,
                                        "count", (json_int_t)cpu->histogram[bucket]));
    }
    return json_pack("{si sI sI sI sI sI sI sI sI so}", "cpu", cpu->cpu, "count",
                     (json_int_t)cpu->count, "overruns", (json_int_t)cpu->overruns, "min_ns",
                     (json_int_t)cpu->min_ns, "mean_ns", (json_int_t)cpu->mean_ns, "p50_ns",
                     (json_int_t)cpu->p50_ns, "p99_ns", (json_int_t)cpu->p99_ns, "p999_ns",
                     (json_int_t)cpu->p999_ns, "max_ns", (json_int_t)cpu->max_ns, "histogram",
                     histogram);
}

json_t *jitter_json(const Jitter *jitter)
{
    json_t *cpus = json_array(), *irqs = json_array(), *interfaces = json_array();
    for (guint i = 0; i < jitter->cpus->len; i++)
        json_array_append_new(cpus, cpu_json(&g_array_index(jitter->cpus, CpuJitter, i)));
    for (guint i = 0; i < jitter->irqs->len; i++) {
        const MachineCount *irq = &g_array_index(jitter->irqs, MachineCount, i);
        json_array_append_new(irqs, json_pack("{so so sI so}", "irq", json_text(irq->id), "name",
                                              json_text(irq->name), "count", (json_int_t)irq->count,
                                              "affinity", json_text(irq->cpus)));
    }
    for (guint i = 0; i < jitter->drops->len; i++) {
        const MachineCount *interface = &g_array_index(jitter->drops, MachineCount, i);
        json_array_append_new(interfaces, json_pack("{so sI}", "name", json_text(interface->id),
                                                    "drops", (json_int_t)interface->count));
    }
    return json_pack(
        "{sI sI sI si so so so so}", "duration_ns",
        (json_int_t)(jitter->recording->end_ns - jitter->recording->start_ns), "period_ns",
        (json_int_t)jitter->period_ns, "deadline_ns", (json_int_t)jitter->deadline_ns, "priority",
        jitter->priority, "cpus", cpus, "irqs", irqs, "tcp_retransmits",
        jitter->tcp_retransmits < 0 ? json_null() : json_integer(jitter->tcp_retransmits),
        "interfaces", interfaces);
}
