#include "capture/system/round.h"

#include <math.h>

#include "base/clock.h"

#define REDISCOVERY_NS (60 * NS_PER_S)

typedef struct {
    uint64_t total;
    int64_t read_ns;
} Total;

void round_init(Round *round, const char *root)
{
    *round = (Round){
        .files = system_files_new(root),
        .cpu = -1,
        .totals = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .found = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
                                       (GDestroyNotify)g_ptr_array_unref),
    };
}

void round_clear(Round *round)
{
    system_files_free(round->files);
    g_hash_table_unref(round->totals);
    g_hash_table_unref(round->found);
}

static gboolean is_stale(G_GNUC_UNUSED void *series, void *total, void *round)
{
    return ((Total *)total)->read_ns != ((Round *)round)->start_ns;
}

void round_begin(Round *round, int64_t now_ns, GArray *readings)
{
    bool is_first = !round->readings;
    round->readings = readings;
    round->first_ns = is_first ? now_ns : round->first_ns;
    round->start_ns = is_first ? now_ns : round->end_ns;
    round->end_ns = now_ns;
    round->rediscovers = is_first || (now_ns - round->first_ns) / REDISCOVERY_NS !=
                                         (round->start_ns - round->first_ns) / REDISCOVERY_NS;
    if (round->rediscovers) {
        system_files_forget(round->files);
        g_hash_table_remove_all(round->found);
        g_hash_table_foreach_remove(round->totals, is_stale, round);
    }
}

static const MetricSeries *find_series(const Round *round, const SeriesSubject *subject,
                                       MetricId metric)
{
    return series_intern(&(MetricSeries){known_metrics[metric], *subject, round->cpu});
}

static void add(Round *round, const MetricSeries *series, int64_t amount, int64_t base)
{
    Reading reading = {series, round->start_ns, round->end_ns - round->start_ns, amount,
                       base,   round->task};
    if (series && reading.duration_ns > 0)
        g_array_append_val(round->readings, reading);
}

void round_add(Round *round, const SeriesSubject *subject, MetricId metric, int64_t amount)
{
    add(round, find_series(round, subject, metric), amount, 0);
}

void round_add_ratio(Round *round, const SeriesSubject *subject, MetricId metric, int64_t amount,
                     int64_t base)
{
    if (base > 0 && amount >= 0)
        add(round, find_series(round, subject, metric), amount, base);
}

void round_add_state(Round *round, const SeriesSubject *subject, MetricId metric, const char *text)
{
    if (text)
        round_add(round, &(SeriesSubject){subject->kind, subject->instance, text}, metric, 1);
}

static bool advance(Round *round, const MetricSeries *series, uint64_t total, int64_t *growth)
{
    Total *last = g_hash_table_lookup(round->totals, series);
    bool is_known = series && last && last->read_ns == round->start_ns;
    if (!last) {
        last = g_new0(Total, 1);
        g_hash_table_insert(round->totals, (void *)series, last);
    }
    *growth = (int64_t)(total - last->total); /* which is right across a wrap at 64 bits */
    *last = (Total){total, round->end_ns};
    return is_known;
}

bool round_advance(Round *round, const SeriesSubject *subject, MetricId metric, uint64_t total,
                   int64_t *growth)
{
    return advance(round, find_series(round, subject, metric), total, growth);
}

void round_count(Round *round, const SeriesSubject *subject, MetricId metric, uint64_t total)
{
    const MetricSeries *series = find_series(round, subject, metric);
    int64_t growth;
    if (advance(round, series, total, &growth) && growth >= 0)
        add(round, series, growth, 0);
}

int64_t growth_in_32_bits(int64_t growth)
{
    /* No such counter goes a sixteenth of the way round between two readings. */
    int64_t wrapped = growth + (INT64_C(1) << 32);
    return growth >= 0 ? growth : wrapped >= 0 && wrapped < 1 << 28 ? wrapped : -1;
}

void round_add_file(Round *round, const SeriesSubject *subject, MetricId metric, double factor,
                    const char *folder, const char *name)
{
    int64_t number;
    if (system_files_number(round->files, &number, "%s/%s", folder, name))
        round_add(round, subject, metric, llround((double)number * factor));
}

const GPtrArray *round_find(Round *round, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *pattern = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    GPtrArray *paths = g_hash_table_lookup(round->found, pattern);
    if (!paths) {
        paths = system_files_find(round->files, "%s", pattern);
        g_hash_table_insert(round->found, g_steal_pointer(&pattern), paths);
    }
    return paths;
}
