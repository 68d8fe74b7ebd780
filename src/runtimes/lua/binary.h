/* Recognises Lua in a binary, which may be a host that is stripped of every symbol. */
#pragma once

#include "runtimes/loops.h"
#include "runtimes/lua/layout.h"

/* In RuntimeFacts.data. */
typedef struct SCRIPT_OVERLAY {
    Loop loop;
    LuaLayout layout;
} LuaFacts;

bool lua_inspect(const Inspected *binary, RuntimeFacts *facts);

/* NULL if there is none. */
const LuaLayout *lua_layout(unsigned minor, unsigned release);
