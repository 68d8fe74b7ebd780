/* Readers weigh CPU samples by their count. So where the rate varied, the counts are made those of
 * the highest rate, from the time that the samples stand for. */
#include "history/unfold/unfolding.h"

#include <math.h>

#include "base/clock.h"
#include "store/sorted_rows.h"

#define SAME_RATE 1.005

typedef struct {
    double least_ns;
    double most_ns;
} Periods;

static void include(Periods *periods, double period_ns)
{
    periods->least_ns = fmin(periods->least_ns, period_ns);
    periods->most_ns = fmax(periods->most_ns, period_ns);
}

/* The period that counts are scaled to; 0 to leave them as they are. */
static double choose_period_ns(Unfolding *unfolding)
{
    const Digest *digest = unfolding->digest;
    Periods seen = {INFINITY, 0}, stated = {INFINITY, 0};
    for (guint i = 0; i < digest->samples->len; i++) {
        const DigestSample *sample = digest->samples->pdata[i];
        if (sample->type == PROFILE_CPU && sample->count > 0 && sample->value >= sample->count)
            include(&seen, (double)sample->value / (double)sample->count);
    }
    FOR_EACH_ROW (DigestNote, note, digest->notes) {
        if (note->kind == NOTE_COVERED && note->number > 0 && note->number <= NS_PER_S &&
            g_hash_table_contains(unfolding->hosts, note->host))
            include(&stated, (double)NS_PER_S / (double)note->number);
    }
    /* A row that is summed over several rates has their mean period. */
    bool varies =
        seen.most_ns > seen.least_ns * SAME_RATE ||
        (seen.most_ns > stated.least_ns * SAME_RATE && seen.least_ns * SAME_RATE < stated.most_ns);
    double period_ns =
        varies ? fmin(seen.least_ns, stated.least_ns) : seen.most_ns ?: stated.least_ns;
    if (isfinite(period_ns))
        sink_set_number(unfolding->sink, "frequency_hz", llround(NS_PER_S / period_ns));
    if (varies) {
        sink_set_number(unfolding->sink, LOWEST_FREQUENCY_PROPERTY,
                        llround(NS_PER_S / fmax(seen.most_ns, stated.most_ns)));
    }
    return varies ? period_ns : 0;
}

typedef struct {
    int64_t values[SAMPLES_VALUE + 1];
} Row;

static int compare_owners(const void *left, const void *right)
{
    const int64_t *a = left, *b = right;
    int column = a[SAMPLES_STACK] != b[SAMPLES_STACK] ? SAMPLES_STACK : SAMPLES_THREAD;
    return (a[column] > b[column]) - (a[column] < b[column]);
}

/* What rounding takes from one row goes to the next, so each stack, and the whole, is off by less
 * than one sample. */
static void scale_counts(GArray *rows, double period_ns)
{
    g_array_sort(rows, compare_owners);
    double owed = 0;
    FOR_EACH_ROW (Row, row, rows) {
        if (row->values[SAMPLES_TYPE] != PROFILE_CPU || !row->values[SAMPLES_VALUE])
            continue;
        owed += fmin((double)row->values[SAMPLES_VALUE] / period_ns, 0x1p62);
        row->values[SAMPLES_COUNT] = MAX(llround(owed), 0);
        owed -= (double)row->values[SAMPLES_COUNT];
    }
}

void unfold_samples(Unfolding *unfolding)
{
    const GPtrArray *samples = unfolding->digest->samples;
    g_autoptr(GArray) rows = g_array_sized_new(FALSE, FALSE, sizeof(Row), samples->len);
    for (guint i = 0; i < samples->len; i++) {
        const DigestSample *sample = samples->pdata[i];
        if (profile_type_is_memory(sample->type) || sample->type >= PROFILE_TYPE_COUNT)
            continue;
        int64_t time_ns = unfolded_time_ns(unfolding, sample->time_ns);
        Row row = {{
            [SAMPLES_TIME] = time_ns,
            [SAMPLES_INTERVAL] =
                unfolded_time_ns(unfolding, sample->time_ns + sample->interval_ns) - time_ns,
            [SAMPLES_TYPE] = sample->type,
            [SAMPLES_THREAD] = unfolded_thread_id(unfolding, sample->task, time_ns),
            [SAMPLES_CPU] = sample->unit,
            [SAMPLES_STACK] = unfolded_stack_id(unfolding->stacks, sample->stack),
            [SAMPLES_COUNT] = sample->count,
            [SAMPLES_VALUE] = sample->value,
        }};
        g_array_append_val(rows, row);
    }
    double period_ns = choose_period_ns(unfolding);
    if (period_ns)
        scale_counts(rows, period_ns);
    if (period_ns || !unfolding->query->sums_stacks_whole)
        g_array_sort(rows, rows_compare_times);
    FOR_EACH_ROW (Row, row, rows)
        store_writer_append_row(unfolding->writer, TIMELINE_SAMPLES, row->values);
}
