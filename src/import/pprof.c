/* pprof profiles, of Go, Sonde and others. */
#include "base/clock.h"
#include "base/error.h"
#include "formats/pprof.pb-c.h"
#include "import/importer.h"
#include "store/labels.h"

#define MAX_PROFILE_BYTES (128 << 20)
#define MAX_NAME_BYTES 4096 /* since any number of frames may refer to one */
#define NONE SIZE_MAX

/* What a sample's value is taken as, by its name; and the name of the count beside it. */
static const struct {
    const char *name;
    ProfileType type;
    const char *count_name;
} meanings[] = {
    {"cpu", PROFILE_CPU, "samples"},
    {"off-cpu", PROFILE_OFF_CPU, "samples"},
    {"off_cpu", PROFILE_OFF_CPU, "samples"},
    {"delay", PROFILE_OFF_CPU, "contentions"},
    {"mem-alloc", PROFILE_MEM_ALLOC, "samples"},
    {"alloc_space", PROFILE_MEM_ALLOC, "alloc_objects"},
    {"mem-inuse", PROFILE_MEM_INUSE, "samples"},
    {"inuse_space", PROFILE_MEM_INUSE, "inuse_objects"},
    {"hbm-alloc", PROFILE_HBM_ALLOC, "samples"},
    {"hbm-inuse", PROFILE_HBM_INUSE, "samples"},
};

/* Positions among a sample's values; either may be NONE. */
typedef struct {
    ProfileType type;
    size_t value;
    size_t count;
    int64_t scale; /* of the value, or without one of the count, to nanoseconds or bytes */
} Column;

typedef struct {
    Import *import;
    const Pprof__Profile *profile;
    GArray *columns;
    GHashTable *mappings; /* these three by id */
    GHashTable *functions;
    GHashTable *frames;
    GArray *stack;
} Reader;

static void reader_clear(Reader *reader)
{
    g_array_unref(reader->columns);
    g_hash_table_unref(reader->mappings);
    g_hash_table_unref(reader->functions);
    g_hash_table_unref(reader->frames);
    g_array_unref(reader->stack);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Reader, reader_clear)

static void free_profile(Pprof__Profile *profile)
{
    pprof__profile__free_unpacked(profile, NULL);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pprof__Profile, free_profile)

static const char *text_of(const Reader *reader, int64_t position)
{
    return (uint64_t)position < reader->profile->n_strings ? reader->profile->strings[position]
                                                           : "";
}

static size_t find_measure(const Reader *reader, const char *name)
{
    for (size_t i = 0; i < reader->profile->n_measures; i++) {
        if (g_str_equal(text_of(reader, reader->profile->measures[i]->name), name))
            return i;
    }
    return NONE;
}

/* 0 for a unit that is not of that type. */
static int64_t scale_of(const Reader *reader, const Pprof__Measure *measure, ProfileType type)
{
    static const char *const times[] = {"nanoseconds", "microseconds", "milliseconds", "seconds"};
    const char *unit = measure ? text_of(reader, measure->unit) : "";
    if (profile_type_is_memory(type))
        return g_str_equal(unit, "bytes");
    for (int64_t i = 0, scale = 1; i < (int64_t)G_N_ELEMENTS(times); i++, scale *= 1000) {
        if (g_str_equal(unit, times[i]))
            return scale;
    }
    return 0;
}

/* 0 where unknown. */
static int64_t cpu_period_ns(const Reader *reader)
{
    const Pprof__Profile *profile = reader->profile;
    bool is_cpu = profile->period_measure && profile->period > 0 &&
                  profile->period < NS_PER_S * 9 &&
                  g_str_equal(text_of(reader, profile->period_measure->name), "cpu");
    return is_cpu ? profile->period * scale_of(reader, profile->period_measure, PROFILE_CPU) : 0;
}

