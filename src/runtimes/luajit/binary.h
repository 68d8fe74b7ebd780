/* Recognises LuaJIT in a binary, which may be a host that is stripped of every symbol. */
#pragma once

#include "runtimes/luajit/layout.h"
#include "runtimes/runtime.h"

/* Leaves a LuajitProcess with link-time addresses in facts->data. */
bool luajit_inspect(const Inspected *binary, RuntimeFacts *facts);

const LuajitLayout *luajit_layout(void);
