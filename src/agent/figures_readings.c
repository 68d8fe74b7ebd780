/* A metric's Prometheus name, type and unit follow from its own, so a new one needs nothing here.
 */
#include <math.h>

#include "agent/figures.h"

typedef struct {
    MetricKind kind;
    FamilyType type;
    const char *unit;
    const char *suffix;
    double units_per_base;
    const char *help;
} Conversion;

static const Conversion conversions[] = {
    {METRIC_RATE, FAMILY_COUNTER, "/s", "_total", 1, "The running total"},
    {METRIC_RATE, FAMILY_COUNTER, "B/s", "_bytes_total", 1, "The running total"},
    {METRIC_RATE, FAMILY_COUNTER, "%", "_seconds_total", 100, "The time so far"},
    {METRIC_RATE, FAMILY_COUNTER, "", "_seconds_total", 1, "The integral over time"},
    {METRIC_RATIO, FAMILY_SUMMARY, "ms", "_seconds", 1000, "The sum and the count"},
    {METRIC_RATIO, FAMILY_GAUGE, "%", "_ratio", 100, "The mean over the last flush"},
    {METRIC_LEVEL, FAMILY_GAUGE, "", "", 1, "The last reading"},
    {METRIC_LEVEL, FAMILY_GAUGE, "%", "_ratio", 100, "The last reading"},
    {METRIC_LEVEL, FAMILY_GAUGE, "B", "_bytes", 1, "The last reading"},
    {METRIC_LEVEL, FAMILY_GAUGE, "Hz", "_hertz", 1, "The last reading"},
    {METRIC_LEVEL, FAMILY_GAUGE, "C", "_celsius", 1, "The last reading"},
    {METRIC_LEVEL, FAMILY_GAUGE, "W", "_watts", 1, "The last reading"},
    {METRIC_STATE, FAMILY_GAUGE, "", "_info", 1, "The last reading"},
};

/* What the instance and the label are called. Prometheus has its own "instance". */
static const char *const label_names[SUBJECT_KIND_COUNT][2] = {
    [SUBJECT_MACHINE] = {"device", "detail"},   [SUBJECT_CPU] = {"cpu", "state"},
    [SUBJECT_DISK] = {"device", "detail"},      [SUBJECT_INTERFACE] = {"device", "detail"},
    [SUBJECT_IRQ] = {"irq", "handler"},         [SUBJECT_SOFTIRQ] = {"softirq", "detail"},
    [SUBJECT_SENSOR] = {"sensor", "detail"},    [SUBJECT_GPU] = {"gpu", "reason"},
    [SUBJECT_PROCESS] = {"element", "factory"},
};

/* A series' readings in one digest, of one task. */
typedef struct {
    DigestReading last;
    double amount;
    double base;
} Sum;

/* A level of a service cannot be summed from one digest: a process that rests may have no reading
 * in it, and one that has ended may. */
static const Conversion *find_conversion(const MetricSeries *series)
{
    const Metric *metric = &series->metric;
    if (series_is_of_task(series) && (metric->kind == METRIC_LEVEL || metric->kind == METRIC_STATE))
        return NULL;
    for (const Conversion *next = conversions; next < conversions + G_N_ELEMENTS(conversions);
         next++) {
        if (next->kind == metric->kind && g_str_equal(next->unit, metric->unit))
            return next;
    }
    return NULL;
}

/* The machine's and each CPU's are families apart, so that a sum counts nothing twice. */
static char *family_name(const MetricSeries *series, const Conversion *conversion)
{
    const char *name = series->metric.name, *group = "", *suffix = conversion->suffix;
    if (g_str_has_prefix(name, "task.") || series->subject.kind == SUBJECT_CPU) {
        group = series_is_of_task(series) ? "service" : "core";
        name += strcspn(name, ".");
    }
    if (g_str_has_suffix(name, "_bytes") && g_str_has_prefix(suffix, "_bytes"))
        suffix += strlen("_bytes");
    return g_strcanon(g_strconcat("sonde_", group, name, suffix, NULL), G_CSET_a_2_z G_CSET_DIGITS,
                      '_');
}

