/* Names frames from their code objects: Runtime's read_function and name_frame. */
#pragma once

#include "runtimes/runtime.h"

GBytes *python_read_code(const RuntimeInstance *instance, ScriptMemory *memory,
                         const ScriptFrame *frame);

void python_name_frame(const RuntimeInstance *instance, ScriptMemory *memory, Cursor code,
                       const ScriptFrame *frame, ScriptNamer *namer);
