#include "store/holdings.h"

/* These limits keep sums from overflowing. */
#define MAX_AMOUNT (INT64_C(1) << 60)
#define MAX_DEVICES 65536

typedef struct {
    int64_t time_ns;
    guint position;
    MemoryAction action;
    MemoryAmount amount;
} Row;

typedef bool (*RowVisitor)(Holdings *holdings, const Row *row, void *data);

/* A recording that starts in the middle does not say what an owner held then. That follows from
 * the first MEMORY_HELD, or else from the most that it went on to release. */
typedef struct {
    MemoryAmount level; /* counted from the recording's start */
    MemoryAmount before;
    bool is_stated;
} Origin;

typedef struct {
    GArray *origins;
    MemoryAmount total;
} Sums;

/* A long recording may hold one stack under several ids, and a block be freed under another. */
static uint32_t *merge_equal_stacks(const Recording *recording)
{
    uint32_t *ids = g_new0(uint32_t, recording->stacks->len + 1);
    g_auto(PairTable) firsts = {0};
    for (guint id = 1; id <= recording->stacks->len; id++) {
        const RecordedStack *stack = recording_stack(recording, id);
        uint32_t *first = pair_table_claim(&firsts, ids[stack->caller_id],
                                           stack->caller_id ? stack->frame_id : stack->end);
        ids[id] = *first = *first ?: id;
    }
    return ids;
}

static guint find_holding(Holdings *holdings, const Holding *owner)
{
    uint64_t key =
        (uint64_t)owner->stack_id << 32 | (uint64_t)(owner->device + 1) << 8 | owner->kind;
    uint32_t *position = pair_table_claim(&holdings->positions, owner->thread->id, key);
    if (!*position)
        *position = g_array_append_vals(holdings->holdings, owner, 1)->len;
    return *position - 1;
}

static bool visit_batch(Holdings *holdings, const Batch *batch, RowVisitor visit, void *data)
{
    const Filter *filter = holdings->filter;
    int64_t *const *columns = batch->columns;
    for (size_t i = 0; i < batch->row_count; i++) {
        uint64_t action = columns[MEMORY_ACTION][i], kind = columns[MEMORY_KIND][i];
        int64_t device = columns[MEMORY_DEVICE_NUMBER][i], stack_id = columns[MEMORY_STACK][i];
        const Thread *thread = recording_thread(filter->recording, columns[MEMORY_THREAD][i]);
        Row row = {columns[MEMORY_TIME][i],
                   0,
                   action,
                   {columns[MEMORY_COUNT][i], columns[MEMORY_BYTES][i]}};
        if (!thread || !recording_stack(filter->recording, stack_id) ||
            (uint64_t)device + 1 > MAX_DEVICES || (uint64_t)row.time_ns > 2 * MAX_AMOUNT ||
            (uint64_t)row.amount.count > MAX_AMOUNT || (uint64_t)row.amount.bytes > MAX_AMOUNT)
            return false;
        if (action >= MEMORY_ACTION_COUNT || kind >= MEMORY_KIND_COUNT)
            continue;
        holdings->kinds |= 1U << kind;
        if (!filter_accepts(filter, filter->from_ns, thread, -1))
            continue;
        row.position = find_holding(holdings, &(Holding){thread, holdings->stack_ids[stack_id],
                                                         kind, .device = (int32_t)device});
        if (!visit(holdings, &row, data))
            return false;
    }
    return true;
}

static bool visit_rows(Holdings *holdings, int64_t from_ns, int64_t to_ns, RowVisitor visit,
                       void *data, GError **error)
{
    const Recording *recording = holdings->filter->recording;
    g_autoptr(Scan) scan = scan_new_as_written(recording, TIMELINE_MEMORY, from_ns, to_ns);
    const Batch *batch;
    while (scan_next(scan, &batch, error)) {
        if (!batch)
            return true;
        if (!holdings->stack_ids)
            holdings->stack_ids = merge_equal_stacks(recording);
        if (!visit_batch(holdings, batch, visit, data))
            return recording_fail_damaged(recording, "an allocation is invalid", error);
    }
    return false;
}

static void trace_origin(Origin *origin, const Row *row)
{
    memory_amount_add(&origin->level, row->amount, memory_action_sign(row->action));
    MemoryAmount least = {0};
    if (row->action == MEMORY_HELD && !origin->is_stated)
        least = row->amount;
    origin->is_stated |= row->action == MEMORY_HELD;
    origin->before.count = MAX(origin->before.count, least.count - origin->level.count);
    origin->before.bytes = MAX(origin->before.bytes, least.bytes - origin->level.bytes);
}

