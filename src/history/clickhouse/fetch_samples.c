/* Samples. The query over every stack of every row decides how long a flame graph takes, so it
 * groups by one number and reads as few columns as it can. All else comes from a query over rows.
 */
#include "history/clickhouse/fetch.h"
#include "store/pair_table.h"

#define IS_LEVEL "type IN (3, 5)"
G_STATIC_ASSERT(PROFILE_MEM_INUSE == 3 && PROFILE_HBM_INUSE == 5);

/* Rows that are summed together. */
typedef struct {
    Rows *rows;
    SampleRow sample; /* without a stack or amounts */
    int64_t period_ns;
} Group;

typedef struct {
    uint64_t group, stack;
    int64_t count, value;
} StackSum;

typedef struct {
    Fetch *fetch;
    const char *group; /* SQL for a row's group */
    PairTable numbers; /* by that: positions plus one */
    GArray *groups;    /* Group */
    GArray *sums;      /* StackSum */
    bool has_periods, has_amounts, has_levels;
} Summing;

#define GROUP_COLUMNS SQL_WHEN ", any(type), any(task), any(unit)"

static Group read_group_columns(Fetch *fetch, Cursor *row)
{
    Window window;
    Group group = {.rows = fetch_read_when(fetch, row, &window)};
    group.sample.window = fetch_add_window(group.rows, window);
    group.sample.type = row_int32(row);
    group.sample.task = row_int64(row);
    group.sample.unit = row_int32(row);
    return group;
}

static void add_sample(Cursor *row, Rows *rows, SampleRow sample)
{
    row->failed |= (sample.count | sample.value) < 0;
    g_array_append_val(rows->tables[TABLE_SAMPLES], sample);
}

static void read_outline(void *fetch, Cursor *row)
{
    Group group = read_group_columns(fetch, row);
    group.sample.value = row_int64(row);
    add_sample(row, group.rows, group.sample);
}

bool fetch_outline(Fetch *fetch, GError **error)
{
    return link_select(fetch->link, read_outline, fetch, error,
                       GROUP_COLUMNS ", sum(total) FROM $.samples WHERE %s "
                                     "GROUP BY %s, host, process, container, pod, type",
                       fetch->of_tasks, fetch->step);
}

static void read_level(void *fetch, Cursor *row)
{
    Group group = read_group_columns(fetch, row);
    group.sample.stack = row_int64(row);
    group.sample.count = row_int64(row);
    group.sample.value = row_int64(row);
    add_sample(row, group.rows, group.sample);
}

/* Each task's last report in each step. The Adder keeps the last of each process. Where a clock was
 * stepped back, two reports may have one time, and either is taken. */
static bool fetch_levels(Fetch *fetch, GError **error)
{
    return link_select(
        fetch->link, read_level, fetch, error,
        "min(at_ns), min(time_ns), max(time_ns + interval_ns), type, task, unit, stack, "
        "sum(stack_count), sum(amount) FROM $.samples "
        "ARRAY JOIN stacks AS stack, counts AS stack_count, amounts AS amount "
        "PREWHERE " IS_LEVEL " AND %s AND (%s, type, task, attempt) GLOBAL IN "
        "(SELECT %s AS step, type, task, argMax(attempt, time_ns + interval_ns) FROM $.samples "
        "WHERE " IS_LEVEL " AND %s GROUP BY step, type, task) "
        "GROUP BY %s, type, task, unit, stack",
        fetch->of_tasks, fetch->step, fetch->step, fetch->of_tasks, fetch->step);
}

static void read_group(void *data, Cursor *row)
{
    Summing *summing = data;
    Group group = read_group_columns(summing->fetch, row);
    group.period_ns = row_int64(row);
    row->failed |= group.period_ns < 0;
    uint64_t id = cursor_u64(row);
    *pair_table_claim(&summing->numbers, 0, id) = g_array_append_val(summing->groups, group)->len;
    if (profile_type_is_level(group.sample.type))
        summing->has_levels = true;
    else if (group.period_ns)
        summing->has_periods = true;
    else
        summing->has_amounts = true;
}

static bool fetch_groups(Summing *summing, GError **error)
{
    return link_select(summing->fetch->link, read_group, summing, error,
                       GROUP_COLUMNS ", any(period_ns), %s AS group_id FROM $.samples WHERE %s "
                                     "GROUP BY group_id",
                       summing->group, summing->fetch->of_tasks);
}

static void read_sum(void *data, Cursor *row)
{
    StackSum sum;
    cursor_copy(row, &sum, sizeof sum);
    sum.group ^= sum.stack;
    row->failed |= (sum.count | sum.value) < 0;
    g_array_append_val(((Summing *)data)->sums, sum);
}

static bool fetch_sums(Summing *summing, bool has_period, GError **error)
{
    return link_select(summing->fetch->link, read_sum, summing, error,
                       "bitXor(%s, stack) AS pair, any(stack), sum(stack_count), %s FROM $.samples "
                       "ARRAY JOIN stacks AS stack, counts AS stack_count%s "
                       "PREWHERE %s AND NOT " IS_LEVEL " AND %s GROUP BY pair",
                       summing->group, has_period ? "toInt64(0)" : "sum(amount)",
                       has_period ? "" : ", amounts AS amount",
                       has_period ? "period_ns != 0" : "period_ns = 0", summing->fetch->of_tasks);
}

/* A group is unknown if its batch arrived after the groups were fetched. */
static bool add_sums(Summing *summing, GError **error)
{
    bool is_fresh = false;
    FOR_EACH_ROW (StackSum, sum, summing->sums) {
        if (!is_fresh && !*pair_table_claim(&summing->numbers, 0, sum->group)) {
            if (!fetch_groups(summing, error))
                return false;
            is_fresh = true;
        }
        uint32_t number = *pair_table_claim(&summing->numbers, 0, sum->group);
        if (!number)
            continue; /* its day has just been dropped */
        const Group *group = &g_array_index(summing->groups, Group, number - 1);
        SampleRow sample = group->sample;
        sample.stack = (int64_t)sum->stack;
        sample.count = sum->count;
        sample.value = sum->value;
        if (group->period_ns && __builtin_mul_overflow(sum->count, group->period_ns, &sample.value))
            sample.value = INT64_MAX;
        g_array_append_val(group->rows->tables[TABLE_SAMPLES], sample);
    }
    return true;
}

bool fetch_samples(Fetch *fetch, GError **error)
{
    g_autofree char *group =
        fetch->query->sums_stacks_whole || !fetch->query->step_ns
            ? g_strdup(fetch->line)
            : g_strdup_printf("bitXor(%s, intHash64(%s))", fetch->line, fetch->step);
    g_autoptr(GArray) groups = g_array_new(FALSE, FALSE, sizeof(Group));
    g_autoptr(GArray) sums = g_array_new(FALSE, FALSE, sizeof(StackSum));
    Summing summing = {fetch, group, .groups = groups, .sums = sums};
    bool is_done = fetch_groups(&summing, error) &&
                   (!summing.has_periods || fetch_sums(&summing, true, error)) &&
                   (!summing.has_amounts || fetch_sums(&summing, false, error)) &&
                   add_sums(&summing, error) && (!summing.has_levels || fetch_levels(fetch, error));
    pair_table_clear(&summing.numbers);
    return is_done;
}
