#include "capture/scripts/names.h"

#define MAX_REMEMBERED_BYTES (32 << 20) /* past that, it starts afresh */
#define MAX_HELD_BYTES (64 << 20)       /* past that, the frame in hand gets no more objects */
#define MAX_TIDY_BYTES (8 << 20)
#define ENTRY_OVERHEAD_BYTES 96
#define MAX_NAMES_PER_FRAME 64

typedef struct {
    uint64_t object;
    uint64_t fingerprint;
    uint32_t generation;
    uint32_t position; /* 0 in a function's key */
    uint64_t kind;
} Key;

typedef struct {
    Key key;
    GBytes *bytes;
} Function;

typedef struct {
    Key key;
    size_t frame_count;
    Frame frames[];
} Place;

struct ScriptNaming {
    Binary *binaries[LANGUAGE_COUNT];
    GHashTable *functions; /* a set */
    GHashTable *places;    /* likewise */
    size_t size_bytes;
};

typedef struct {
    ScriptNamer namer;
    ScriptNaming *naming;
    const RuntimeInstance *instance;
    ScriptMemory *memory;
    Binary *binary;
    size_t count;
    Frame frames[MAX_NAMES_PER_FRAME];
} Namer;

static guint hash_key(const void *data)
{
    const Key *key = data;
    return walk_mix(walk_mix(key->fingerprint, key->object + key->kind),
                    (uint64_t)key->generation << 32 | key->position) >>
           32;
}

static gboolean keys_equal(const void *left, const void *right)
{
    return memcmp(left, right, sizeof(Key)) == 0;
}

static void free_function(void *function)
{
    g_bytes_unref(((Function *)function)->bytes);
    g_free(function);
}

ScriptNaming *script_naming_new(void)
{
    ScriptNaming *naming = g_new0(ScriptNaming, 1);
    for (Language language = 0; language < LANGUAGE_COUNT; language++)
        naming->binaries[language] = script_binary_new(language);
    naming->functions = g_hash_table_new_full(hash_key, keys_equal, free_function, NULL);
    naming->places = g_hash_table_new_full(hash_key, keys_equal, g_free, NULL);
    return naming;
}

void script_naming_free(ScriptNaming *naming)
{
    g_hash_table_unref(naming->places);
    g_hash_table_unref(naming->functions);
    for (Language language = 0; language < LANGUAGE_COUNT; language++)
        binary_unref(naming->binaries[language]);
    g_free(naming);
}

static GBytes *find_function(ScriptNaming *naming, const RuntimeInstance *instance,
                             ScriptMemory *memory, const ScriptFrame *frame)
{
    Key key = {frame->object, frame->fingerprint, instance->process.generation, 0, frame->kind};
    Function *function = g_hash_table_lookup(naming->functions, &key);
    if (function)
        return function->bytes;
    if (naming->size_bytes > MAX_HELD_BYTES)
        return NULL;
    GBytes *bytes = runtimes[instance->process.runtime]->read_function(instance, memory, frame);
    if (!bytes)
        return NULL;
    function = g_new(Function, 1);
    *function = (Function){key, bytes};
    g_hash_table_add(naming->functions, function);
    naming->size_bytes += g_bytes_get_size(bytes) + ENTRY_OVERHEAD_BYTES;
    return bytes;
}

static void add_name(ScriptNamer *base, const FrameName *name)
{
    Namer *namer = (Namer *)base;
    if (namer->count < MAX_NAMES_PER_FRAME)
        namer->frames[namer->count++] = script_frame(namer->binary, name);
}

static Cursor find_other(ScriptNamer *base, const ScriptFrame *other)
{
    Namer *namer = (Namer *)base;
    GBytes *bytes = find_function(namer->naming, namer->instance, namer->memory, other);
    return bytes ? cursor_over_bytes(bytes) : (Cursor){0};
}

static void forget_all(ScriptNaming *naming)
{
    g_hash_table_remove_all(naming->places);
    g_hash_table_remove_all(naming->functions);
    naming->size_bytes = 0;
}

static const Place *name_place(ScriptNaming *naming, const RuntimeInstance *instance,
                               ScriptMemory *memory, const ScriptFrame *frame, const Key *key)
{
    if (naming->size_bytes > MAX_REMEMBERED_BYTES)
        forget_all(naming);
    GBytes *function = find_function(naming, instance, memory, frame);
    if (!function)
        return NULL;
    const Runtime *runtime = runtimes[instance->process.runtime];
    Namer namer = {.namer = {add_name, find_other},
                   .naming = naming,
                   .instance = instance,
                   .memory = memory,
                   .binary = naming->binaries[runtime->language]};
    runtime->name_frame(instance, memory,
                        cursor_over(g_bytes_get_data(function, NULL), g_bytes_get_size(function)),
                        frame, &namer.namer);

    Place *place = g_malloc(sizeof *place + namer.count * sizeof(Frame));
    *place = (Place){*key, namer.count};
    memcpy(place->frames, namer.frames, namer.count * sizeof(Frame));
    g_hash_table_add(naming->places, place);
    naming->size_bytes += namer.count * sizeof(Frame) + ENTRY_OVERHEAD_BYTES;
    return place;
}

void script_naming_append(ScriptNaming *naming, const RuntimeInstance *instance,
                          ScriptMemory *memory, const ScriptFrame *frame, GArray *frames)
{
    Key key = {frame->object, frame->fingerprint, instance->process.generation, frame->position,
               frame->kind};
    const Place *place = g_hash_table_lookup(naming->places, &key);
    if (!place)
        place = name_place(naming, instance, memory, frame, &key);
    if (place) {
        g_array_append_vals(frames, place->frames, place->frame_count);
        return;
    }
    Language language = runtimes[instance->process.runtime]->language;
    Frame unknown = script_frame(naming->binaries[language], &(FrameName){0});
    g_array_append_val(frames, unknown);
}

static size_t function_bytes(const void *function)
{
    return g_bytes_get_size(((const Function *)function)->bytes);
}

static size_t place_bytes(const void *place)
{
    return ((const Place *)place)->frame_count * sizeof(Frame);
}

static void forget_others(ScriptNaming *naming, GHashTable *entries, GHashTable *generations,
                          size_t (*size_of)(const void *entry))
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, entries);
    for (void *key; g_hash_table_iter_next(&iterator, &key, NULL);) {
        if (!g_hash_table_contains(generations, GUINT_TO_POINTER(((Key *)key)->generation))) {
            naming->size_bytes -= size_of(key) + ENTRY_OVERHEAD_BYTES;
            g_hash_table_iter_remove(&iterator);
        }
    }
}

void script_naming_tidy(ScriptNaming *naming, GHashTable *generations)
{
    if (generations) {
        forget_others(naming, naming->functions, generations, function_bytes);
        forget_others(naming, naming->places, generations, place_bytes);
    }
    bool is_stale = naming->size_bytes > MAX_TIDY_BYTES;
    for (Language language = 0; language < LANGUAGE_COUNT; language++)
        is_stale |= script_binary_renew(&naming->binaries[language]);
    if (is_stale)
        forget_all(naming);
}
