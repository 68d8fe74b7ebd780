#include "analysis/system_calls.h"

#include "analysis/off_cpu.h"
#include "store/pair_table.h"
#include "store/sorted_rows.h"

typedef struct {
    const Filter *filter;
    SystemCallSummary *summary;
    /* Each gives a row's position in its table, plus one. */
    PairTable calls;
    PairTable files;
    PairTable ioctls;
    PairTable stacks;   /* (stack, name and file) */
    GHashTable *places; /* the same by text, since many stacks end alike */
} Counter;

static void counter_clear(Counter *counter)
{
    pair_table_clear(&counter->calls);
    pair_table_clear(&counter->files);
    pair_table_clear(&counter->ioctls);
    pair_table_clear(&counter->stacks);
    g_hash_table_unref(counter->places);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Counter, counter_clear)

static CallTotals *find_row(GPtrArray *table, uint32_t *position, CallTotals fresh)
{
    if (!*position) {
        CallTotals *row = g_new(CallTotals, 1);
        *row = fresh;
        g_ptr_array_add(table, row);
        *position = table->len;
    }
    return table->pdata[*position - 1];
}

static void add_error(CallTotals *row, int32_t error, int64_t count)
{
    if (!row->errors)
        row->errors = g_array_new(FALSE, FALSE, sizeof(ErrorCount));
    guint i = 0;
    while (i < row->errors->len && g_array_index(row->errors, ErrorCount, i).error != error)
        i++;
    if (i == row->errors->len)
        g_array_append_vals(row->errors, &(ErrorCount){error, 0}, 1);
    g_array_index(row->errors, ErrorCount, i).count += count;
    row->failed += count;
}

static bool add_calls(CallTotals *row, const SystemCalls *calls)
{
    if (calls->count <= 0 || calls->total_ns < 0 || calls->bytes < 0 ||
        (uint32_t)calls->error > MAX_SYSTEM_ERROR ||
        __builtin_add_overflow(row->count, calls->count, &row->count) ||
        __builtin_add_overflow(row->total_ns, calls->total_ns, &row->total_ns) ||
        __builtin_add_overflow(row->bytes, calls->bytes, &row->bytes))
        return false;
    row->max_ns = MAX(row->max_ns, calls->max_ns);
    if (calls->error)
        add_error(row, calls->error, calls->count);
    return true;
}

/* Reads the columns that both timelines have. The name is NULL if the filter leaves the row out. */
static bool read_row(const Counter *counter, const Batch *batch, size_t row, SystemCalls *calls)
{
    int64_t *const *columns = batch->columns;
    const Recording *recording = counter->filter->recording;
    const Thread *thread = recording_thread(recording, columns[SYSCALLS_THREAD][row]);
    *calls = (SystemCalls){.name = recording_text(recording, columns[SYSCALLS_NAME][row]),
                           .file = recording_text(recording, columns[SYSCALLS_FILE][row]),
                           .error = (int32_t)columns[SYSCALLS_ERROR][row],
                           .count = 1,
                           .total_ns = columns[SYSCALLS_INTERVAL][row],
                           .max_ns = columns[SYSCALLS_INTERVAL][row]};
    if (!thread || !calls->name)
        return false;
    if (!filter_accepts(counter->filter, columns[SYSCALLS_TIME][row], thread, -1))
        calls->name = NULL;
    return true;
}

static bool add_group(void *data, const Batch *batch, size_t row)
{
    Counter *counter = data;
    SystemCallSummary *summary = counter->summary;
    SystemCalls calls;
    bool is_valid = read_row(counter, batch, row, &calls);
    if (!is_valid || !calls.name)
        return is_valid;
    int64_t request = batch->columns[SYSCALLS_REQUEST][row];
    calls.count = batch->columns[SYSCALLS_COUNT][row];
    calls.total_ns = batch->columns[SYSCALLS_TOTAL][row];
    calls.max_ns = batch->columns[SYSCALLS_MAX][row];
    calls.bytes = batch->columns[SYSCALLS_BYTES][row];
    uintptr_t name = (uintptr_t)calls.name, file = (uintptr_t)calls.file;
    return add_calls(find_row(summary->calls, pair_table_claim(&counter->calls, 0, name),
                              (CallTotals){.name = calls.name, .request = -1}),
                     &calls) &&
           (!file || add_calls(find_row(summary->files, pair_table_claim(&counter->files, 0, file),
                                        (CallTotals){.file = calls.file, .request = -1}),
                               &calls)) &&
           (request < 0 ||
            add_calls(find_row(summary->ioctls, pair_table_claim(&counter->ioctls, request, file),
                               (CallTotals){.file = calls.file, .request = request}),
                      &calls));
}

