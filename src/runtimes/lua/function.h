/* Names the functions of Lua and LuaJIT.
 *
 * Neither keeps a function's name, and what a traceback guesses from the call is wrong after a tail
 * call and missing for a callback. So the name is read where the function is defined: from its
 * file, or from the text that its chunk was loaded from. */
#pragma once

#include "runtimes/runtime.h"

#define LUA_MAX_INSTRUCTIONS (1 << 20)
#define LUA_UNKNOWN_LINE UINT32_MAX

typedef struct {
    uint64_t source; /* the address of the chunk's name or text, or 0 if it was stripped */
    uint64_t source_bytes;
    uint32_t first_line; /* 0 for a chunk's own code */
    uint32_t last_line;
    const GArray *lines; /* uint32_t, by a frame's position */
} LuaFunction;

/* As Runtime.read_function gives it. */
GBytes *lua_function_describe(const LuaFunction *function, ScriptMemory *memory);

void lua_name_frame(const RuntimeInstance *instance, ScriptMemory *memory, Cursor function,
                    const ScriptFrame *frame, ScriptNamer *namer);

/* A new string with the name of the one function that starts on that line of the text, such as
 * "Queue:push". NULL if it has none, or if those lines are not a function's. */
char *lua_defined_name(const char *text, uint32_t first_line, uint32_t last_line);
