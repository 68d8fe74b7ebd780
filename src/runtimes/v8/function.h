/* The names of V8's functions, and the lines of their scripts. */
#pragma once

#include "runtimes/v8/positions.h"

/* The frame of kind V8_FUNCTION by which a shared function is looked up. */
ScriptFrame v8_function_key(ScriptWalk *walk, uint64_t shared);

/* For frames of kind V8_FUNCTION and V8_SOURCE. */
GBytes *v8_read_function(ScriptWalk *walk, uint64_t shared);
GBytes *v8_read_source(ScriptWalk *walk, const ScriptFrame *key);

/* Names a function at a position in its script. The strings are the namer's. */
FrameName v8_name_function(ScriptNamer *namer, const ScriptFrame *key, int64_t position);
