#include "runtimes/lua/function.h"
#include "runtimes/luajit/binary.h"
#include "runtimes/luajit/walker.h"

#define BUILTIN_LINE UINT32_MAX /* a few of the library's functions are written in Lua */

static void attach(RuntimeInstance *instance)
{
    LuajitProcess *process = (LuajitProcess *)instance->process.data;
    *process = *(const LuajitProcess *)instance->facts->data;
    process->machine += instance->load_bias;
    process->trace_entry += instance->load_bias;
}

/* Each instruction but the first has its distance from the first line, in as few bytes as do. */
static void append_lines(GArray *lines, ScriptWalk *walk, uint64_t proto,
                         const LuaFunction *function)
{
    const LuajitLayout *layout = LUAJIT_LAYOUT(walk);
    const WalkView *view = LUAJIT_OBJECT_VIEW(walk);
    uint32_t span = function->last_line - function->first_line;
    uint32_t count = walk_field(view, proto + layout->proto_code_count) - 1;
    size_t width = span <= UINT8_MAX ? 1 : span <= UINT16_MAX ? 2 : 4;
    count = MIN(count, LUA_MAX_INSTRUCTIONS);
    g_autofree uint8_t *distances = g_malloc(count * width);
    if (!walk_read(walk, walk_field(view, proto + layout->proto_lines), distances, count * width))
        return;
    g_array_append_val(lines, function->first_line);
    for (size_t i = 0; i < count; i++) {
        uint32_t line = 0;
        memcpy(&line, distances + i * width, width);
        line += function->first_line;
        g_array_append_val(lines, line);
    }
}

static GBytes *read_function(const RuntimeInstance *instance, ScriptMemory *memory,
                             const ScriptFrame *frame)
{
    ScriptWalk walk = {.process = instance->process, .memory = memory};
    const LuajitLayout *layout = LUAJIT_LAYOUT(&walk);
    WalkView *view = LUAJIT_OBJECT_VIEW(&walk);
    uint64_t proto = frame->object;
    if (!walk_view(&walk, view, proto, layout->proto_size, 0) ||
        luajit_fingerprint(&walk, proto) != frame->fingerprint)
        return NULL;
    uint32_t first_line = walk_field(view, proto + layout->proto_first_line);
    if (first_line == BUILTIN_LINE)
        return g_bytes_new(NULL, 0);
    uint64_t source = walk_field(view, proto + layout->proto_source);
    g_autoptr(GArray) lines = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    LuaFunction function = {source + layout->string_data,
                            (uint32_t)walk_word(&walk, source + layout->string_length), first_line,
                            first_line + walk_field(view, proto + layout->proto_line_span), lines};
    /* Stripped bytecode has no lines at all, so every function would pass for its chunk. */
    if (!walk_field(view, proto + layout->proto_lines))
        function.first_line = LUA_UNKNOWN_LINE;
    append_lines(lines, &walk, proto, &function);
    return lua_function_describe(&function, memory);
}

const Runtime luajit_runtime = {
    .name = "luajit",
    .language = LANGUAGE_LUA,
    .files = (const char *const[]){"luajit*", "libluajit*", NULL},
    .functions = (const char *const[]){"lj_*", NULL},
    .inspect = luajit_inspect,
    .attach = attach,
    .read_function = read_function,
    .name_frame = lua_name_frame,
};