static void add_within_window(Holding *holding, const Row *row)
{
    MemoryAmount *const sums[MEMORY_ACTION_COUNT] = {
        [MEMORY_ALLOCATED] = &holding->allocated, [MEMORY_EXITED] = &holding->at_exit,
        [MEMORY_EVICTED] = &holding->evicted,     [MEMORY_FAILED] = &holding->failed,
        [MEMORY_SUMMED] = &holding->allocated,    [MEMORY_GREW] = &holding->grown};
    if (sums[row->action])
        memory_amount_add(sums[row->action], row->amount, 1);
}

static bool sum_row(Holdings *holdings, const Row *row, void *data)
{
    Sums *sums = data;
    g_array_set_size(sums->origins, holdings->holdings->len);
    Origin *origin = &g_array_index(sums->origins, Origin, row->position);
    if (row->action != MEMORY_HELD || !origin->is_stated)
        memory_amount_add(&sums->total, row->amount, 1);
    trace_origin(origin, row);

    Holding *holding = holdings_at(holdings, row->position);
    int sign = memory_action_sign(row->action);
    if (row->time_ns < holdings->filter->to_ns)
        memory_amount_add(&holding->at_end, row->amount, sign);
    if (row->time_ns < holdings->filter->from_ns)
        memory_amount_add(&holding->at_start, row->amount, sign);
    else if (row->time_ns < holdings->filter->to_ns)
        add_within_window(holding, row);
    return sums->total.count <= 2 * MAX_AMOUNT && sums->total.bytes <= 2 * MAX_AMOUNT;
}

static const Process *process_of(const Holdings *holdings, const Holding *holding)
{
    return recording_process(holdings->filter->recording, holding->thread->process_id);
}

/* A worker's exit frees its share of a GPU that others go on using. */
static void find_what_is_in_use(Holdings *holdings)
{
    g_autoptr(GHashTable) users = g_hash_table_new(NULL, NULL); /* the last Process of each PID */
    bool is_gpu_busy = false;
    for (guint i = 0; i < holdings->holdings->len; i++) {
        const Holding *holding = holdings_at(holdings, i);
        if (memory_kind_is_host(holding->kind))
            continue;
        const Process *process = process_of(holdings, holding);
        const Process *known = g_hash_table_lookup(users, GINT_TO_POINTER(process->pid));
        if (!known || known->end_ns < process->end_ns)
            g_hash_table_insert(users, GINT_TO_POINTER(process->pid), (void *)process);
        is_gpu_busy |= !process->end_ns;
    }
    for (guint i = 0; i < holdings->holdings->len; i++) {
        Holding *holding = holdings_at(holdings, i);
        const Process *process = process_of(holdings, holding);
        const Process *parent = g_hash_table_lookup(users, GINT_TO_POINTER(process->parent_pid));
        bool is_outlived = !memory_kind_is_host(holding->kind) &&
                           (is_gpu_busy || (parent && parent->end_ns >= process->end_ns));
        holding->in_use = holding->at_end;
        if (holdings->filter->to_ns == INT64_MAX && !is_outlived)
            memory_amount_add(&holding->in_use, holding->at_exit, 1);
    }
}

Holdings *holdings_load(const Filter *filter, GError **error)
{
    g_autoptr(Holdings) holdings = g_new(Holdings, 1);
    *holdings = (Holdings){filter, .holdings = g_array_new(FALSE, FALSE, sizeof(Holding))};
    g_autoptr(GArray) origins = g_array_new(FALSE, TRUE, sizeof(Origin));
    if (!visit_rows(holdings, INT64_MIN, INT64_MAX, sum_row, &(Sums){.origins = origins}, error))
        return NULL;
    for (guint i = 0; i < origins->len; i++) {
        MemoryAmount before = g_array_index(origins, Origin, i).before;
        memory_amount_add(&holdings_at(holdings, i)->at_start, before, 1);
        memory_amount_add(&holdings_at(holdings, i)->at_end, before, 1);
    }
    find_what_is_in_use(holdings);
    return g_steal_pointer(&holdings);
}

void holdings_free(Holdings *holdings)
{
    g_array_unref(holdings->holdings);
    g_free(holdings->stack_ids);
    pair_table_clear(&holdings->positions);
    g_free(holdings);
}

typedef struct {
    HoldingStepVisitor visit;
    void *data;
} Replay;

static bool replay_row(Holdings *holdings, const Row *row, void *data)
{
    const Replay *replay = data;
    int64_t change_bytes = memory_action_sign(row->action) * row->amount.bytes;
    if (change_bytes && row->time_ns >= holdings->filter->from_ns &&
        row->time_ns < holdings->filter->to_ns)
        replay->visit(replay->data,
                      &(HoldingStep){row->time_ns, row->position, row->action, change_bytes});
    return true;
}

bool holdings_replay(Holdings *holdings, HoldingStepVisitor visit, void *data, GError **error)
{
    return visit_rows(holdings, holdings->filter->from_ns, holdings->filter->to_ns, replay_row,
                      &(Replay){visit, data}, error);
}
