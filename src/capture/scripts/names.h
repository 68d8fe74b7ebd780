/* Turns ScriptFrames into named frames, and remembers them, for all processes. It belongs to one
 * thread. */
#pragma once

#include "runtimes/runtime.h"

typedef struct ScriptNaming ScriptNaming;

ScriptNaming *script_naming_new(void);
void script_naming_free(ScriptNaming *naming);

/* Appends its Frames, innermost first. One that cannot be read is the unknown frame. */
void script_naming_append(ScriptNaming *naming, const RuntimeInstance *instance,
                          ScriptMemory *memory, const ScriptFrame *frame, GArray *frames);

/* For a run without end: keeps it small. Unless the set is NULL, it forgets all but the
 * interpreters of these generations. */
void script_naming_tidy(ScriptNaming *naming, GHashTable *generations);
