/* pprof's gzipped protocol buffer. Addresses are file offsets, in mappings that start at zero. */
#include "formats/format.h"

#include "analysis/functions.h"
#include "formats/pprof_writer.h"
#include "store/labels.h"
#include "store/pair_table.h"

typedef struct {
    const Recording *recording;
    size_t value_count;
    Functions *names;
    PprofWriter writer;
    PairTable mapping_ids;  /* (binary, 0) */
    PairTable function_ids; /* (function, file) */
    uint32_t *location_ids; /* by frame id; 0 stands for the mark of a truncated stack */
} Tables;

static uint64_t mapping_of(Tables *tables, const RecordedFrame *frame)
{
    uint32_t *id = pair_table_claim(&tables->mapping_ids, frame->binary->id, 0);
    if (!*id) {
        Pprof__Mapping *added = pprof_add_mapping(&tables->writer);
        *id = added->id;
        added->path = pprof_string(&tables->writer, frame->binary->path);
        added->build_id = pprof_string(&tables->writer, frame->binary->build_id);
    }
    Pprof__Mapping *mapping = tables->writer.mappings->pdata[*id - 1];
    mapping->end = MAX(mapping->end, frame->offset + 1);
    if (frame->naming.level >= NAMING_SOURCE)
        mapping->has_files = mapping->has_lines = mapping->has_inlines = true;
    return *id;
}

static void set_line(Tables *tables, Pprof__Line *line, uint32_t name_id, FrameName source,
                     const char *symbol)
{
    int64_t file = pprof_string(&tables->writer, source.file);
    uint32_t *id = pair_table_claim(&tables->function_ids, name_id, file);
    if (!*id) {
        Pprof__Function *function = pprof_add_function(&tables->writer);
        *id = function->id;
        function->name = pprof_string(&tables->writer, functions_get(tables->names, name_id).name);
        function->symbol = pprof_string(&tables->writer, symbol);
        function->file = file;
    }
    line->function_id = *id;
    line->line = source.line;
}

static uint64_t location_of(Tables *tables, uint32_t frame_id)
{
    if (tables->location_ids[frame_id])
        return tables->location_ids[frame_id];
    const RecordedFrame *frame = recording_frame(tables->recording, frame_id);
    Pprof__Location *location =
        pprof_add_location(&tables->writer, frame ? frame_function_count(frame) : 1);
    tables->location_ids[frame_id] = location->id;
    if (!frame) {
        set_line(tables, location->lines[0], functions_marker(tables->names, LABEL_TRUNCATED),
                 (FrameName){0}, NULL);
        return location->id;
    }
    location->mapping_id = mapping_of(tables, frame);
    location->address = recording_is_summed(tables->recording) ? 0 : frame->offset;
    for (size_t i = 0; i < location->n_lines; i++) {
        set_line(tables, location->lines[i], functions_of_frame(tables->names, frame, i),
                 frame_source(frame, i), i + 1 == location->n_lines ? frame->naming.symbol : NULL);
    }
    return location->id;
}

static Pprof__Label label_of(Tables *tables, const char *key, const char *text, int64_t number)
{
    Pprof__Label label = PPROF__LABEL__INIT;
    label.key = pprof_string(&tables->writer, key);
    label.text = pprof_string(&tables->writer, text);
    label.number = number;
    return label;
}

static void write_sample(Tables *tables, const ProfileEntry *entry)
{
    const Recording *recording = tables->recording;
    uint64_t location_ids[RECORDING_MAX_STACK_DEPTH + 1];
    Pprof__Sample sample = PPROF__SAMPLE__INIT;
    for (const RecordedStack *stack = recording_stack(recording, entry->stack_id); stack;
         stack = recording_stack(recording, stack->caller_id)) {
        if (stack->frame_id || stack_end_is_truncated(stack->end))
            location_ids[sample.n_location_ids++] = location_of(tables, stack->frame_id);
    }
    const Process *process = recording_process(recording, entry->thread->process_id);
    Pprof__Label labels[] = {
        label_of(tables, "process", process->name, 0),
        label_of(tables, "pid", NULL, process->pid),
        label_of(tables, "thread", entry->thread->name, 0),
        label_of(tables, "tid", NULL, entry->thread->tid),
    };
    sample.location_ids = location_ids;
    sample.values = (int64_t[]){entry->count, entry->value};
    sample.n_values = tables->value_count;
    sample.labels = (Pprof__Label *[]){&labels[0], &labels[1], &labels[2], &labels[3]};
    sample.n_labels = G_N_ELEMENTS(labels);

    pprof_write_sample(&tables->writer, &sample);
}

static void write_tables(Tables *tables, const Profile *profile)
{
    const char *unit = profile_value_unit(profile);
    Pprof__Measure count = PPROF__MEASURE__INIT, value = PPROF__MEASURE__INIT;
    count.name = pprof_string(&tables->writer, "samples");
    count.unit = pprof_string(&tables->writer, "count");
    value.name = pprof_string(&tables->writer, profile_name(profile));
    value.unit = pprof_string(&tables->writer, g_str_equal(unit, "events") ? "count" : unit);

    Pprof__Profile rest = PPROF__PROFILE__INIT;
    rest.measures = (Pprof__Measure *[]){&count, &value};
    rest.n_measures = tables->value_count;
    rest.realtime_ns = recording_realtime_ns(profile->recording, profile->from_ns);
    rest.duration_ns = profile->to_ns - profile->from_ns;
    rest.period_measure = &value;
    rest.period =
        profile->type == PROFILE_CPU && profile->count ? profile->value / profile->count : 1;
    pprof_finish(&tables->writer, &rest);
}

/* pprof takes the first mapping for the program, which is where a whole stack begins. */
static void add_main_mapping(Tables *tables, const Profile *profile)
{
    const RecordedStack *heaviest = NULL;
    int64_t most = -1;
    for (guint i = 0; i < profile->entries->len; i++) {
        const ProfileEntry *entry = &g_array_index(profile->entries, ProfileEntry, i);
        const RecordedStack *stack = recording_stack(profile->recording, entry->stack_id);
        const Process *process = recording_process(profile->recording, entry->thread->process_id);
        if (stack->depth && stack->end == STACK_COMPLETE && entry->thread->tid == process->pid &&
            entry->count > most) {
            heaviest = stack;
            most = entry->count;
        }
    }
    while (heaviest && heaviest->depth > 1)
        heaviest = recording_stack(profile->recording, heaviest->caller_id);
    if (heaviest)
        location_of(tables, heaviest->frame_id);
}

static void tables_clear(Tables *tables)
{
    functions_free(tables->names);
    pair_table_clear(&tables->mapping_ids);
    pair_table_clear(&tables->function_ids);
    g_free(tables->location_ids);
}

static bool write_pprof(const Profile *profile, FILE *stream, GError **error)
{
    Tables tables = {
        .recording = profile->recording,
        /* Imported samples may have no time. */
        .value_count = profile->count && !profile->value ? 1 : 2,
        .names = functions_new(profile->recording, FUNCTIONS_BY_PLACE),
        .location_ids = g_new0(uint32_t, profile->recording->frames->len + 1),
    };
    if (!pprof_begin(&tables.writer, stream, error)) {
        tables_clear(&tables);
        return false;
    }
    add_main_mapping(&tables, profile);
    for (guint i = 0; i < profile->entries->len; i++)
        write_sample(&tables, &g_array_index(profile->entries, ProfileEntry, i));
    write_tables(&tables, profile);
    tables_clear(&tables);
    return true;
}

const Format format_pprof = {"pprof", {".pprof", ".pb.gz", ".prof"}, true, write_pprof, NULL};
