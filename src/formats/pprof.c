/* pprof's gzipped protocol buffer. Addresses are file offsets, in mappings that start at zero. */
#include "formats/format.h"

#define ZLIB_CONST
#include <zlib.h>

#include "analysis/functions.h"
#include "base/error.h"
#include "base/text.h"
#include "formats/pprof.pb-c.h"
#include "store/labels.h"
#include "store/pair_table.h"

#define GZIP_WINDOW_BITS (MAX_WBITS + 16)

/* An item's id is its position in its list plus one. */
typedef struct {
    const Recording *recording;
    size_t value_count;
    Functions *names;
    GPtrArray *owned; /* every allocation that the messages point to */
    GPtrArray *strings;
    GPtrArray *mappings;
    GPtrArray *locations;
    GPtrArray *functions;
    GHashTable *string_positions;
    PairTable mapping_ids;  /* (binary, 0) */
    PairTable function_ids; /* (function, file) */
    uint32_t *location_ids; /* by frame id; 0 stands for the mark of a truncated stack */
} Tables;

static void *allocate(Tables *tables, size_t count, size_t size)
{
    g_ptr_array_add(tables->owned, g_malloc0_n(count, size));
    return tables->owned->pdata[tables->owned->len - 1];
}

/* A new message, added to `list`, which gives it its id. */
static void *add_message(Tables *tables, GPtrArray *list, const ProtobufCMessageDescriptor *type)
{
    void *message = allocate(tables, 1, type->sizeof_message);
    protobuf_c_message_init(type, message);
    g_ptr_array_add(list, message);
    return message;
}

static int64_t string_of(Tables *tables, const char *bytes)
{
    g_autofree char *text = text_printable(bytes ? bytes : "");
    void *position;
    if (g_hash_table_lookup_extended(tables->string_positions, text, NULL, &position))
        return GPOINTER_TO_UINT(position);
    g_hash_table_insert(tables->string_positions, text, GUINT_TO_POINTER(tables->strings->len));
    g_ptr_array_add(tables->strings, g_steal_pointer(&text));
    return tables->strings->len - 1;
}

static uint64_t mapping_of(Tables *tables, const RecordedFrame *frame)
{
    uint32_t *id = pair_table_claim(&tables->mapping_ids, frame->binary->id, 0);
    if (!*id) {
        Pprof__Mapping *added = add_message(tables, tables->mappings, &pprof__mapping__descriptor);
        added->id = *id = tables->mappings->len;
        added->path = string_of(tables, frame->binary->path);
        added->build_id = string_of(tables, frame->binary->build_id);
        added->has_functions = true;
    }
    Pprof__Mapping *mapping = tables->mappings->pdata[*id - 1];
    mapping->end = MAX(mapping->end, frame->offset + 1);
    if (frame->naming.level >= NAMING_SOURCE)
        mapping->has_files = mapping->has_lines = mapping->has_inlines = true;
    return *id;
}

static Pprof__Line *line_of(Tables *tables, uint32_t name_id, FrameName source, const char *symbol)
{
    int64_t file = string_of(tables, source.file);
    uint32_t *id = pair_table_claim(&tables->function_ids, name_id, file);
    if (!*id) {
        Pprof__Function *function =
            add_message(tables, tables->functions, &pprof__function__descriptor);
        function->id = *id = tables->functions->len;
        function->name = string_of(tables, functions_get(tables->names, name_id).name);
        function->symbol = string_of(tables, symbol);
        function->file = file;
    }
    Pprof__Line *line = allocate(tables, 1, sizeof *line);
    pprof__line__init(line);
    line->function_id = *id;
    line->line = source.line;
    return line;
}

static uint64_t location_of(Tables *tables, uint32_t frame_id)
{
    if (tables->location_ids[frame_id])
        return tables->location_ids[frame_id];
    const RecordedFrame *frame = recording_frame(tables->recording, frame_id);
    Pprof__Location *location =
        add_message(tables, tables->locations, &pprof__location__descriptor);
    location->id = tables->location_ids[frame_id] = tables->locations->len;
    location->n_lines = frame ? frame_function_count(frame) : 1;
    location->lines = allocate(tables, location->n_lines, sizeof(Pprof__Line *));
    if (!frame) {
        location->lines[0] =
            line_of(tables, functions_marker(tables->names, LABEL_TRUNCATED), (FrameName){0}, NULL);
        return location->id;
    }
    location->mapping_id = mapping_of(tables, frame);
    location->address = frame->offset;
    for (size_t i = 0; i < location->n_lines; i++) {
        location->lines[i] =
            line_of(tables, functions_of_frame(tables->names, frame, i), frame_source(frame, i),
                    i + 1 == location->n_lines ? frame->naming.symbol : NULL);
    }
    return location->id;
}

/* Compresses what protobuf-c packs into it. */
typedef struct {
    ProtobufCBuffer buffer;
    z_stream deflater;
    FILE *stream;
} Gzip;

