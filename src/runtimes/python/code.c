/* A function is kept as its name, its file, its first line and its table of lines. */
#include "runtimes/python/code.h"

#include "runtimes/python/lines.h"
#include "runtimes/python/walker.h"

#define MAX_LINE_TABLE_BYTES (1 << 20)

/* A file name's undecodable bytes are held as U+DC80 to U+DCFF. */
static void append_character(GString *text, gunichar character)
{
    if (character >= 0xdc80 && character <= 0xdcff)
        g_string_append_c(text, (char)character);
    else
        g_string_append_unichar(text,
                                character && g_unichar_validate(character) ? character : 0xfffd);
}

/* Appends it as UTF-8, with a NUL. Its characters are of 1, 2 or 4 bytes and follow its head. Only
 * an instance of a subclass of str is not compact, and that has a pointer to them there. */
static bool append_string(GString *text, ScriptMemory *memory, const PythonLayout *layout,
                          uint64_t string)
{
    uint64_t length = 0;
    uint32_t state = 0;
    if (!script_memory_read(memory, string + layout->string_length, &length, sizeof length) ||
        !script_memory_read(memory, string + layout->string_state, &state, sizeof state))
        return false;
    size_t width = state >> layout->string_kind_bit % 32 & 7;
    uint64_t data = string + layout->string_compact_data;
    if (!(state >> layout->string_compact_bit % 32 & 1))
        data = script_memory_word(memory, data);
    else if (state >> layout->string_ascii_bit % 32 & 1)
        data = string + layout->string_ascii_data;

    uint8_t bytes[4 * PYTHON_MAX_CHARACTERS];
    length = MIN(length, PYTHON_MAX_CHARACTERS);
    if ((width != 1 && width != 2 && width != 4) ||
        !script_memory_read(memory, data, bytes, length * width))
        return false;
    for (size_t i = 0; i < length; i++) {
        gunichar character = 0;
        memcpy(&character, bytes + i * width, width);
        append_character(text, character);
    }
    g_string_append_c(text, '\0');
    return true;
}

/* Without it, the frames have a name but no line. */
static void append_lines(GString *text, ScriptMemory *memory, const PythonLayout *layout,
                         uint32_t first_line, uint64_t lines)
{
    uint64_t size = script_memory_word(memory, lines + layout->object_length);
    if (size > MAX_LINE_TABLE_BYTES)
        return;
    size_t start = text->len;
    g_string_append_len(text, (const char *)&first_line, sizeof first_line);
    g_string_set_size(text, text->len + size);
    if (!script_memory_read(memory, lines + layout->bytes_data, text->str + text->len - size, size))
        g_string_truncate(text, start);
}

GBytes *python_read_code(const RuntimeInstance *instance, ScriptMemory *memory,
                         const ScriptFrame *frame)
{
    ScriptWalk walk = {.process = instance->process, .memory = memory};
    const PythonLayout *layout = PYTHON_LAYOUT(&walk);
    WalkView *view = PYTHON_CODE_VIEW(&walk);
    uint64_t code = frame->object;
    if (!walk_view(&walk, view, code, layout->code_size, 0) ||
        python_fingerprint(&walk, code) != frame->fingerprint)
        return NULL;

    g_autoptr(GString) text = g_string_new(NULL);
    if (!append_string(text, memory, layout,
                       walk_field(view, code + layout->code_qualified_name)) ||
        !append_string(text, memory, layout, walk_field(view, code + layout->code_file)))
        return NULL;
    append_lines(text, memory, layout, walk_field(view, code + layout->code_first_line),
                 walk_field(view, code + layout->code_lines));
    return g_bytes_new(text->str, text->len);
}

void python_name_frame(const RuntimeInstance *instance, G_GNUC_UNUSED ScriptMemory *memory,
                       Cursor code, const ScriptFrame *frame, ScriptNamer *namer)
{
    FrameName name = {0};
    name.function = cursor_string(&code);
    name.file = cursor_string(&code);
    /* From 3.13, a frame of the interpreter's own checks what __init__ returns. Tracebacks hide it.
     */
    if (g_str_equal(name.function, "__init__") && g_str_equal(name.file, "__init__"))
        return;
    uint32_t first_line = cursor_u32(&code);
    name.line =
        python_line(((const PythonProcess *)instance->process.data)->layout.minor,
                    cursor_slice(&code, cursor_remaining(&code)), first_line, frame->position);
    namer->add(namer, &name);
}