static uint32_t find_place(Counter *counter, const SystemCalls *call, const RecordedStack *stack)
{
    g_autoptr(GPtrArray) functions = wait_place_functions(counter->filter->recording, stack);
    g_autoptr(GString) key = g_string_new(NULL);
    g_string_printf(key, "%p %p", (const void *)call->name, (const void *)call->file);
    for (guint i = 0; i < functions->len; i++)
        g_string_append(g_string_append_c(key, '\n'), functions->pdata[i]);
    uint32_t position = GPOINTER_TO_UINT(g_hash_table_lookup(counter->places, key->str));
    if (!position) {
        find_row(counter->summary->slow, &position,
                 (CallTotals){.name = call->name,
                              .file = call->file,
                              .request = -1,
                              .functions = g_steal_pointer(&functions)});
        g_hash_table_insert(counter->places, g_strdup(key->str), GUINT_TO_POINTER(position));
    }
    return position;
}

static bool add_slow_call(void *data, const Batch *batch, size_t row)
{
    Counter *counter = data;
    int64_t *const *columns = batch->columns;
    SystemCalls call;
    int64_t stack_id = columns[SLOW_SYSCALLS_STACK][row];
    const RecordedStack *stack = recording_stack(counter->filter->recording, stack_id);
    bool is_valid = read_row(counter, batch, row, &call) && stack;
    if (!is_valid || !call.name)
        return is_valid;
    uint64_t key =
        (uint64_t)columns[SYSCALLS_NAME][row] << 32 | (call.file ? columns[SYSCALLS_FILE][row] : 0);
    uint32_t *position = pair_table_claim(&counter->stacks, stack_id, key);
    if (!*position)
        *position = find_place(counter, &call, stack);
    return add_calls(counter->summary->slow->pdata[*position - 1], &call);
}

static int compare_rows(const void *a, const void *b)
{
    return rows_descending((*(CallTotals *const *)a)->total_ns,
                           (*(CallTotals *const *)b)->total_ns);
}

static int compare_errors(const void *a, const void *b)
{
    return rows_descending(((const ErrorCount *)a)->count, ((const ErrorCount *)b)->count);
}

static void sort_table(GPtrArray *table)
{
    g_ptr_array_sort(table, compare_rows);
    for (guint i = 0; i < table->len; i++) {
        const CallTotals *row = table->pdata[i];
        if (row->errors)
            g_array_sort(row->errors, compare_errors);
    }
}

static void free_row(void *data)
{
    CallTotals *row = data;
    g_clear_pointer(&row->functions, g_ptr_array_unref);
    g_clear_pointer(&row->errors, g_array_unref);
    g_free(row);
}

bool system_calls_summarise(const Filter *filter, SystemCallSummary **result, GError **error)
{
    *result = NULL;
    const char *slow = recording_property(filter->recording, SLOW_SYSCALL_PROPERTY);
    if (!slow)
        return true;
    g_autoptr(SystemCallSummary) summary = g_new(SystemCallSummary, 1);
    summary->slow_ns = g_ascii_strtoll(slow, NULL, 10);
    GPtrArray **tables[] = {&summary->calls, &summary->files, &summary->ioctls, &summary->slow};
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        *tables[i] = g_ptr_array_new_with_free_func(free_row);
    g_auto(Counter) counter = {.filter = filter,
                               .summary = summary,
                               .places =
                                   g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    if (!filter_each_row(filter, TIMELINE_SYSCALLS, add_group, &counter, error) ||
        !filter_each_row(filter, TIMELINE_SLOW_SYSCALLS, add_slow_call, &counter, error))
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        sort_table(*tables[i]);
    if (summary->calls->len)
        *result = g_steal_pointer(&summary);
    return true;
}

void system_calls_free(SystemCallSummary *summary)
{
    g_ptr_array_unref(summary->calls);
    g_ptr_array_unref(summary->files);
    g_ptr_array_unref(summary->ioctls);
    g_ptr_array_unref(summary->slow);
    g_free(summary);
}
