#include "analysis/off_cpu.h"

#include "store/labels.h"

#define FUNCTIONS_PER_PLACE 4

static const RecordedFrame *innermost(const Recording *recording, const RecordedStack *stack)
{
    return recording_frame(recording, stack->frame_id);
}

static bool is_in_kernel(const RecordedFrame *frame)
{
    return frame && frame->binary->kind == BINARY_KERNEL;
}

/* A kernel thread has only its own frames to show. */
GPtrArray *wait_place_functions(const Recording *recording, const RecordedStack *stack)
{
    const RecordedStack *start = stack;
    while (is_in_kernel(innermost(recording, start)))
        start = recording_stack(recording, start->caller_id);
    const RecordedStack *call = NULL;
    for (; start->frame_id && binary_is_libc(innermost(recording, start)->binary);
         start = recording_stack(recording, start->caller_id))
        call = start;

    GPtrArray *functions = g_ptr_array_new_with_free_func(g_free);
    if (call) {
        const RecordedFrame *frame = innermost(recording, call);
        g_ptr_array_add(functions, frame_label(frame, frame_function_count(frame) - 1));
    } else if (!start->frame_id) {
        start = stack;
    }
    for (; start->frame_id && functions->len < FUNCTIONS_PER_PLACE;
         start = recording_stack(recording, start->caller_id)) {
        const RecordedFrame *frame = innermost(recording, start);
        for (size_t i = 0; i < frame_function_count(frame) && functions->len < FUNCTIONS_PER_PLACE;
             i++)
            g_ptr_array_add(functions, frame_label(frame, i));
    }
    return functions;
}

static void add_time(WaitTimes *times, const char *label, int64_t duration_ns)
{
    times->total_ns += duration_ns;
    times->blocked_ns += g_strcmp0(label, OFF_CPU_BLOCKED) == 0 ? duration_ns : 0;
    times->runnable_ns += g_strcmp0(label, OFF_CPU_RUNNABLE) == 0 ? duration_ns : 0;
}

static void add_entry(OffCpu *summary, GHashTable *by_key, const Recording *recording,
                      const ProfileEntry *entry)
{
    const RecordedStack *stack = recording_stack(recording, entry->stack_id);
    const char *label = stack_wait_label(recording, stack);
    g_autoptr(GPtrArray) functions = wait_place_functions(
        recording, label ? recording_stack(recording, stack->caller_id) : stack);
    g_autoptr(GString) key = g_string_new(entry->thread->name);
    for (guint i = 0; i < functions->len; i++)
        g_string_append(g_string_append_c(key, '\n'), functions->pdata[i]);
    WaitPlace *place = g_hash_table_lookup(by_key, key->str);
    if (!place) {
        place = g_new(WaitPlace, 1);
        *place = (WaitPlace){entry->thread->name, g_steal_pointer(&functions), {0}};
        g_ptr_array_add(summary->places, place);
        g_hash_table_insert(by_key, g_strdup(key->str), place);
    }
    add_time(&place->times, label, entry->value);
    add_time(&summary->times, label, entry->value);
}

static int compare_longest_first(const void *a, const void *b)
{
    int64_t left = (*(WaitPlace *const *)a)->times.total_ns;
    int64_t right = (*(WaitPlace *const *)b)->times.total_ns;
    return (left < right) - (left > right);
}

static void free_place(void *place)
{
    g_ptr_array_unref(((WaitPlace *)place)->functions);
    g_free(place);
}

bool off_cpu_summarise(const Filter *filter, OffCpu **result, GError **error)
{
    *result = NULL;
    const char *minimum = recording_property(filter->recording, "min_block_ns")
                              ?: recording_is_summed(filter->recording) ? "0"
                                                                        : NULL;
    g_autoptr(Profile) profile = minimum ? profile_query_any(filter, PROFILE_OFF_CPU, error) : NULL;
    if (!profile || !profile->entries->len)
        return profile || !minimum;

    OffCpu *summary = *result = g_new0(OffCpu, 1);
    summary->min_block_ns = g_ascii_strtoll(minimum, NULL, 10);
    summary->places = g_ptr_array_new_with_free_func(free_place);
    g_autoptr(GHashTable) by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < profile->entries->len; i++)
        add_entry(summary, by_key, filter->recording,
                  &g_array_index(profile->entries, ProfileEntry, i));
    g_ptr_array_sort(summary->places, compare_longest_first);
    return true;
}

void off_cpu_free(OffCpu *summary)
{
    g_ptr_array_unref(summary->places);
    g_free(summary);
}
