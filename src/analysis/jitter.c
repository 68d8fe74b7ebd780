#include "analysis/jitter.h"

#include <sched.h>

#include "base/clock.h"
#include "base/error.h"
#include "store/sorted_rows.h"

int64_t jitter_bucket_start_ns(guint bucket)
{
    if (bucket == 0)
        return 0;
    int64_t start_ns = (const int64_t[]){1, 2, 5}[(bucket - 1) % 3] * NS_PER_US;
    for (guint decade = 0; decade < (bucket - 1) / 3; decade++)
        start_ns *= 10;
    return start_ns;
}

static int64_t percentile(const GArray *sorted, int64_t per_mille)
{
    return g_array_index(sorted, int64_t, (sorted->len * per_mille + 999) / 1000 - 1);
}

static CpuJitter summarise(int32_t cpu, GArray *latencies, int64_t deadline_ns)
{
    rows_sort(latencies, rows_compare_times);
    g_assert(latencies->len > 0);
    CpuJitter result = {.cpu = cpu,
                        .count = latencies->len,
                        .min_ns = g_array_index(latencies, int64_t, 0),
                        .p50_ns = percentile(latencies, 500),
                        .p99_ns = percentile(latencies, 990),
                        .p999_ns = percentile(latencies, 999),
                        .max_ns = percentile(latencies, 1000)};
    __int128 sum_ns = 0;
    for (guint i = 0, bucket = 0; i < latencies->len; i++) {
        int64_t latency_ns = g_array_index(latencies, int64_t, i);
        while (bucket + 1 < JITTER_BUCKETS && latency_ns >= jitter_bucket_start_ns(bucket + 1))
            bucket++;
        result.histogram[bucket]++;
        result.overruns += latency_ns > deadline_ns;
        sum_ns += latency_ns;
    }
    result.mean_ns = (int64_t)(sum_ns / result.count);
    return result;
}

static bool read_latencies(const Recording *recording, GPtrArray *by_cpu, GError **error)
{
    g_autoptr(Scan) scan = scan_new(recording, TIMELINE_SPANS, INT64_MIN, INT64_MAX);
    const Batch *batch;
    while (scan_next(scan, &batch, error)) {
        if (!batch)
            return true;
        for (size_t row = 0; row < batch->row_count; row++) {
            uint64_t cpu = batch->columns[SPANS_ARGUMENT][row];
            const int64_t *latency_ns = &batch->columns[SPANS_DURATION][row];
            if (cpu >= CPU_SETSIZE || *latency_ns < 0)
                return recording_fail_damaged(recording, "a wake-up is invalid", error);
            while (by_cpu->len <= cpu)
                g_ptr_array_add(by_cpu, g_array_new(FALSE, FALSE, sizeof(int64_t)));
            g_array_append_vals(by_cpu->pdata[cpu], latency_ns, 1);
        }
    }
    return false;
}

static int64_t read_number(const char *text, int64_t fallback)
{
    return text ? CLAMP(g_ascii_strtoll(text, NULL, 10), 0, INT64_C(1) << 52) : fallback;
}

static void clear_count(void *data)
{
    g_free(((MachineCount *)data)->cpus);
    g_free(((MachineCount *)data)->name);
}

static int compare_busiest_first(const void *a, const void *b)
{
    const MachineCount *left = a, *right = b;
    if (left->count != right->count)
        return left->count < right->count ? 1 : -1;
    return strcmp(left->id, right->id);
}

static GArray *read_counts(const Recording *recording, const char *prefix)
{
    GArray *counts = g_array_new(FALSE, FALSE, sizeof(MachineCount));
    g_array_set_clear_func(counts, clear_count);
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, recording->properties);
    for (void *key, *value; g_hash_table_iter_next(&iterator, &key, &value);) {
        if (!g_str_has_prefix(key, prefix))
            continue;
        g_auto(GStrv) fields = g_strsplit(value, " ", 3);
        MachineCount count = {.id = (char *)key + strlen(prefix), .count = read_number(value, 0)};
        if (g_strv_length(fields) == 3) {
            count.cpus = g_str_equal(fields[1], JITTER_NO_AFFINITY) ? NULL : g_strdup(fields[1]);
            count.name = g_strdup(fields[2]);
        }
        g_array_append_val(counts, count);
    }
    g_array_sort(counts, compare_busiest_first);
    return counts;
}

Jitter *jitter_new(const Recording *recording, int64_t deadline_ns, GError **error)
{
    if (!recording_is_jitter(recording) || recording->probes->len != 1) {
        error_set(error, ERROR_INPUT,
                  "%s is not a wake-up test. Make one with 'sonde jitter -o FILE', or read this "
                  "one with 'sonde why'.",
                  recording->path);
        return NULL;
    }
    g_autoptr(GPtrArray) by_cpu = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    if (!read_latencies(recording, by_cpu, error))
        return NULL;
    if (by_cpu->len == 0) {
        error_set(error, ERROR_INPUT,
                  "the test ended before the first wake-up. Let it run longer.");
        return NULL;
    }
    Jitter *jitter = g_new(Jitter, 1);
    *jitter = (Jitter){
        .recording = recording,
        .period_ns = read_number(recording_property(recording, JITTER_PERIOD), 0),
        .deadline_ns =
            deadline_ns ? deadline_ns : g_array_index(recording->probes, Probe, 0).deadline_ns,
        .priority = (int)read_number(recording_property(recording, JITTER_PRIORITY), 0),
        .cpus = g_array_new(FALSE, FALSE, sizeof(CpuJitter)),
        .irqs = read_counts(recording, JITTER_IRQ_PREFIX),
        .drops = read_counts(recording, JITTER_DROPS_PREFIX),
        .tcp_retransmits = read_number(recording_property(recording, JITTER_RETRANSMITS), -1),
    };
    for (guint cpu = 0; cpu < by_cpu->len; cpu++) {
        GArray *latencies = by_cpu->pdata[cpu];
        if (latencies->len == 0)
            continue;
        CpuJitter result = summarise((int32_t)cpu, latencies, jitter->deadline_ns);
        g_array_append_val(jitter->cpus, result);
    }
    return jitter;
}

void jitter_free(Jitter *jitter)
{
    g_array_unref(jitter->cpus);
    g_array_unref(jitter->irqs);
    g_array_unref(jitter->drops);
    g_free(jitter);
}
