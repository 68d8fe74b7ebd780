#include "import/stacks.h"

#include "import/importer.h"
#include "model/script.h"
#include "store/pair_table.h"
#include "store/recording.h"

#define KERNEL_SUFFIX "_[k]"
#define FRAMES_PER_COMMIT (1 << 20)

typedef struct {
    Frame frame;
    char key[];
} KnownFrame;

struct ImportedStacks {
    Sink *sink;
    StoreWriter *writer;
    GStringChunk *texts;
    GHashTable *binaries; /* by path */
    Binary *scripts[LANGUAGE_COUNT];
    GArray *frames;        /* KnownFrame, each over as many elements as its key needs */
    PairTable positions;   /* in `frames`, plus one, by their keys' lengths and hashes */
    GArray *names;         /* FrameName: those of each frame, and then an empty one */
    GHashTable *processes; /* ids, by PID and name */
    GHashTable *threads;   /* likewise, by TID and name too */
    GString *key;
    int64_t count;
    int64_t value;
    size_t frames_since_commit;
    double cpu_period_ns; /* of the first sample that has one; -1 once another has differed */
};

/* Names are long, and there is one for each frame of each stack. */
static uint64_t hash_text(const char *text, size_t length)
{
    uint64_t hash = length;
    for (size_t i = 0; i < length; i += sizeof hash) {
        uint64_t word = 0;
        if (length >= sizeof word)
            memcpy(&word, text + MIN(i, length - sizeof word), sizeof word);
        else
            memcpy(&word, text, length);
        hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
        hash ^= hash >> 32;
    }
    return hash;
}

ImportedStacks *imported_stacks_new(Sink *sink, StoreWriter *writer)
{
    ImportedStacks *stacks = g_new(ImportedStacks, 1);
    *stacks = (ImportedStacks){
        .sink = sink,
        .writer = writer,
        .texts = g_string_chunk_new(1 << 16),
        .binaries =
            g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)binary_unref),
        .frames = g_array_new(FALSE, FALSE, sizeof(KnownFrame)),
        .names = g_array_new(FALSE, TRUE, sizeof(FrameName)),
        .processes = g_hash_table_new(g_str_hash, g_str_equal),
        .threads = g_hash_table_new(g_str_hash, g_str_equal),
        .key = g_string_new(NULL),
    };
    return stacks;
}

void imported_stacks_free(ImportedStacks *stacks)
{
    g_hash_table_unref(stacks->binaries);
    for (Language language = 0; language < LANGUAGE_COUNT; language++)
        g_clear_pointer(&stacks->scripts[language], binary_unref);
    g_array_unref(stacks->frames);
    pair_table_clear(&stacks->positions);
    g_hash_table_unref(stacks->processes);
    g_hash_table_unref(stacks->threads);
    g_array_unref(stacks->names);
    g_string_free(stacks->key, TRUE);
    g_string_chunk_free(stacks->texts);
    g_free(stacks);
}

static Binary *binary_at(ImportedStacks *stacks, BinaryKind kind, const char *path)
{
    Binary *binary = g_hash_table_lookup(stacks->binaries, path);
    if (!binary) {
        binary = binary_new(kind, path, -1, NULL);
        g_hash_table_insert(stacks->binaries, binary->path, binary);
    }
    return binary;
}

static const char *keep(ImportedStacks *stacks, const char *text)
{
    return text && *text ? g_string_chunk_insert_const(stacks->texts, text) : NULL;
}

Frame imported_frame_new(ImportedStacks *stacks, const char *binary, const FrameName *names,
                         size_t count)
{
    bool is_kernel = (binary && g_str_has_prefix(binary, "[kernel")) ||
                     (count == 1 && g_str_has_suffix(names->function, KERNEL_SUFFIX));
    Frame frame = {is_kernel
                       ? binary_at(stacks, BINARY_KERNEL, "[kernel]")
                       : binary_at(stacks, BINARY_ELF, binary && *binary ? binary : "[imported]"),
                   stacks->names->len};
    for (size_t i = 0; i < count; i++) {
        bool has_suffix = is_kernel && g_str_has_suffix(names[i].function, KERNEL_SUFFIX);
        g_autofree char *function =
            g_strndup(names[i].function,
                      strlen(names[i].function) - (has_suffix ? strlen(KERNEL_SUFFIX) : 0));
        FrameName name = {keep(stacks, *function ? function : SCRIPT_UNKNOWN_FUNCTION),
                          keep(stacks, names[i].file), names[i].line, NULL};
        g_array_append_val(stacks->names, name);
    }
    g_array_set_size(stacks->names, stacks->names->len + 1);
    return frame;
}

/* Only what an export would write again unchanged. */
static bool make_script_frame(ImportedStacks *stacks, const char *label, Frame *frame)
{
    static const char *const endings[] = {[LANGUAGE_PYTHON] = ".py)",
                                          [LANGUAGE_JAVASCRIPT] = ".js)",
                                          [LANGUAGE_PHP] = ".php)",
                                          [LANGUAGE_LUA] = ".lua)"};
    const char *bracket = g_strrstr(label, " (");
    for (Language language = 0; bracket && bracket > label && language < G_N_ELEMENTS(endings);
         language++) {
        if (!g_str_has_suffix(label, endings[language]) || strchr(bracket, '/'))
            continue;
        Binary **binary = &stacks->scripts[language];
        if (!*binary)
            *binary = script_binary_new(language);
        g_autofree char *function = g_strndup(label, bracket - label);
        g_autofree char *file = g_strndup(bracket + 2, strlen(bracket) - 3);
        *frame = script_frame(*binary, &(FrameName){.function = function, .file = file});
        return true;
    }
    return false;
}

