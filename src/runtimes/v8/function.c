/* A function is kept as its name, its file and the key of its source. A source is kept as the
 * number of its first line, its length, and the position at which each line ends. */
#include "runtimes/v8/function.h"

#include "runtimes/v8/strings.h"

#define ANONYMOUS "<anonymous>"
#define MAX_SOURCE_UNITS (64u << 20)
#define MAX_LINES (2u << 20)

ScriptFrame v8_function_key(ScriptWalk *walk, uint64_t shared)
{
    uint64_t table = v8_table(walk, shared, V8_FUNCTION);
    return (ScriptFrame){.object = shared,
                         .fingerprint =
                             v8_fingerprint(walk, table, shared, v8_script(walk, shared)),
                         .kind = V8_FUNCTION};
}

/* A scope has a small integer where it has no name. */
static char *read_optional_string(ScriptWalk *walk, uint64_t string)
{
    return string & V8_TAG ? v8_read_string(walk, string) : g_strdup("");
}

static char *read_name(ScriptWalk *walk, uint64_t shared)
{
    uint64_t scope = v8_table(walk, shared, V8_FUNCTION);
    if (v8_type(walk, scope) != V8_LAYOUT(walk)->scope_type)
        return read_optional_string(walk, scope);
    uint64_t offset = v8_scope_name_offset(walk, scope);
    char *name = read_optional_string(walk, v8_field(walk, scope, offset));
    if (!name || *name)
        return name;
    g_free(name);
    return v8_read_string(walk, v8_field(walk, scope, offset + 16)) ?: g_strdup("");
}

/* An ES module's name is a URL. */
static char *read_file(ScriptWalk *walk, uint64_t script)
{
    g_autofree char *name = v8_read_string(walk, v8_field(walk, script, V8_SCRIPT_NAME));
    if (!name || !*name)
        return g_strdup(ANONYMOUS);
    return g_filename_from_uri(name, NULL, NULL) ?: g_steal_pointer(&name);
}

GBytes *v8_read_function(ScriptWalk *walk, uint64_t shared)
{
    uint64_t script = v8_script(walk, shared);
    g_autofree char *name = read_name(walk, shared);
    if (!name)
        return NULL;
    g_autofree char *file = read_file(walk, script);
    ScriptFrame source = {
        .object = script, .fingerprint = v8_integer(walk, script, V8_SCRIPT_ID), .kind = V8_SOURCE};
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%s%c%s%c", *name ? name : ANONYMOUS, '\0', file, '\0');
    return g_string_free_to_bytes(g_string_append_len(text, (const char *)&source, sizeof source));
}

typedef struct {
    GArray *words;
    uint32_t position;
    uint16_t previous;
} Lines;

static void find_line_ends(void *data, const uint16_t *units, size_t count)
{
    Lines *lines = data;
    for (size_t i = 0; i < count && lines->words->len < MAX_LINES; i++, lines->position++) {
        uint16_t unit = units[i];
        if (unit == '\r' || (unit == '\n' && lines->previous != '\r') || (unit | 1) == 0x2029)
            g_array_append_val(lines->words, lines->position);
        lines->previous = unit;
    }
}

GBytes *v8_read_source(ScriptWalk *walk, const ScriptFrame *key)
{
    uint64_t script = key->object;
    if (v8_type(walk, script) != V8_LAYOUT(walk)->script_type ||
        v8_integer(walk, script, V8_SCRIPT_ID) != key->fingerprint)
        return NULL;
    g_autoptr(GArray) words = g_array_set_size(g_array_new(FALSE, FALSE, sizeof(uint32_t)), 2);
    Lines lines = {.words = words};
    if (!v8_visit_string(walk, v8_field(walk, script, V8_SCRIPT_SOURCE), MAX_SOURCE_UNITS,
                         find_line_ends, &lines))
        return NULL;
    g_array_index(words, uint32_t, 0) = 1 + v8_integer(walk, script, V8_SCRIPT_LINE_OFFSET);
    g_array_index(words, uint32_t, 1) = lines.position;
    return g_bytes_new(words->data, words->len * sizeof(uint32_t));
}

static uint32_t find_line(Cursor source, int64_t position)
{
    int64_t first_line = (int32_t)cursor_u32(&source), length = cursor_u32(&source);
    if (source.failed || position < 0 || position > length)
        return 0;
    Cursor ends = cursor_slice(&source, cursor_remaining(&source));
    size_t low = 0;
    for (size_t high = ends.size / sizeof(uint32_t); low < high;) {
        size_t middle = (low + high) / 2;
        cursor_seek(&ends, middle * sizeof(uint32_t));
        if (cursor_u32(&ends) < position)
            low = middle + 1;
        else
            high = middle;
    }
    return MAX(first_line + (int64_t)low, 0);
}

FrameName v8_name_function(ScriptNamer *namer, const ScriptFrame *key, int64_t position)
{
    Cursor function = namer->find(namer, key);
    FrameName name = {0};
    name.function = cursor_string(&function);
    name.file = cursor_string(&function);
    ScriptFrame source;
    cursor_copy(&function, &source, sizeof source);
    if (function.failed)
        return (FrameName){0};
    name.line = find_line(namer->find(namer, &source), position);
    return name;
}
