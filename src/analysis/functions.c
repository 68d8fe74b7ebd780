#include "analysis/functions.h"

#include "base/text.h"
#include "store/labels.h"
#include "store/pair_table.h"

struct Functions {
    FunctionIdentity identity;
    GStringChunk *texts; /* equal texts are one pointer */
    GArray *all;         /* Function */
    GHashTable *paths;   /* RecordedBinary to its path in `texts` */
    GHashTable *owners;  /* a path in `texts` to a number */
    PairTable ids;       /* (owner, name) to the id plus one */
    PairTable namesakes; /* (that, another home) likewise */
    GHashTable *homes;   /* a recording's file name to its plainest form in `texts` */
    uint32_t *starts;    /* by frame id: where in `frame_ids` its functions are, or 0 */
    GArray *frame_ids;
};

Functions *functions_new(const Recording *recording, FunctionIdentity identity)
{
    Functions *functions = g_new(Functions, 1);
    *functions = (Functions){
        .identity = identity,
        .texts = g_string_chunk_new(1 << 16),
        .all = g_array_new(FALSE, FALSE, sizeof(Function)),
        .paths = g_hash_table_new(NULL, NULL),
        .owners = g_hash_table_new(NULL, NULL),
        .homes = g_hash_table_new(NULL, NULL),
        .starts = g_new0(uint32_t, recording->frames->len + 1),
        .frame_ids = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(uint32_t)), 1),
    };
    return functions;
}

void functions_free(Functions *functions)
{
    g_string_chunk_free(functions->texts);
    g_array_unref(functions->all);
    g_hash_table_unref(functions->paths);
    g_hash_table_unref(functions->owners);
    pair_table_clear(&functions->ids);
    pair_table_clear(&functions->namesakes);
    g_hash_table_unref(functions->homes);
    g_free(functions->starts);
    g_array_unref(functions->frame_ids);
    g_free(functions);
}

/* Markers belong to owner 0. Binaries go by path, since a recording may list a file twice. */
static uint32_t owner_of(Functions *functions, const Function *function)
{
    if (function->kind == FUNCTION_MARKER || functions->identity == FUNCTIONS_BY_NAME)
        return function->kind != FUNCTION_MARKER;
    void *owner = g_hash_table_lookup(functions->owners, function->binary);
    if (!owner) {
        owner = GUINT_TO_POINTER(g_hash_table_size(functions->owners) + 1);
        g_hash_table_insert(functions->owners, (char *)function->binary, owner);
    }
    return GPOINTER_TO_UINT(owner);
}

uint32_t functions_adopt(Functions *functions, Function function)
{
    function.name = g_string_chunk_insert_const(functions->texts, function.name);
    uint32_t *id =
        pair_table_claim(&functions->ids, owner_of(functions, &function), (uintptr_t)function.name);
    const char *first_home = *id ? functions_get(functions, *id - 1).home : NULL;
    if (first_home && function.home && function.home != first_home)
        id = pair_table_claim(&functions->namesakes, *id, (uintptr_t)function.home);
    if (!*id)
        *id = g_array_append_val(functions->all, function)->len;
    Function *known = &g_array_index(functions->all, Function, *id - 1);
    if (!known->home)
        known->home = function.home;
    if (known->kind == FUNCTION_INLINED)
        known->kind = function.kind;
    return *id - 1;
}

static const char *path_of(Functions *functions, const RecordedBinary *binary)
{
    char *path = g_hash_table_lookup(functions->paths, binary);
    if (!path) {
        g_autofree char *printable =
            text_printable(binary->kind == BINARY_JIT ? binary_short_name(binary) : binary->path);
        path = g_string_chunk_insert_const(functions->texts, printable);
        g_hash_table_insert(functions->paths, (void *)binary, path);
    }
    return path;
}

/* Units reach one header by different paths, such as "a/../b.h" and "./b.h". */
static const char *home_of(Functions *functions, FrameName source)
{
    const char *file = source.home ? source.home : source.file;
    if (!file || functions->identity == FUNCTIONS_BY_NAME)
        return NULL;
    char *home = g_hash_table_lookup(functions->homes, file);
    if (!home) {
        g_autofree char *plain = g_canonicalize_filename(file, "/");
        home = g_string_chunk_insert_const(functions->texts, plain);
        g_hash_table_insert(functions->homes, (char *)file, home);
    }
    return home;
}

static FunctionKind kind_of(const RecordedFrame *frame, size_t position)
{
    if (frame->binary->kind == BINARY_KERNEL)
        return FUNCTION_KERNEL;
    if (frame->naming.level < NAMING_SYMBOL)
        return FUNCTION_UNNAMED;
    if (frame->binary->kind == BINARY_SCRIPT)
        return FUNCTION_SCRIPT;
    return position + 1 < frame_function_count(frame) ? FUNCTION_INLINED : FUNCTION_NATIVE;
}

uint32_t functions_of_frame(Functions *functions, const RecordedFrame *frame, size_t position)
{
    uint32_t *start = &functions->starts[frame->id];
    if (!*start) {
        *start = functions->frame_ids->len;
        for (size_t i = 0; i < frame_function_count(frame); i++) {
            g_autofree char *label = frame_label(frame, i);
            uint32_t id = functions_adopt(
                functions, (Function){label, path_of(functions, frame->binary), kind_of(frame, i),
                                      home_of(functions, frame_source(frame, i))});
            g_array_append_val(functions->frame_ids, id);
        }
    }
    return g_array_index(functions->frame_ids, uint32_t, *start + position);
}

uint32_t functions_marker(Functions *functions, const char *name)
{
    g_autofree char *printable = text_printable(*name ? name : "[unnamed]");
    return functions_adopt(functions, (Function){printable, "", FUNCTION_MARKER, NULL});
}

uint32_t functions_count(const Functions *functions)
{
    return functions->all->len;
}

Function functions_get(const Functions *functions, uint32_t id)
{
    return g_array_index(functions->all, Function, id);
}
