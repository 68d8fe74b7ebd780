#include "runtimes/lua/binary.h"
#include "runtimes/lua/function.h"
#include "runtimes/lua/walker.h"

#define FAR_LINE INT8_MIN

static void attach(RuntimeInstance *instance)
{
    const LuaFacts *facts = (const LuaFacts *)instance->facts->data;
    const CodeRange *loop = &facts->loop.hot;
    *(LuaProcess *)instance->process.data =
        (LuaProcess){loop->start + instance->load_bias, loop->end - loop->start, facts->layout};
}

/* Reads an array of the prototype in view. It is empty if that fails. */
static GBytes *read_array(ScriptWalk *walk, uint64_t pointer, uint64_t count_field,
                          size_t item_size)
{
    size_t count = (uint32_t)walk_field(LUA_OBJECT_VIEW(walk), count_field);
    size_t size = MIN(count, LUA_MAX_INSTRUCTIONS) * MIN(item_size, sizeof(uint64_t));
    void *bytes = g_malloc(size);
    bool is_read = walk_read(walk, walk_field(LUA_OBJECT_VIEW(walk), pointer), bytes, size);
    return g_bytes_new_take(bytes, is_read ? size : 0);
}

/* From 5.4, a line is a byte to add to the one before. Where that would not do, and now and then
 * anyway, it is the next of the far lines, each of which is an instruction and its line. */
static void append_lines(GArray *lines, ScriptWalk *walk, uint64_t proto, uint32_t line)
{
    const LuaLayout *layout = LUA_LAYOUT(walk);
    g_autoptr(GBytes) near_bytes = read_array(walk, proto + layout->proto_lines,
                                              proto + layout->proto_line_count, layout->line_size);
    g_autoptr(GBytes) far_bytes =
        read_array(walk, proto + layout->proto_far_lines, proto + layout->proto_far_line_count,
                   layout->proto_far_lines ? sizeof(uint64_t) : 0);
    Cursor near = cursor_over_bytes(near_bytes), far = cursor_over_bytes(far_bytes);
    g_array_append_val(lines, line);
    while (cursor_remaining(&near) && !far.failed) {
        int8_t step = layout->proto_far_lines ? (int8_t)cursor_u8(&near) : 0;
        if (!layout->proto_far_lines)
            line = cursor_u32(&near);
        else
            line = step == FAR_LINE ? cursor_u64(&far) >> 32 : line + step;
        g_array_append_val(lines, line);
    }
}

static GBytes *read_function(const RuntimeInstance *instance, ScriptMemory *memory,
                             const ScriptFrame *frame)
{
    ScriptWalk walk = {.process = instance->process, .memory = memory};
    const LuaLayout *layout = LUA_LAYOUT(&walk);
    WalkView *view = LUA_OBJECT_VIEW(&walk);
    uint64_t proto = frame->object;
    if (!walk_view(&walk, view, proto, layout->proto_size, 0) ||
        lua_fingerprint(&walk, proto) != frame->fingerprint)
        return NULL;
    uint64_t source = walk_field(view, proto + layout->proto_source);
    g_autoptr(GArray) lines = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    LuaFunction function = {source ? source + layout->string_data : 0,
                            lua_string_length(&walk, source),
                            walk_field(view, proto + layout->proto_first_line),
                            walk_field(view, proto + layout->proto_last_line), lines};
    append_lines(lines, &walk, proto, function.first_line);
    return lua_function_describe(&function, memory);
}

static void place(const RuntimeInstance *instance, const ScriptStacks *stacks, uint32_t *hosts)
{
    loop_place_frames(&((const LuaFacts *)instance->facts->data)->loop, instance->load_bias, stacks,
                      hosts);
}

const Runtime lua_runtime = {
    .name = "lua",
    .language = LANGUAGE_LUA,
    .files =
        (const char *const[]){"lua", "lua5*", "lua-5*", "liblua.*", "liblua5*", "liblua-5*", NULL},
    .functions = (const char *const[]){"lua_*", "lua[A-Z]_*", NULL},
    .inspect = lua_inspect,
    .attach = attach,
    .read_function = read_function,
    .name_frame = lua_name_frame,
    .place = place,
};
