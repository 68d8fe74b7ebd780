#include "model/series.h"

#include <math.h>

#include "base/clock.h"
#include "base/lock.h"

static GMutex lock;
static GHashTable *interned; /* a set of MetricSeries */

static guint hash_series(const void *key)
{
    const MetricSeries *series = key;
    guint hash = g_str_hash(series->metric.name) * 31 + g_str_hash(series->subject.instance);
    return (hash * 31 + g_str_hash(series->subject.label)) * 8191 + (guint)series->cpu;
}

static gboolean series_equal(const void *a, const void *b)
{
    const MetricSeries *left = a, *right = b;
    return left->cpu == right->cpu && left->subject.kind == right->subject.kind &&
           left->metric.kind == right->metric.kind &&
           left->metric.exponent == right->metric.exponent &&
           g_str_equal(left->metric.name, right->metric.name) &&
           g_str_equal(left->metric.unit, right->metric.unit) &&
           g_str_equal(left->subject.instance, right->subject.instance) &&
           g_str_equal(left->subject.label, right->subject.label);
}

const MetricSeries *series_intern(const MetricSeries *series)
{
    MetricSeries key = *series;
    const char **texts[] = {&key.metric.name, &key.metric.unit, &key.subject.instance,
                            &key.subject.label};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        *texts[i] = *texts[i] ? *texts[i] : "";
    LOCK_FOR_SCOPE(&lock);
    if (!interned)
        interned = g_hash_table_new(hash_series, series_equal);
    MetricSeries *known = g_hash_table_lookup(interned, &key);
    if (known || g_hash_table_size(interned) == SERIES_MAX_COUNT)
        return known;
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        if (strlen(*texts[i]) > SERIES_MAX_TEXT_BYTES)
            return NULL;
        *texts[i] = g_intern_string(*texts[i]);
    }
    known = g_new(MetricSeries, 1);
    *known = key;
    g_hash_table_add(interned, known);
    return known;
}

char *series_describe(const MetricSeries *series)
{
    const SeriesSubject *subject = &series->subject;
    GString *text = g_string_new(series->metric.name);
    if (*subject->instance)
        g_string_append_printf(text, " %s", subject->instance);
    if (*subject->label)
        g_string_append_printf(text, " %s", subject->label);
    if (series->cpu >= 0 && subject->kind != SUBJECT_CPU)
        g_string_append_printf(text, " on CPU %d", series->cpu);
    return g_string_free(text, FALSE);
}

const char *subject_kind_name(SubjectKind kind)
{
    static const char *const names[SUBJECT_KIND_COUNT] = {
        "machine", "cpu",    "disk", "interface", "irq",
        "softirq", "sensor", "gpu",  "process",   "thread",
    };
    return (unsigned)kind < SUBJECT_KIND_COUNT ? names[kind] : "unknown";
}

const char *metric_kind_name(MetricKind kind)
{
    static const char *const names[METRIC_KIND_COUNT] = {"level", "rate", "ratio", "state"};
    return (unsigned)kind < METRIC_KIND_COUNT ? names[kind] : "unknown";
}

double reading_value(const Reading *reading)
{
    const Metric *metric = &reading->series->metric;
    /* Negative powers of ten are inexact, so they divide. */
    double above = (double)reading->amount * pow(10, MAX(metric->exponent, 0));
    double below = pow(10, MAX(-metric->exponent, 0));
    if (metric->kind == METRIC_RATE)
        return above * NS_PER_S / (below * (double)reading->duration_ns);
    return above / (metric->kind == METRIC_RATIO ? below * (double)reading->base : below);
}

double reading_weight(const Reading *reading)
{
    bool is_ratio = reading->series->metric.kind == METRIC_RATIO;
    return (double)(is_ratio ? reading->base : reading->duration_ns);
}
