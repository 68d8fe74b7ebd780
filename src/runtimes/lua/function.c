/* A function is kept as its name, its file and its lines. */
#include "runtimes/lua/function.h"

#include <sys/stat.h>

#include "base/descriptor.h"
#include "elf/target_file.h"

#define MAX_SOURCE_BYTES (4 << 20)
#define MAX_LINE_BYTES 1024
#define MAX_NAME_BYTES 200
#define QUOTED_BYTES 40 /* of a chunk that has only its text for a name */
#define KEYWORD "function"

static bool is_in_word(char character)
{
    return g_ascii_isalnum(character) || character == '_' || character & 0x80;
}

static bool is_in_name(char character)
{
    return is_in_word(character) || character == '.' || character == ':';
}

/* The start of the line that many further on, or NULL. */
static const char *skip_lines(const char *text, uint32_t count)
{
    for (; text && count; count--)
        text = (text = strchr(text, '\n')) ? text + 1 : NULL;
    return text;
}

/* A new string, in which strings and the comment are blank. */
static char *copy_code(const char *line)
{
    char *code = g_strndup(line, MIN(strcspn(line, "\n"), MAX_LINE_BYTES));
    char quote = '\0';
    for (char *next = code; *next; next++) {
        if (!quote && g_str_has_prefix(next, "--")) {
            *next = '\0';
            break;
        }
        if (!quote) {
            quote = *next == '"' || *next == '\'' ? *next : quote;
        } else if (*next == quote) {
            quote = '\0';
        } else {
            if (*next == '\\' && next[1])
                *next++ = ' ';
            *next = ' ';
        }
    }
    return code;
}

static const char *find_keyword(const char *code, const char *from)
{
    for (const char *found = from; (found = strstr(found, KEYWORD)); found++) {
        if ((found == code || !is_in_word(found[-1])) && !is_in_word(found[strlen(KEYWORD)]))
            return found;
    }
    return NULL;
}

static const char *back_over_spaces(const char *code, const char *at)
{
    while (at > code && g_ascii_isspace(at[-1]))
        at--;
    return at;
}

/* From "NAME = function". */
static char *assigned_name(const char *code, const char *end)
{
    end = back_over_spaces(code, end);
    if (end == code || *--end != '=')
        return NULL;
    end = back_over_spaces(code, end);
    const char *start = end;
    while (start > code && is_in_name(start[-1]))
        start--;
    const char *before = back_over_spaces(code, start);
    /* In "a, b = function" it is a's, unless those are a table's fields. */
    if (before > code && before[-1] == ',' && !memchr(code, '{', before - code) &&
        !memchr(code, '=', before - code))
        return NULL;
    start += strspn(start, ".");
    return start < end ? g_strndup(start, MIN(end - start, MAX_NAME_BYTES)) : NULL;
}

char *lua_defined_name(const char *text, uint32_t first_line, uint32_t last_line)
{
    /* The file may have been edited since it was loaded. */
    const char *first = skip_lines(text, first_line - 1);
    const char *last = skip_lines(first, last_line - first_line);
    if (!last || !memmem(last, strcspn(last, "\n"), "end", strlen("end")))
        return NULL;
    g_autofree char *code = copy_code(first);
    const char *keyword = find_keyword(code, code);
    if (!keyword || find_keyword(code, keyword + 1))
        return NULL;
    const char *name = keyword + strlen(KEYWORD);
    name += strspn(name, " \t");
    size_t length = 0;
    while (length < MAX_NAME_BYTES && is_in_name(name[length]))
        length++;
    return length ? g_strndup(name, length) : assigned_name(code, keyword);
}

static char *read_file(const ScriptMemory *memory, const char *path)
{
    if (!memory->folder)
        return NULL;
    g_autofree char *whole = g_build_filename(*path == '/' ? "/" : memory->folder, path, NULL);
    g_auto(Descriptor) fd = target_file_open(memory->root_fd, whole);
    struct stat file;
    if (fd < 0 || fstat(fd, &file) < 0 || file.st_size > MAX_SOURCE_BYTES)
        return NULL;
    char *text = g_malloc(file.st_size + 1);
    ssize_t size = read(fd, text, file.st_size);
    text[MAX(size, 0)] = '\0';
    return text;
}

/* A source is "@PATH", "=NAME" or the text itself, though many hosts pass a bare path. */
static const char *path_in(const char *source)
{
    bool is_path = *source == '@' || (g_str_has_suffix(source, ".lua") && !strchr(source, '\n'));
    return is_path ? source + (*source == '@' || *source == '=') : NULL;
}

static void append_name(GString *result, const LuaFunction *function, const ScriptMemory *memory,
                        const char *source)
{
    if (function->first_line == 0 || function->first_line == LUA_UNKNOWN_LINE) {
        g_string_append(result, function->first_line ? "<function>" : "<main>");
        return;
    }
    const char *path = path_in(source);
    g_autofree char *contents = path ? read_file(memory, path) : NULL;
    g_autofree char *name =
        lua_defined_name(path ? contents : source, function->first_line, function->last_line);
    if (name)
        g_string_append(result, name);
    else
        g_string_append_printf(result, "<function:%u>", function->first_line);
}

static void append_file(GString *result, const char *source)
{
    if (path_in(source) || *source == '=') {
        g_string_append(result, path_in(source) ?: source + 1);
        return;
    }
    source += strspn(source, " \t\r\n");
    g_string_append_printf(result, "[string \"%.*s\"]",
                           (int)MIN(strcspn(source, "\r\n/();"), QUOTED_BYTES), source);
}

GBytes *lua_function_describe(const LuaFunction *function, ScriptMemory *memory)
{
    size_t size = MIN(function->source_bytes, MAX_SOURCE_BYTES);
    g_autofree char *source = function->source ? g_malloc0(size + 1) : g_strdup("=?");
    if (function->source && !script_memory_read(memory, function->source, source, size))
        return NULL;
    GString *result = g_string_new(NULL);
    append_name(result, function, memory, source);
    g_string_append_c(result, '\0');
    append_file(result, source);
    g_string_append_c(result, '\0');
    return g_string_free_to_bytes(g_string_append_len(
        result, function->lines->data, (gssize)(function->lines->len * sizeof(uint32_t))));
}

void lua_name_frame(G_GNUC_UNUSED const RuntimeInstance *instance,
                    G_GNUC_UNUSED ScriptMemory *memory, Cursor function, const ScriptFrame *frame,
                    ScriptNamer *namer)
{
    FrameName name = {0};
    name.function = cursor_string(&function);
    name.file = cursor_string(&function);
    cursor_take(&function, frame->position * sizeof(uint32_t));
    name.line = cursor_u32(&function);
    if (*name.function)
        namer->add(namer, &name);
}