static void gzip_drain(Gzip *gzip, int flush)
{
    uint8_t block[1 << 14];
    do {
        gzip->deflater.next_out = block;
        gzip->deflater.avail_out = sizeof block;
        deflate(&gzip->deflater, flush);
        fwrite(block, 1, sizeof block - gzip->deflater.avail_out, gzip->stream);
    } while (gzip->deflater.avail_out == 0);
    gzip->deflater.next_out = NULL;
}

static void gzip_append(ProtobufCBuffer *buffer, size_t size, const uint8_t *data)
{
    Gzip *gzip = (Gzip *)buffer;
    gzip->deflater.next_in = data;
    gzip->deflater.avail_in = size;
    gzip_drain(gzip, Z_NO_FLUSH);
}

static Pprof__Label label_of(Tables *tables, const char *key, const char *text, int64_t number)
{
    Pprof__Label label = PPROF__LABEL__INIT;
    label.key = string_of(tables, key);
    label.text = string_of(tables, text);
    label.number = number;
    return label;
}

/* Messages that follow each other read as one, so each sample goes out as a profile of its own and
 * none is kept in memory. */
static void write_sample(Tables *tables, const ProfileEntry *entry, Gzip *gzip)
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

    Pprof__Profile part = PPROF__PROFILE__INIT;
    part.samples = (Pprof__Sample *[]){&sample};
    part.n_samples = 1;
    pprof__profile__pack_to_buffer(&part, &gzip->buffer);
}

static void write_tables(Tables *tables, const Profile *profile, Gzip *gzip)
{
    const char *unit = profile_value_unit(profile);
    Pprof__Measure count = PPROF__MEASURE__INIT, value = PPROF__MEASURE__INIT;
    count.name = string_of(tables, "samples");
    count.unit = string_of(tables, "count");
    value.name = string_of(tables, profile_name(profile));
    value.unit = string_of(tables, g_str_equal(unit, "events") ? "count" : unit);

    Pprof__Profile rest = PPROF__PROFILE__INIT;
    rest.measures = (Pprof__Measure *[]){&count, &value};
    rest.n_measures = tables->value_count;
    rest.mappings = (Pprof__Mapping **)tables->mappings->pdata;
    rest.n_mappings = tables->mappings->len;
    rest.locations = (Pprof__Location **)tables->locations->pdata;
    rest.n_locations = tables->locations->len;
    rest.functions = (Pprof__Function **)tables->functions->pdata;
    rest.n_functions = tables->functions->len;
    rest.strings = (char **)tables->strings->pdata;
    rest.n_strings = tables->strings->len;
    rest.realtime_ns = recording_realtime_ns(profile->recording, profile->from_ns);
    rest.duration_ns = profile->to_ns - profile->from_ns;
    rest.period_measure = &value;
    rest.period =
        profile->type == PROFILE_CPU && profile->count ? profile->value / profile->count : 1;
    pprof__profile__pack_to_buffer(&rest, &gzip->buffer);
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
    g_ptr_array_unref(tables->owned);
    g_ptr_array_unref(tables->strings);
    g_ptr_array_unref(tables->mappings);
    g_ptr_array_unref(tables->locations);
    g_ptr_array_unref(tables->functions);
    g_hash_table_unref(tables->string_positions);
    pair_table_clear(&tables->mapping_ids);
    pair_table_clear(&tables->function_ids);
    g_free(tables->location_ids);
}

static bool write_pprof(const Profile *profile, FILE *stream, GError **error)
{
    Gzip gzip = {.buffer = {gzip_append}, .stream = stream};
    if (deflateInit2(&gzip.deflater, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS, MAX_MEM_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        return fail(error, ERROR_SYSTEM, "cannot compress the profile: out of memory");
    Tables tables = {
        .recording = profile->recording,
        /* Imported samples may have no time. */
        .value_count = profile->count && !profile->value ? 1 : 2,
        .names = functions_new(profile->recording, FUNCTIONS_BY_PLACE),
        .owned = g_ptr_array_new_with_free_func(g_free),
        .strings = g_ptr_array_new_with_free_func(g_free),
        .mappings = g_ptr_array_new(),
        .locations = g_ptr_array_new(),
        .functions = g_ptr_array_new(),
        .string_positions = g_hash_table_new(g_str_hash, g_str_equal),
        .location_ids = g_new0(uint32_t, profile->recording->frames->len + 1),
    };
    string_of(&tables, "");
    add_main_mapping(&tables, profile);
    for (guint i = 0; i < profile->entries->len; i++)
        write_sample(&tables, &g_array_index(profile->entries, ProfileEntry, i), &gzip);
    write_tables(&tables, profile, &gzip);
    gzip_drain(&gzip, Z_FINISH);
    deflateEnd(&gzip.deflater);
    tables_clear(&tables);
    return true;
}

const Format format_pprof = {"pprof", {".pprof", ".pb.gz", ".prof"}, true, write_pprof, NULL};
