/* Unwinds and names the frames of a HotSpot JVM's generated code, from outside and without its
 * help. The frames come from a copy of the stack, and the rest from its memory as it is by now. */
#pragma once

#include "model/frame.h"
#include "runtimes/jvm/limits.h"
#include "runtimes/memory.h"
#include "unwind/copy.h"

typedef struct Jvm Jvm;

/* Borrows `memory` and `names`. The JVM must have begun to generate code. See hotspot_open(). */
Jvm *jvm_new(ScriptMemory *memory, const uint64_t *addresses, Binary *names, JvmSymbolLimits limits,
             GError **error);
void jvm_free(Jvm *jvm);

bool jvm_holds_code(const Jvm *jvm, uint64_t address);
bool jvm_is_full(const Jvm *jvm); /* see JvmSymbolLimits */

/* Appends the Frames of a run of generated code, innermost first, and moves `state` to the native
 * frame that called it. Otherwise it gives false, and says why the stack ends. */
bool jvm_unwind(Jvm *jvm, int64_t time_ns, UnwindState *state, const StackCopy *copy,
                GArray *frames, StackEnd *end);