static bool choose_columns(Reader *reader, GError **error)
{
    const Pprof__Profile *profile = reader->profile;
    for (size_t i = 0; i < G_N_ELEMENTS(meanings); i++) {
        Column column = {meanings[i].type, find_measure(reader, meanings[i].name),
                         find_measure(reader, meanings[i].count_name), 0};
        if (column.value != NONE)
            column.scale = scale_of(reader, profile->measures[column.value], column.type);
        if (column.scale)
            g_array_append_val(reader->columns, column);
    }
    if (profile->n_measures == 1 && find_measure(reader, "samples") == 0)
        g_array_append_vals(reader->columns, &(Column){PROFILE_CPU, NONE, 0, cpu_period_ns(reader)},
                            1);
    GArray *columns = reader->columns;
    /* As pprof does: the one that the profile names, or else the last. */
    if (columns->len && g_array_index(columns, Column, 0).type != PROFILE_CPU) {
        ProfileType last = g_array_index(columns, Column, columns->len - 1).type;
        bool wants_allocations =
            g_str_equal(text_of(reader, profile->default_measure), "alloc_space");
        import_prefer_type(reader->import,
                           profile_type_name(wants_allocations ? PROFILE_MEM_ALLOC : last));
    }
    return columns->len ||
           fail(error, ERROR_INPUT,
                "%s measures '%.64s'. Sonde reads CPU, delay and heap profiles.",
                reader->import->name,
                profile->n_measures
                    ? text_of(reader, profile->measures[profile->n_measures - 1]->name)
                    : "nothing");
}

static void add_location(Reader *reader, const Pprof__Location *location)
{
    const Pprof__Mapping *mapping = g_hash_table_lookup(reader->mappings, &location->mapping_id);
    const char *path = mapping ? text_of(reader, mapping->path) : NULL;
    FrameName names[RECORDING_MAX_NAMES_PER_FRAME];
    size_t count = 0;
    for (size_t i = 0; i < MIN(location->n_lines, RECORDING_MAX_NAMES_PER_FRAME); i++) {
        const Pprof__Line *line = location->lines[i];
        const Pprof__Function *function =
            g_hash_table_lookup(reader->functions, &line->function_id);
        if (function) {
            names[count++] =
                (FrameName){text_of(reader, function->name ? function->name : function->symbol),
                            text_of(reader, function->file), (uint32_t)line->line, NULL};
        }
    }
    g_autofree char *address =
        count ? NULL : g_strdup_printf("0x%" G_GINT64_MODIFIER "x", location->address);
    if (!count)
        names[count++] = (FrameName){.function = address};
    Frame *frame = g_new0(Frame, 1); /* one without a binary marks a truncated stack */
    if (count > 1 || !g_str_equal(names->function, LABEL_TRUNCATED))
        *frame = imported_frame_new(reader->import->stacks, path, names, count);
    g_hash_table_replace(reader->frames, (void *)&location->id, frame);
}

static uint32_t find_thread(const Reader *reader, const Pprof__Sample *sample)
{
    const Pprof__Profile *profile = reader->profile;
    const char *program = profile->n_mappings ? text_of(reader, profile->mappings[0]->path) : "";
    const char *slash = strrchr(program, '/'), *thread = NULL;
    const char *process = slash ? slash + 1 : *program ? program : "pprof";
    int32_t pid = 0, tid = 0;
    for (size_t i = 0; i < sample->n_labels; i++) {
        const Pprof__Label *label = sample->labels[i];
        const char *key = text_of(reader, label->key);
        process = g_str_equal(key, "process") ? text_of(reader, label->text) : process;
        thread = g_str_equal(key, "thread") ? text_of(reader, label->text) : thread;
        pid = g_str_equal(key, "pid") ? (int32_t)label->number : pid;
        tid = g_str_equal(key, "tid") ? (int32_t)label->number : tid;
    }
    return imported_thread(reader->import->stacks, process, pid, thread ? thread : process, tid);
}

static bool read_values(const Reader *reader, const Column *column, const int64_t *values,
                        Sample *sample)
{
    int64_t amount = values[column->value != NONE ? column->value : column->count];
    if (amount < 0 || __builtin_mul_overflow(amount, column->scale, &sample->value))
        return false;
    int64_t period_ns = column->type == PROFILE_CPU ? cpu_period_ns(reader) : 0;
    sample->type = column->type;
    sample->count = column->count != NONE ? values[column->count]
                    : column->type == PROFILE_CPU
                        ? MAX(sample->value / (period_ns ? period_ns : NS_PER_US), amount > 0)
                        : amount > 0;
    return sample->count >= 0;
}

