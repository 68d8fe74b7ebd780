#include "analysis/distribution.h"

static int32_t bin_index(int64_t value)
{
    if (!value)
        return 0;
    uint64_t magnitude = value < 0 ? -(uint64_t)value : (uint64_t)value;
    int zeros = __builtin_clzll(magnitude);
    uint64_t fraction = (magnitude << zeros << 1) / (UINT64_MAX / DISTRIBUTION_PRECISION + 1);
    int32_t index = (64 - zeros) * DISTRIBUTION_PRECISION + (int32_t)fraction;
    return value < 0 ? -index : index;
}

static void merge(Bin *bin, const Bin *other)
{
    bin->lowest = MIN(bin->lowest, other->lowest);
    bin->highest = MAX(bin->highest, other->highest);
    bin->weight += other->weight;
    bin->measure_sum += other->measure_sum;
}

void distributions_add(Distributions *all, uint32_t series, int64_t value, int64_t weight,
                       double measure)
{
    Bin bin = {series, bin_index(value), value, value, weight, measure * (double)weight};
    uint32_t *position = pair_table_claim(&all->positions, series, (uint64_t)bin.index);
    if (*position) {
        merge(&g_array_index(all->bins, Bin, *position - 1), &bin);
        return;
    }
    if (!all->bins)
        all->bins = g_array_new(FALSE, FALSE, sizeof(Bin));
    *position = g_array_append_val(all->bins, bin)->len;
}

static int compare_bins(const void *left, const void *right)
{
    const Bin *a = left, *b = right;
    return a->series != b->series ? (a->series > b->series) - (a->series < b->series)
                                  : a->index - b->index;
}

Distribution *distributions_finish(Distributions *all, uint32_t series_count)
{
    Distribution *result = g_new0(Distribution, series_count);
    pair_table_clear(&all->positions);
    if (!all->bins)
        return result;
    g_array_sort(all->bins, compare_bins);
    for (guint i = 0; i < all->bins->len; i++) {
        const Bin *bin = &g_array_index(all->bins, Bin, i);
        Distribution *distribution = &result[bin->series];
        if (!distribution->count++)
            distribution->bins = bin;
        distribution->weight += bin->weight;
    }
    return result;
}

void distributions_clear(Distributions *all)
{
    pair_table_clear(&all->positions);
    g_clear_pointer(&all->bins, g_array_unref);
}

int64_t distribution_percentile(const Distribution *distribution, int percent)
{
    /* weight * percent / 100 rounded up, in parts that cannot overflow. */
    int64_t rank =
        distribution->weight / 100 * percent + (distribution->weight % 100 * percent + 99) / 100;
    for (size_t i = 0; i < distribution->count; i++) {
        rank -= distribution->bins[i].weight;
        if (rank <= 0)
            return distribution->bins[i].highest;
    }
    return 0;
}

/* Gives up as soon as there are more rows than the limit. */
static void merge_rows(const Distribution *distribution, int shift, size_t limit, GArray *rows)
{
    g_array_set_size(rows, 0);
    for (size_t i = 0; i < distribution->count && rows->len <= limit; i++) {
        const Bin *bin = &distribution->bins[i];
        if (i && bin[-1].index >> shift == bin->index >> shift)
            merge(&g_array_index(rows, Bin, rows->len - 1), bin);
        else
            g_array_append_vals(rows, bin, 1);
    }
}

GArray *distribution_histogram(const Distribution *distribution, size_t limit)
{
    GArray *rows = g_array_new(FALSE, FALSE, sizeof(Bin));
    for (int shift = 0; shift == 0 || rows->len > limit; shift++)
        merge_rows(distribution, shift, limit, rows);
    return rows;
}
