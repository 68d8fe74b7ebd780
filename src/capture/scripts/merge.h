/* Puts a thread's script frames among its native ones, in the order of their calls. */
#pragma once

#include "model/sample.h"
#include "runtimes/runtime.h"

typedef struct ScriptMerger ScriptMerger;

ScriptMerger *script_merger_new(void);
void script_merger_free(ScriptMerger *merger);

/* `stack` ends with the frames of stacks->natives. The result is valid until the next call. */
Stack script_merge(ScriptMerger *merger, const RuntimeInstance *instance, ScriptMemory *memory,
                   Stack stack, const ScriptStacks *stacks);

/* As script_naming_tidy(). */
void script_merger_tidy(ScriptMerger *merger, GHashTable *generations);
