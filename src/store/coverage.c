#include "store/coverage.h"

#include "store/sorted_rows.h"

#define MAX_TIME_NS (INT64_C(1) << 61)

bool coverage_load(Recording *recording, GError **error)
{
    g_autoptr(Scan) scan = scan_new(recording, TIMELINE_COVERAGE, INT64_MIN, INT64_MAX);
    const Batch *batch;
    while (scan_next(scan, &batch, error)) {
        if (!batch) {
            rows_sort(recording->coverage, rows_compare_times);
            return true;
        }
        for (size_t row = 0; row < batch->row_count; row++) {
            uint64_t start_ns = batch->columns[COVERAGE_TIME][row];
            uint64_t duration_ns = batch->columns[COVERAGE_DURATION][row];
            Coverage coverage = {(int64_t)start_ns, (int64_t)(start_ns + duration_ns),
                                 recording_text(recording, batch->columns[COVERAGE_HOST][row])};
            if (start_ns > MAX_TIME_NS || duration_ns > MAX_TIME_NS || !coverage.host)
                return recording_fail_damaged(recording, "a row of its coverage is invalid", error);
            g_array_append_val(recording->coverage, coverage);
        }
    }
    return false;
}

int64_t recording_covered_ns(const Recording *recording, int64_t from_ns, int64_t to_ns)
{
    from_ns = MAX(from_ns, recording->start_ns);
    to_ns = MIN(to_ns, recording->end_ns);
    if (!recording->coverage->len)
        return to_ns - from_ns;
    g_autoptr(GHashTable) sums = g_hash_table_new_full(NULL, NULL, NULL, g_free); /* by host */
    int64_t any_ns = 0, longest_ns = 0, reach_ns = from_ns;
    for (guint i = 0; i < recording->coverage->len; i++) {
        const Coverage *coverage = &g_array_index(recording->coverage, Coverage, i);
        int64_t start_ns = MAX(coverage->start_ns, from_ns), end_ns = MIN(coverage->end_ns, to_ns);
        if (end_ns <= start_ns)
            continue;
        any_ns += MAX(end_ns - MAX(start_ns, reach_ns), 0);
        reach_ns = MAX(reach_ns, end_ns);
        int64_t *sum_ns = g_hash_table_lookup(sums, coverage->host);
        if (!sum_ns)
            g_hash_table_insert(sums, (char *)coverage->host, sum_ns = g_new0(int64_t, 1));
        *sum_ns = MIN(*sum_ns + end_ns - start_ns, MAX_TIME_NS);
        longest_ns = MAX(longest_ns, *sum_ns);
    }
    return MAX(any_ns, longest_ns);
}

double recording_hosts_presence(const Recording *recording)
{
    g_autoptr(GHashTable) hosts = g_hash_table_new(NULL, NULL);
    double sum_ns = 0;
    for (guint i = 0; i < recording->coverage->len; i++) {
        const Coverage *coverage = &g_array_index(recording->coverage, Coverage, i);
        g_hash_table_add(hosts, (char *)coverage->host);
        sum_ns += (double)(coverage->end_ns - coverage->start_ns);
    }
    int64_t any_ns = recording_covered_ns(recording, INT64_MIN, INT64_MAX);
    guint count = g_hash_table_size(hosts);
    return count > 1 && any_ns > 0 ? sum_ns / count / (double)any_ns : 1;
}