static double in_base_units(double amount, const Metric *metric, const Conversion *conversion)
{
    return amount * pow(10, MAX(metric->exponent, 0)) /
           (pow(10, MAX(-metric->exponent, 0)) * conversion->units_per_base);
}

/* A gauge goes with the first digest that must have had a reading. Where the two intervals are
 * about equal, one now and then has none. */
static int64_t gauge_lifetime_ns(const DigestReading *last, const Digest *digest)
{
    int64_t flush_ns = digest->end_ns - digest->start_ns;
    return last->duration_ns > flush_ns - flush_ns / 4 ? last->duration_ns + flush_ns / 2 : 0;
}

static void add_sum(Exposition *exposition, const Sum *sum, const Digest *digest)
{
    const MetricSeries *series = sum->last.series;
    const Conversion *conversion = find_conversion(series);
    if (!conversion)
        return;
    g_autoptr(GString) labels = g_string_new(NULL);
    g_autoptr(GString) state = g_string_new(NULL);
    bool is_state = series->metric.kind == METRIC_STATE;
    const char *const *names = label_names[series->subject.kind];
    if (series_is_of_task(series))
        labels_set_service(labels, sum->last.task);
    labels_append(labels, names[0], series->subject.instance);
    labels_append(is_state ? state : labels, is_state ? "value" : names[1], series->subject.label);

    g_autofree char *name = family_name(series, conversion);
    g_autofree char *help = g_strdup_printf("%s of %s.", conversion->help, series->metric.name);
    bool is_gauge = conversion->type == FAMILY_GAUGE;
    bool is_level = is_gauge && series->metric.kind != METRIC_RATIO;
    double amount = is_level ? (double)sum->last.amount : sum->amount;
    Point point = {labels->str, state->str, in_base_units(amount, &series->metric, conversion),
                   is_level ? 1 : sum->base,
                   is_gauge ? gauge_lifetime_ns(&sum->last, digest) : COUNTER_LIFETIME_NS};
    exposition_add(exposition, &(Family){name, conversion->type, help}, &point);
}

static guint hash_sum(const void *key)
{
    const Sum *sum = key;
    return g_direct_hash(sum->last.series) * 31 + g_direct_hash(sum->last.task);
}

static gboolean sums_equal(const void *a, const void *b)
{
    const Sum *left = a, *right = b;
    return left->last.series == right->last.series && left->last.task == right->last.task;
}

static int compare_ends(const void *a, const void *b)
{
    const DigestReading *left = &((const Sum *)a)->last, *right = &((const Sum *)b)->last;
    int64_t gap_ns = left->time_ns + left->duration_ns - right->time_ns - right->duration_ns;
    return (gap_ns > 0) - (gap_ns < 0);
}

void figures_add_readings(Exposition *exposition, const Digest *digest)
{
    g_autoptr(GHashTable) sums = g_hash_table_new_full(hash_sum, sums_equal, g_free, NULL);
    for (guint i = 0; i < digest->readings->len; i++) {
        const DigestReading *reading = &g_array_index(digest->readings, DigestReading, i);
        if (reading->series->subject.kind == SUBJECT_THREAD ||
            (reading->series->metric.kind == METRIC_RATIO && reading->base <= 0))
            continue;
        Sum *sum = g_hash_table_lookup(sums, &(Sum){.last = *reading});
        if (!sum) {
            sum = g_new0(Sum, 1);
            sum->last = *reading;
            g_hash_table_add(sums, sum);
        }
        *sum = (Sum){*reading, sum->amount + (double)reading->amount,
                     sum->base + (double)reading->base};
    }
    /* The latest state must come last. */
    g_autoptr(GList) ordered = g_list_sort(g_hash_table_get_keys(sums), compare_ends);
    for (const GList *next = ordered; next; next = next->next)
        add_sum(exposition, next->data, digest);
}
