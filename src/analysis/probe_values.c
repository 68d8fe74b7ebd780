#include "analysis/probe_values.h"

#include "store/pair_table.h"
#include "store/replay.h"

typedef struct {
    Sink sink;
    const Recording *recording;
    ProbeValues *result;
    GHashTable *names[PROBE_KIND_COUNT];   /* to a summary's position plus one */
    PairTable positions[PROBE_KIND_COUNT]; /* (that, a value) to its position plus one */
    bool has_overflowed;
} Gatherer;

static ValueSummary *find_summary(Gatherer *gatherer, ProbeKind kind, const char *name,
                                  guint *number)
{
    GArray *summaries = gatherer->result->by_kind[kind];
    *number = GPOINTER_TO_UINT(g_hash_table_lookup(gatherer->names[kind], name));
    if (!*number) {
        ValueSummary first = {.name = name,
                              .lowest = INT64_MAX,
                              .highest = INT64_MIN,
                              .values = g_array_new(FALSE, FALSE, sizeof(ValueCount))};
        *number = g_array_append_val(summaries, first)->len;
        g_hash_table_insert(gatherer->names[kind], (char *)name, GUINT_TO_POINTER(*number));
    }
    return &g_array_index(summaries, ValueSummary, *number - 1);
}

static void add_reading(Sink *sink, const CounterReading *reading)
{
    Gatherer *gatherer = (Gatherer *)sink;
    const Probe *probe = recording_probe(gatherer->recording, reading->probe_id);
    guint number;
    ValueSummary *summary = find_summary(gatherer, PROBE_COUNTER, probe->name, &number);
    summary->count++;
    summary->lowest = MIN(summary->lowest, reading->value);
    summary->highest = MAX(summary->highest, reading->value);
    moments_add(&summary->readings, (double)reading->value, 1);
    if (reading->time_ns >= summary->last_ns) {
        summary->last_ns = reading->time_ns;
        summary->last = reading->value;
    }
}

static void add_tally(Sink *sink, const Tally *tally)
{
    Gatherer *gatherer = (Gatherer *)sink;
    const Probe *probe = recording_probe(gatherer->recording, tally->probe_id);
    ProbeKind kind = probe->kind == PROBE_BRANCH ? PROBE_BRANCH : PROBE_CASE;
    guint number;
    ValueSummary *summary = find_summary(gatherer, kind, probe->name, &number);
    gatherer->has_overflowed |=
        __builtin_add_overflow(summary->count, tally->count, &summary->count);
    if (gatherer->has_overflowed)
        return;
    uint32_t *position = pair_table_claim(&gatherer->positions[kind], number, tally->value);
    if (!*position)
        *position = g_array_append_vals(summary->values, &(ValueCount){tally->value, 0}, 1)->len;
    g_array_index(summary->values, ValueCount, *position - 1).count += tally->count;
}

static int falling(int64_t left, int64_t right)
{
    return (left < right) - (left > right);
}

static int compare_values(const void *left, const void *right)
{
    const ValueCount *a = left, *b = right;
    return a->count != b->count ? falling(a->count, b->count) : falling(b->value, a->value);
}

static int compare_summaries(const void *left, const void *right)
{
    const ValueSummary *a = left, *b = right;
    return a->count != b->count ? falling(a->count, b->count) : strcmp(a->name, b->name);
}

static void clear_summary(void *summary)
{
    g_array_unref(((ValueSummary *)summary)->values);
}

ProbeValues *probe_values_new(const Filter *filter, GError **error)
{
    g_autoptr(ProbeValues) result = g_new(ProbeValues, 1);
    Gatherer gatherer = {.sink = {.counter = add_reading, .tally = add_tally},
                         .recording = filter->recording,
                         .result = result};
    for (ProbeKind kind = 0; kind < PROBE_KIND_COUNT; kind++) {
        result->by_kind[kind] = g_array_new(FALSE, FALSE, sizeof(ValueSummary));
        g_array_set_clear_func(result->by_kind[kind], clear_summary);
        gatherer.names[kind] = g_hash_table_new(g_str_hash, g_str_equal);
    }
    bool is_read = recording_replay(filter, &gatherer.sink, error) &&
                   (!gatherer.has_overflowed ||
                    recording_fail_damaged(filter->recording, "a tally is too large", error));
    for (ProbeKind kind = 0; kind < PROBE_KIND_COUNT; kind++) {
        GArray *summaries = result->by_kind[kind];
        g_array_sort(summaries, compare_summaries);
        for (guint i = 0; i < summaries->len; i++)
            g_array_sort(g_array_index(summaries, ValueSummary, i).values, compare_values);
        g_hash_table_unref(gatherer.names[kind]);
        pair_table_clear(&gatherer.positions[kind]);
    }
    return is_read ? g_steal_pointer(&result) : NULL;
}

void probe_values_free(ProbeValues *values)
{
    for (ProbeKind kind = 0; kind < PROBE_KIND_COUNT; kind++)
        g_array_unref(values->by_kind[kind]);
    g_free(values);
}

bool probe_values_are_empty(const ProbeValues *values)
{
    guint count = 0;
    for (ProbeKind kind = 0; kind < PROBE_KIND_COUNT; kind++)
        count += values->by_kind[kind]->len;
    return count == 0;
}

int64_t value_summary_taken(const ValueSummary *branch)
{
    int64_t taken = 0;
    for (guint i = 0; i < branch->values->len; i++) {
        const ValueCount *entry = &g_array_index(branch->values, ValueCount, i);
        taken += entry->value ? entry->count : 0;
    }
    return taken;
}
