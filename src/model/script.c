#include "model/script.h"

#include "base/lock.h"

#define MAX_NAMES_BYTES (64 << 20)
#define RENEWAL_BYTES (4 << 20)
#define ENTRY_OVERHEAD_BYTES 64

static const struct {
    const char *name;
    const char *path;
} languages[LANGUAGE_COUNT] = {
    [LANGUAGE_PYTHON] = {"python", "[python]"},
    [LANGUAGE_JAVASCRIPT] = {"javascript", "[javascript]"},
    [LANGUAGE_PHP] = {"php", "[php]"},
    [LANGUAGE_LUA] = {"lua", "[lua]"},
    [LANGUAGE_JAVA] = {"java", "[java]"},
};

struct ScriptNames {
    GMutex lock;
    GHashTable *texts;   /* a set, so that equal texts are one pointer */
    GPtrArray *entries;  /* FrameName, by offset; the first is the unknown frame's */
    GHashTable *offsets; /* by entry */
    size_t size_bytes;
};

const char *language_name(Language language)
{
    return language < LANGUAGE_COUNT ? languages[language].name : NULL;
}

Language language_of_path(const char *path)
{
    Language language = 0;
    while (language < LANGUAGE_COUNT && !g_str_equal(path, languages[language].path))
        language++;
    return language;
}

static guint hash_name(const void *key)
{
    const FrameName *name = key;
    return g_str_hash(name->function) * 31 + (name->file ? g_str_hash(name->file) : 0) + name->line;
}

static gboolean names_equal(const void *left, const void *right)
{
    const FrameName *a = left, *b = right;
    return a->line == b->line && g_str_equal(a->function, b->function) &&
           g_strcmp0(a->file, b->file) == 0;
}

static const char *keep_text(ScriptNames *names, const char *text)
{
    char *kept = text ? g_hash_table_lookup(names->texts, text) : NULL;
    if (text && !kept) {
        kept = g_strdup(text);
        g_hash_table_add(names->texts, kept);
        names->size_bytes += strlen(text) + ENTRY_OVERHEAD_BYTES;
    }
    return kept;
}

static guint add_name(ScriptNames *names, const FrameName *name)
{
    FrameName *entry = g_new(FrameName, 1);
    *entry = (FrameName){.function = keep_text(names, name->function),
                         .file = keep_text(names, name->file),
                         .line = name->line};
    guint offset = names->entries->len;
    g_ptr_array_add(names->entries, entry);
    g_hash_table_insert(names->offsets, entry, GUINT_TO_POINTER(offset));
    names->size_bytes += ENTRY_OVERHEAD_BYTES;
    return offset;
}

Binary *script_binary_new(Language language)
{
    Binary *binary = binary_new(BINARY_SCRIPT, languages[language].path, -1, NULL);
    ScriptNames *names = binary->names = g_new(ScriptNames, 1);
    *names = (ScriptNames){
        .texts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .entries = g_ptr_array_new_with_free_func(g_free),
        .offsets = g_hash_table_new(hash_name, names_equal),
    };
    g_mutex_init(&names->lock);
    add_name(names, &(FrameName){.function = SCRIPT_UNKNOWN_FUNCTION});
    return binary;
}

void script_names_free(ScriptNames *names)
{
    g_hash_table_unref(names->offsets);
    g_ptr_array_unref(names->entries);
    g_hash_table_unref(names->texts);
    g_mutex_clear(&names->lock);
    g_free(names);
}

Frame script_frame(Binary *binary, const FrameName *name)
{
    ScriptNames *names = binary->names;
    LOCK_FOR_SCOPE(&names->lock);
    void *offset = NULL;
    if (!name->function || g_hash_table_lookup_extended(names->offsets, name, NULL, &offset) ||
        names->size_bytes >= MAX_NAMES_BYTES)
        return (Frame){binary, GPOINTER_TO_UINT(offset)};
    return (Frame){binary, add_name(names, name)};
}

FrameName script_frame_name(const Frame *frame)
{
    ScriptNames *names = frame->binary->names;
    LOCK_FOR_SCOPE(&names->lock);
    return *(const FrameName *)names->entries->pdata[frame->offset];
}

bool script_binary_renew(Binary **binary)
{
    g_mutex_lock(&(*binary)->names->lock);
    bool is_large = (*binary)->names->size_bytes > RENEWAL_BYTES;
    g_mutex_unlock(&(*binary)->names->lock);
    if (is_large) {
        g_autoptr(Binary) old = *binary;
        *binary = script_binary_new(language_of_path(old->path));
    }
    return is_large;
}
