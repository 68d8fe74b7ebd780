#include "planted_memory.h"
#include "runtimes/lua/function.h"
#include "runtimes/lua/layouts.h"
#include "unit.h"

#define LOOP 0x555500001000
#define STACK_BYTES 2048
#define MAX_CALLS 4
#define LIGHT_C_FUNCTION_TAG 0x16
#define SOURCE "local function f()\nend\nM.g = function()\nend\n"

typedef struct {
    PlantedMemory *memory;
    const LuaLayout *layout;
    RuntimeInstance instance;
    ScriptWalk walk;
    uint64_t stack;
    uint64_t call; /* the last one planted */
} Lua;

static uint64_t plant_closure(Lua *lua, uint32_t first_line, uint64_t *pc)
{
    const LuaLayout *layout = lua->layout;
    PlantedMemory *memory = lua->memory;
    uint64_t closure = planted_allocate(memory, 512), proto = closure + 64;
    uint64_t code = closure + 256, lines = closure + 272, source = closure + 320;
    planted_put(memory, closure + layout->closure_proto, uint64_t, proto);
    planted_put(memory, proto + layout->proto_code, uint64_t, code);
    planted_put(memory, proto + layout->proto_code_count, uint32_t, 1);
    planted_put(memory, code, uint32_t, layout->call_opcode);
    planted_put(memory, proto + layout->proto_first_line, uint32_t, first_line);
    planted_put(memory, proto + layout->proto_last_line, uint32_t, first_line + 1);
    planted_put(memory, proto + layout->proto_lines, uint64_t, lines);
    planted_put(memory, proto + layout->proto_line_count, uint32_t, 1);
    planted_put(memory, lines, uint32_t, layout->proto_far_lines ? 1 : first_line + 1);
    planted_put(memory, proto + layout->proto_source, uint64_t, source);
    planted_put(memory, source + layout->string_length, uint64_t, strlen(SOURCE));
    planted_write(memory, source + layout->string_data, SOURCE, strlen(SOURCE));
    *pc = code + 4;
    return closure;
}

/* It runs the functions that start on those lines. `at` is its place on the native stack. */
static uint64_t plant_thread(Lua *lua, uint64_t at, const uint32_t *lines, size_t count)
{
    const LuaLayout *layout = lua->layout;
    PlantedMemory *memory = lua->memory;
    uint64_t thread = planted_allocate(memory, 256), values = planted_allocate(memory, 256);
    uint64_t calls = planted_allocate(memory, MAX_CALLS * layout->call_size), pc = 0;
    planted_put(memory, thread + layout->object_tag, uint8_t, layout->thread_tag);
    planted_put(memory, thread + layout->thread_stack, uint64_t, values);
    planted_put(memory, thread + layout->thread_first_call, uint64_t, calls);
    lua->call = layout->call_previous ? thread + layout->thread_first_call : calls;
    planted_put(memory, lua->call + layout->call_function, uint64_t, values);
    for (size_t i = 1; i <= count; i++) {
        uint64_t call = calls + i * layout->call_size, value = values + 16 * i;
        planted_put(memory, value, uint64_t, plant_closure(lua, lines[i - 1], &pc));
        planted_put(memory, value + layout->value_tag, uint8_t, layout->script_tag);
        planted_put(memory, call + layout->call_previous, uint64_t, lua->call);
        planted_put(memory, call + layout->call_function, uint64_t, value);
        planted_put(memory, call + layout->call_pc, uint64_t, pc);
        lua->call = call;
    }
    planted_put(memory, thread + layout->thread_pc, uint64_t, pc);
    planted_put(memory, thread + layout->thread_call, uint64_t, lua->call);
    planted_put(memory, thread + layout->thread_handler, uint64_t, lua->stack + at + 128);
    planted_put(memory, lua->stack + at, uint64_t, LOOP + 1);
    planted_put(memory, lua->stack + at + 64, uint64_t, thread);
    return thread;
}

