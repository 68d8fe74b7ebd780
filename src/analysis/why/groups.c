#include "analysis/why/groups.h"

#include "store/sorted_rows.h"

#define LEAST_INTERVALS 4
/* Misses closer than this many turns are one spike. */
#define SPIKE_TURNS 2.5
#define MAX_SKIPPED_BEATS 3

static int64_t find_period(const GArray *times, int64_t spacing_ns)
{
    g_autoptr(GArray) intervals = g_array_new(FALSE, FALSE, sizeof(int64_t));
    const int64_t *at = (const int64_t *)times->data;
    for (guint i = 1, spike = 0; i < times->len; i++) {
        if ((double)(at[i] - at[i - 1]) <= SPIKE_TURNS * (double)spacing_ns)
            continue;
        g_array_append_vals(intervals, &(int64_t){at[i] - at[spike]}, 1);
        spike = i;
    }
    if (intervals->len < LEAST_INTERVALS)
        return 0;

    /* A spike shows only when a turn meets it, so it may be off by a turn, or miss a beat. */
    int64_t median_ns = rows_median(intervals);
    int64_t tolerance_ns = CLAMP(spacing_ns * 11 / 10, median_ns / 25, median_ns / 8);
    int64_t steady = 0, single = 0, beats = 0, sum_ns = 0;
    for (guint i = 0; i < intervals->len; i++) {
        int64_t interval_ns = g_array_index(intervals, int64_t, i);
        int64_t count = (interval_ns + median_ns / 2) / median_ns;
        if (count < 1 || count > 1 + MAX_SKIPPED_BEATS ||
            ABS(interval_ns - count * median_ns) > tolerance_ns)
            continue;
        steady++;
        single += count == 1;
        beats += count;
        sum_ns += interval_ns;
    }
    bool is_periodic = steady * 5 >= intervals->len * 4 && single * 5 >= intervals->len * 3;
    return is_periodic && beats ? sum_ns / beats : 0;
}

int64_t groups_period_of_cause(const GArray *misses, Cause cause, int64_t spacing_ns)
{
    g_autoptr(GArray) times = g_array_new(FALSE, FALSE, sizeof(int64_t));
    for (guint i = 0; i < misses->len; i++) {
        const Miss *miss = &g_array_index(misses, Miss, i);
        if (miss->parts->cause == cause)
            g_array_append_val(times, miss->start_ns);
    }
    return find_period(times, spacing_ns);
}

static int compare_keys(const Miss *left, const Miss *right)
{
    if (left->kind != right->kind)
        return (int)left->kind - (int)right->kind;
    if (left->parts->cause != right->parts->cause)
        return (int)left->parts->cause - (int)right->parts->cause;
    return strcmp(left->parts->family, right->parts->family);
}

static int compare_members(const void *a, const void *b)
{
    const Miss *left = *(const Miss *const *)a, *right = *(const Miss *const *)b;
    int order = compare_keys(left, right);
    order = order ? order : g_strcmp0(left->parts->plot, right->parts->plot);
    return order ? order : rows_compare_times(&left->late_by_ns, &right->late_by_ns);
}

static int compare_sizes(const void *a, const void *b)
{
    const MissGroup *left = a, *right = b;
    if (left->count != right->count)
        return left->count < right->count ? 1 : -1;
    return rows_compare_times(&right->worst_late_by_ns, &left->worst_late_by_ns);
}

static void rank_story(MissGroup *group, Story story)
{
    for (Story *place = group->stories; place < group->stories + MAX_STORIES; place++) {
        if (story.count > place->count) {
            Story lesser = *place;
            *place = story;
            story = lesser;
        }
    }
}

static MissGroup summarise(const Miss *const *members, guint count, int64_t spacing_ns)
{
    MissGroup group = {.count = count};
    g_autoptr(GArray) times = g_array_sized_new(FALSE, FALSE, sizeof(int64_t), count);
    for (guint i = 0, first = 0; i < count; i++) {
        g_array_append_val(times, members[i]->start_ns);
        group.worst_late_by_ns = MAX(group.worst_late_by_ns, members[i]->late_by_ns);
        group.is_varied |= members[i]->parts->culprit != members[0]->parts->culprit;
        if (i + 1 == count || members[i + 1]->parts->plot != members[i]->parts->plot) {
            rank_story(&group, (Story){members[(first + i + 1) / 2], i + 1 - first});
            first = i + 1;
        }
    }
    rows_sort(times, rows_compare_times);
    group.typical = group.stories->typical;
    group.recurs_every_ns = find_period(times, spacing_ns);
    return group;
}

GArray *groups_of_misses(const GArray *misses, int64_t spacing_ns)
{
    g_autoptr(GPtrArray) sorted = g_ptr_array_sized_new(misses->len);
    for (guint i = 0; i < misses->len; i++)
        g_ptr_array_add(sorted, &g_array_index(misses, Miss, i));
    g_ptr_array_sort(sorted, compare_members);

    GArray *groups = g_array_new(FALSE, FALSE, sizeof(MissGroup));
    const Miss *const *members = (const Miss *const *)sorted->pdata;
    for (guint first = 0, end = 0; first < sorted->len; first = end) {
        while (end < sorted->len && compare_keys(members[first], members[end]) == 0)
            end++;
        MissGroup group = summarise(members + first, end - first, spacing_ns);
        g_array_append_val(groups, group);
    }
    g_array_sort(groups, compare_sizes);
    return groups;
}
