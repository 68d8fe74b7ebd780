/* Maps positions in V8's bytecode and compiled code to functions and places in their source. */
#pragma once

#include "runtimes/runtime.h"

GBytes *v8_read_code(const RuntimeInstance *instance, ScriptMemory *memory,
                     const ScriptFrame *frame);
void v8_name_frame(const RuntimeInstance *instance, ScriptMemory *memory, Cursor code,
                   const ScriptFrame *frame, ScriptNamer *namer);