/* The main thread has resumed a coroutine, whose loop has saved a pointer to the main thread. */
static Lua plant_lua(const LuaLayout *layout)
{
    Lua lua = {planted_memory_new(), layout, .instance.process.runtime = RUNTIME_LUA};
    *(LuaProcess *)lua.instance.process.data = (LuaProcess){LOOP, 4096, *layout};
    lua.stack = planted_allocate(lua.memory, STACK_BYTES);
    lua.walk.registers.registers[ARCH_STACK_POINTER] = lua.stack;
    lua.walk.stack_top = lua.stack + STACK_BYTES;
    uint64_t outer = plant_thread(&lua, 1000, (uint32_t[]){0, 0}, 2);
    uint64_t resume = script_memory_word(&lua.memory->memory, lua.call + layout->call_function);
    planted_put(lua.memory, resume + layout->value_tag, uint8_t, LIGHT_C_FUNCTION_TAG);
    plant_thread(&lua, 16, (uint32_t[]){1, 3, 2}, 3);
    planted_put(lua.memory, lua.stack + 24, uint64_t, outer);
    return lua;
}

#define FILE_NAME "[string \"local function f\"]"

TEST(lua, walks_a_coroutine_and_then_what_resumed_it)
{
    for (size_t i = 0; i < G_N_ELEMENTS(lua_layouts); i++) {
        Lua lua = plant_lua(&lua_layouts[i]);
        planted_assert_walk(lua.memory, &lua.instance, &lua.walk, SCRIPT_WHOLE,
                            "<function:2>:" FILE_NAME ":3 M.g:" FILE_NAME ":4 f:" FILE_NAME
                            ":2 <main>:" FILE_NAME ":1 ");
        g_free(lua.memory);
    }
}

TEST(lua, ends_a_cyclic_or_corrupt_chain_as_broken)
{
    for (size_t i = 0; i < G_N_ELEMENTS(lua_layouts); i++) {
        const LuaLayout *layout = &lua_layouts[i];
        Lua lua = plant_lua(layout);
        uint64_t outermost = lua.call - 2 * (uint64_t)layout->call_size;
        if (layout->call_previous) {
            planted_put(lua.memory, outermost + layout->call_previous, uint64_t, lua.call);
            planted_assert_walk(lua.memory, &lua.instance, &lua.walk, SCRIPT_BROKEN,
                                "<function:2>:" FILE_NAME ":3 M.g:" FILE_NAME ":4 f:" FILE_NAME
                                ":2 ");
        }
        planted_put(lua.memory, outermost + layout->call_pc, uint64_t, 0xdead0000);
        planted_assert_walk(lua.memory, &lua.instance, &lua.walk, SCRIPT_BROKEN,
                            "<function:2>:" FILE_NAME ":3 M.g:" FILE_NAME ":4 ");
        g_free(lua.memory);
    }
}

TEST(lua, survives_any_memory)
{
    for (size_t i = 0; i < G_N_ELEMENTS(lua_layouts); i++) {
        Lua lua = plant_lua(&lua_layouts[i]);
        planted_walk_damaged(lua.memory, &lua.instance, &lua.walk);
        g_free(lua.memory);
    }
}

TEST(lua, takes_a_name_only_from_a_definition_that_leaves_no_doubt)
{
    static const char *const cases[][2] = {
        {"function a.b:c(x) end", "a.b:c"},
        {"  local function größe () end -- a function", "größe"},
        {"M.run=function() error('function \\' function') end", "M.run"},
        {"t = { on_function = function() end }", "on_function"},
        {"t[1].field = function() end", "field"},
        {"local encode, size = function() end, 1", NULL},
        {"t = { a = 1, b = function() end }", "b"},
        {"t[key] = function() end", NULL},
        {"x = y == function() end", NULL},
        {"sort(t, function(a, b) end)", NULL},
        {"function outer() return function() end end", NULL},
        {"function edited()\nend", NULL},
        {"", NULL},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *name = lua_defined_name(cases[i][0], 1, 1);
        g_assert_cmpstr(name, ==, cases[i][1]);
    }
    g_assert_null(lua_defined_name("function f() end", 2, UINT32_MAX));
}