static Frame make_native_frame(ImportedStacks *stacks, const char *binary, const char *lines)
{
    g_autofree char *copy = g_strdup(lines);
    FrameName names[RECORDING_MAX_NAMES_PER_FRAME];
    size_t count = 0;
    for (char *rest = copy; rest; count++) /* of too many, the outermost is still kept */
        names[MIN(count, G_N_ELEMENTS(names) - 1)] = (FrameName){.function = strsep(&rest, "\n")};
    return imported_frame_new(stacks, binary, names, MIN(count, G_N_ELEMENTS(names)));
}

Frame imported_frame(ImportedStacks *stacks, const char *binary, const char *function,
                     size_t length)
{
    const char *key = function;
    if (binary) {
        g_string_append(g_string_append_c(g_string_assign(stacks->key, function), '\n'), binary);
        key = stacks->key->str;
        length = stacks->key->len;
    }
    uint32_t *position;
    for (uint64_t hash = hash_text(key, length);
         *(position = pair_table_claim(&stacks->positions, length, hash)); hash++) {
        const KnownFrame *known = &g_array_index(stacks->frames, KnownFrame, *position - 1);
        if (memcmp(known->key, key, length) == 0)
            return known->frame;
    }
    *position = stacks->frames->len + 1;
    g_array_set_size(stacks->frames, *position + length / sizeof(KnownFrame) + 1);
    KnownFrame *known = &g_array_index(stacks->frames, KnownFrame, *position - 1);
    memcpy(known->key, key, length);
    if (binary || !make_script_frame(stacks, function, &known->frame))
        known->frame = make_native_frame(stacks, binary, function);
    return known->frame;
}

/* Of the current key. Returns true if it is new. */
static bool find_id(ImportedStacks *stacks, GHashTable *ids, uint32_t *id)
{
    *id = GPOINTER_TO_UINT(g_hash_table_lookup(ids, stacks->key->str));
    if (*id)
        return false;
    *id = g_hash_table_size(ids) + 1;
    g_hash_table_insert(ids, g_string_chunk_insert(stacks->texts, stacks->key->str),
                        GUINT_TO_POINTER(*id));
    return true;
}

uint32_t imported_thread(ImportedStacks *stacks, const char *process, int32_t pid,
                         const char *thread, int32_t tid)
{
    uint32_t process_id, id;
    g_string_assign(stacks->key, process);
    if (pid)
        g_string_append_printf(stacks->key, "\n%d", pid);
    if (find_id(stacks, stacks->processes, &process_id)) {
        stacks->sink->process(
            stacks->sink,
            &(Process){.id = process_id, .pid = pid, .start_ns = IMPORT_START_NS, .name = process});
    }
    if (tid || thread != process)
        g_string_append_printf(stacks->key, "\n%d\n%s", tid, thread);
    if (find_id(stacks, stacks->threads, &id))
        stacks->sink->thread(stacks->sink, &(Thread){id, process_id, tid, thread});
    return id;
}

static void check_period(ImportedStacks *stacks, const Sample *sample)
{
    if (sample->type != PROFILE_CPU || sample->count <= 0 || sample->value <= 0 ||
        stacks->cpu_period_ns < 0)
        return;
    double period_ns = (double)sample->value / (double)sample->count;
    stacks->cpu_period_ns = stacks->cpu_period_ns ?: period_ns;
    if (ABS(period_ns - stacks->cpu_period_ns) <= stacks->cpu_period_ns / 20)
        return;
    stacks->cpu_period_ns = -1;
    sink_warn(stacks->sink, "its CPU samples were taken at different rates, and each counts the "
                            "same, so functions' shares are off. Import each capture by itself");
}

bool imported_sample(ImportedStacks *stacks, const Sample *sample)
{
    if (__builtin_add_overflow(stacks->count, sample->count, &stacks->count) ||
        __builtin_add_overflow(stacks->value, sample->value, &stacks->value))
        return false;
    check_period(stacks, sample);
    stacks->sink->sample(stacks->sink, sample);
    stacks->frames_since_commit += sample->stack.frame_count + 1;
    /* The writer gives a failure again at the last commit. */
    if (stacks->frames_since_commit > FRAMES_PER_COMMIT)
        imported_stacks_commit(stacks, sample->time_ns, NULL);
    return true;
}

bool imported_stacks_commit(ImportedStacks *stacks, int64_t end_ns, GError **error)
{
    stacks->frames_since_commit = 0;
    if (!stacks->writer)
        return true;
    g_autoptr(GArray) frames = store_writer_seal(stacks->writer, end_ns);
    for (guint i = 0; i < frames->len; i++) {
        const StoredFrame *stored = &g_array_index(frames, StoredFrame, i);
        if (stored->frame.binary->kind == BINARY_SCRIPT)
            continue;
        const FrameName *names = &g_array_index(stacks->names, FrameName, stored->frame.offset);
        FrameNaming naming = {names->file ? NAMING_SOURCE : NAMING_SYMBOL, .names = names};
        while (names[naming.name_count].function)
            naming.name_count++;
        store_writer_name_frame(stacks->writer, stored->id, &naming);
    }
    return store_writer_commit(stacks->writer, error);
}
