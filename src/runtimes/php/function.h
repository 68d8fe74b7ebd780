/* Names PHP's functions: "Class::method", "{closure:LINE}", and "{main}" for a file's own code. */
#pragma once

#include "runtimes/runtime.h"

GBytes *php_read_function(const RuntimeInstance *instance, ScriptMemory *memory,
                          const ScriptFrame *frame);
void php_name_frame(const RuntimeInstance *instance, ScriptMemory *memory, Cursor function,
                    const ScriptFrame *frame, ScriptNamer *namer);
