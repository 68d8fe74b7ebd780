/* CPU samples in a Perfetto trace. Each function is a frame there, inlined ones too. */
#include "formats/perfetto.h"

#include "analysis/functions.h"
#include "store/labels.h"

typedef struct {
    Trace *trace;
    Functions *functions;
    uint32_t functions_written;
    GHashTable *mapping_ids; /* by a Function's binary */
    bool *is_written;        /* by stack id */
    GArray *frame_ids;       /* of the stack at hand */
} Writer;

static Perfetto__Text text_with_id(uint64_t id, const char *text)
{
    Perfetto__Text result = PERFETTO__TEXT__INIT;
    result.has_id = true;
    result.id = id;
    result.text = (char *)text;
    return result;
}

static uint64_t mapping_id_of(Writer *writer, const char *path)
{
    uint64_t id = GPOINTER_TO_UINT(g_hash_table_lookup(writer->mapping_ids, path));
    if (id)
        return id;
    id = g_hash_table_size(writer->mapping_ids) + 1;
    g_hash_table_insert(writer->mapping_ids, (char *)path, GUINT_TO_POINTER(id));
    Perfetto__Text text = text_with_id(id, path + (*path == '/'));
    Perfetto__Mapping mapping = PERFETTO__MAPPING__INIT;
    mapping.has_id = true;
    mapping.id = id;
    mapping.n_path_ids = 1;
    mapping.path_ids = &id;
    Perfetto__Interned interned = PERFETTO__INTERNED__INIT;
    interned.n_paths = interned.n_mappings = 1;
    interned.paths = (Perfetto__Text *[]){&text};
    interned.mappings = (Perfetto__Mapping *[]){&mapping};
    trace_put_interned(writer->trace, &interned);
    return id;
}

static void put_new_functions(Writer *writer)
{
    while (writer->functions_written < functions_count(writer->functions)) {
        Function function = functions_get(writer->functions, writer->functions_written++);
        Perfetto__Text name = text_with_id(writer->functions_written, function.name);
        Perfetto__Frame frame = PERFETTO__FRAME__INIT;
        frame.has_id = frame.has_function_name_id = frame.has_mapping_id = true;
        frame.id = frame.function_name_id = name.id;
        frame.mapping_id = mapping_id_of(writer, function.binary);
        Perfetto__Interned interned = PERFETTO__INTERNED__INIT;
        interned.n_function_names = interned.n_frames = 1;
        interned.function_names = (Perfetto__Text *[]){&name};
        interned.frames = (Perfetto__Frame *[]){&frame};
        trace_put_interned(writer->trace, &interned);
    }
}

static void add_frame(Writer *writer, uint32_t function_id)
{
    g_array_append_vals(writer->frame_ids, &(uint64_t){function_id + 1}, 1);
}

static void put_stack(Writer *writer, int64_t stack_id)
{
    const Recording *recording = writer->trace->recording;
    const RecordedStack *stack = recording_stack(recording, stack_id);
    g_array_set_size(writer->frame_ids, 0);
    for (; stack->caller_id; stack = recording_stack(recording, stack->caller_id)) {
        const RecordedFrame *frame = recording_frame(recording, stack->frame_id);
        for (size_t i = 0; i < frame_function_count(frame); i++)
            add_frame(writer, functions_of_frame(writer->functions, frame, i));
    }
    /* Perfetto counts an empty stack as an error. */
    if (stack_end_is_truncated(stack->end) || !writer->frame_ids->len)
        add_frame(writer, functions_marker(writer->functions, LABEL_TRUNCATED));
    put_new_functions(writer);

    Perfetto__Stack message = PERFETTO__STACK__INIT;
    message.has_id = true;
    message.id = stack_id;
    message.n_frame_ids = writer->frame_ids->len;
    g_autofree uint64_t *outermost_first = message.frame_ids = g_new(uint64_t, message.n_frame_ids);
    for (size_t i = 0; i < message.n_frame_ids; i++)
        outermost_first[i] =
            g_array_index(writer->frame_ids, uint64_t, message.n_frame_ids - 1 - i);
    Perfetto__Interned interned = PERFETTO__INTERNED__INIT;
    interned.n_stacks = 1;
    interned.stacks = (Perfetto__Stack *[]){&message};
    trace_put_interned(writer->trace, &interned);
}

static bool put_sample(Writer *writer, int64_t *const *columns, size_t row)
{
    const Recording *recording = writer->trace->recording;
    const Thread *thread = recording_thread(recording, columns[SAMPLES_THREAD][row]);
    int64_t time_ns = columns[SAMPLES_TIME][row], cpu = columns[SAMPLES_CPU][row];
    int64_t stack_id = columns[SAMPLES_STACK][row];
    if (!thread || !recording_stack(recording, stack_id) || time_ns < 0 || time_ns >> 61)
        return false;
    if (!filter_accepts(writer->trace->filter, time_ns, thread, cpu))
        return true;
    stack_id = filter_stack_id(writer->trace->filter, stack_id);
    if (!writer->is_written[stack_id])
        put_stack(writer, stack_id);
    writer->is_written[stack_id] = true;
    Perfetto__Sample sample = PERFETTO__SAMPLE__INIT;
    sample.has_pid = sample.has_tid = sample.has_stack_id = true;
    sample.pid = recording_process(recording, thread->process_id)->pid;
    sample.tid = thread->tid;
    sample.stack_id = stack_id;
    sample.has_cpu = cpu >= 0;
    sample.cpu = cpu;
    trace_put_sample(writer->trace, time_ns, &sample);
    return true;
}

bool trace_add_samples(Trace *trace, GError **error)
{
    const Recording *recording = trace->recording;
    if (recording_is_summed(recording)) /* a sample there is an instant, and has no weight */
        return true;
    g_autoptr(Functions) functions = functions_new(recording, FUNCTIONS_BY_PLACE);
    g_autoptr(GHashTable) mapping_ids = g_hash_table_new(g_str_hash, g_str_equal);
    g_autofree bool *is_written = g_new0(bool, recording->stacks->len + 1);
    g_autoptr(GArray) frame_ids = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    Writer writer = {trace, functions, 0, mapping_ids, is_written, frame_ids};
    g_autoptr(Scan) scan =
        scan_new(recording, TIMELINE_SAMPLES, trace->filter->from_ns, trace->filter->to_ns);
    const Batch *batch;
    while (scan_next(scan, &batch, error)) {
        if (!batch)
            return true;
        for (size_t row = 0; row < batch->row_count; row++) {
            if (batch->columns[SAMPLES_TYPE][row] == PROFILE_CPU &&
                !put_sample(&writer, batch->columns, row))
                return recording_fail_damaged(recording, "a sample is invalid", error);
        }
    }
    return false;
}