/* Returns what is wrong with it, or NULL. */
static const char *add_sample(Reader *reader, const Pprof__Sample *source)
{
    Import *import = reader->import;
    if (source->n_values != reader->profile->n_measures)
        return "has too few or too many values";
    if (source->n_location_ids > RECORDING_MAX_STACK_DEPTH + 1)
        return "has over 16,384 frames";
    Sample sample = {.time_ns = IMPORT_START_NS,
                     .interval_ns = import->end_ns - IMPORT_START_NS,
                     .thread_id = find_thread(reader, source),
                     .cpu = -1};
    g_array_set_size(reader->stack, 0);
    for (size_t i = 0; i < source->n_location_ids; i++) {
        const Frame *frame = g_hash_table_lookup(reader->frames, &source->location_ids[i]);
        if (!frame)
            return "has an unknown location";
        if (frame->binary)
            g_array_append_vals(reader->stack, frame, 1);
        else
            sample.stack.end = STACK_IMPORTED_CUT;
    }
    sample.stack.frames = (const Frame *)reader->stack->data;
    sample.stack.frame_count = reader->stack->len;
    for (guint i = 0; i < reader->columns->len; i++) {
        if (!read_values(reader, &g_array_index(reader->columns, Column, i), source->values,
                         &sample))
            return "has a negative or huge value, as a difference of profiles would";
        if ((sample.count || sample.value) && !imported_sample(import->stacks, &sample))
            return "makes the values add up to too much";
    }
    import->count++;
    return NULL;
}

static bool read_profile(Reader *reader, GError **error)
{
    const Pprof__Profile *profile = reader->profile;
    Import *import = reader->import;
    import->wall_ns = CLAMP(profile->realtime_ns, 0, 4 * IMPORT_MAX_NS);
    import_reach(import, IMPORT_START_NS + CLAMP(profile->duration_ns, 0, IMPORT_MAX_NS));
    if (cpu_period_ns(reader))
        sink_set_number(import->sink, "frequency_hz",
                        MAX((NS_PER_S + cpu_period_ns(reader) / 2) / cpu_period_ns(reader), 1));
    for (size_t i = 0; i < profile->n_mappings; i++)
        g_hash_table_replace(reader->mappings, &profile->mappings[i]->id, profile->mappings[i]);
    for (size_t i = 0; i < profile->n_functions; i++)
        g_hash_table_replace(reader->functions, &profile->functions[i]->id, profile->functions[i]);
    for (size_t i = 0; i < profile->n_locations; i++)
        add_location(reader, profile->locations[i]);
    for (size_t i = 0; i < profile->n_samples; i++) {
        const char *problem = add_sample(reader, profile->samples[i]);
        if (problem)
            return fail(error, ERROR_INPUT, "%s: sample %zu %s.", import->name, i + 1, problem);
    }
    return true;
}

static bool read_pprof(Import *import, GError **error)
{
    g_autoptr(GBytes) bytes = input_read_all(import->input, MAX_PROFILE_BYTES, error);
    if (!bytes)
        return false;
    g_autoptr(Pprof__Profile) profile =
        pprof__profile__unpack(NULL, g_bytes_get_size(bytes), g_bytes_get_data(bytes, NULL));
    if (!profile || !profile->n_strings)
        return fail(error, ERROR_INPUT, "%s is neither text nor a whole pprof profile.",
                    import->name);
    for (size_t i = 0; i < profile->n_strings; i++) {
        if (strnlen(profile->strings[i], MAX_NAME_BYTES + 1) > MAX_NAME_BYTES)
            profile->strings[i][MAX_NAME_BYTES] = '\0';
    }
    g_auto(Reader) reader = {
        .import = import,
        .profile = profile,
        .columns = g_array_new(FALSE, FALSE, sizeof(Column)),
        .mappings = g_hash_table_new(g_int64_hash, g_int64_equal),
        .functions = g_hash_table_new(g_int64_hash, g_int64_equal),
        .frames = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free),
        .stack = g_array_new(FALSE, FALSE, sizeof(Frame)),
    };
    return choose_columns(&reader, error) && read_profile(&reader, error);
}

const Importer importer_pprof = {"pprof", "stacks", NULL, read_pprof};
