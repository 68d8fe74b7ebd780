#include "agent/figures.h"

static const struct {
    Family family;
    double units_per_base;
} profiles[] = {
    [PROFILE_CPU] = {{"sonde_profile_cpu_seconds_total", FAMILY_COUNTER,
                      "CPU time, estimated from samples."},
                     NS_PER_S},
    [PROFILE_OFF_CPU] = {{"sonde_profile_off_cpu_seconds_total", FAMILY_COUNTER,
                          "Time that threads waited."},
                         NS_PER_S},
    [PROFILE_MEM_ALLOC] = {{"sonde_profile_mem_alloc_bytes_total", FAMILY_COUNTER,
                            "Heap memory allocated."},
                           1},
    [PROFILE_MEM_INUSE] = {{"sonde_profile_mem_inuse_bytes", FAMILY_GAUGE,
                            "Heap memory allocated while profiled, and not yet freed."},
                           1},
    [PROFILE_HBM_ALLOC] = {{"sonde_profile_hbm_alloc_bytes_total", FAMILY_COUNTER,
                            "GPU memory allocated."},
                           1},
    [PROFILE_HBM_INUSE] = {{"sonde_profile_hbm_inuse_bytes", FAMILY_GAUGE,
                            "GPU memory allocated while profiled, and not yet freed."},
                           1},
};
static const Family durations = {"sonde_span_duration_seconds", FAMILY_HISTOGRAM,
                                 "How long spans lasted."};
static const Family misses = {"sonde_span_deadline_misses_total", FAMILY_COUNTER,
                              "Spans that lasted longer than their deadline."};
static const Family losses = {"sonde_agent_lost_records_total", FAMILY_COUNTER,
                              "Records that were dropped before the agent could handle them."};

void labels_set_service(GString *labels, const DigestTask *task)
{
    g_string_truncate(labels, 0);
    labels_append(labels, "service", task->process);
    labels_append(labels, "container", task->container);
    labels_append(labels, "pod", task->pod);
}

static void add_samples(Exposition *exposition, const Digest *digest, GString *labels)
{
    const DigestTask *labelled = NULL;
    for (guint i = 0; i < digest->samples->len; i++) {
        const DigestSample *sample = digest->samples->pdata[i];
        if (sample->type >= G_N_ELEMENTS(profiles))
            continue;
        if (sample->task != labelled)
            labels_set_service(labels, sample->task);
        labelled = sample->task;
        const Family *family = &profiles[sample->type].family;
        Point point = {labels->str,
                       .value = (double)sample->value / profiles[sample->type].units_per_base,
                       .lifetime_ns = family->type == FAMILY_GAUGE ? 0 : COUNTER_LIFETIME_NS};
        exposition_add(exposition, family, &point);
    }
}

static void add_spans(Exposition *exposition, const DigestSpans *spans, GString *labels)
{
    labels_set_service(labels, spans->task);
    labels_append(labels, "span", spans->name);
    Point point = {labels->str, .value = (double)spans->total_ns / NS_PER_S,
                   .count = (double)spans->count, .lifetime_ns = COUNTER_LIFETIME_NS};
    exposition_add(exposition, &durations, &point);
    /* It starts at 0, since Prometheus sees no increase in a series' first value. */
    point.value = digest_spans_are_late(spans) ? (double)spans->count : 0;
    if (spans->deadline_ns)
        exposition_add(exposition, &misses, &point);
}

static void add_losses(Exposition *exposition, const char *source, int64_t count, GString *labels)
{
    labels_append(g_string_truncate(labels, 0), "source", source);
    exposition_add(exposition, &losses,
                   &(Point){labels->str, .value = (double)count, .lifetime_ns = INT64_MAX});
}

void figures_add_activity(Exposition *exposition, const Digest *digest)
{
    g_autoptr(GString) labels = g_string_new(NULL);
    add_samples(exposition, digest, labels);
    for (guint i = 0; i < digest->spans->len; i++)
        add_spans(exposition, digest->spans->pdata[i], labels);
    add_losses(exposition, "cpu", 0, labels);
    for (guint i = 0; i < digest->notes->len; i++) {
        const DigestNote *note = &g_array_index(digest->notes, DigestNote, i);
        if (note->kind == NOTE_LOSS)
            add_losses(exposition, note->key, note->number, labels);
    }
}
