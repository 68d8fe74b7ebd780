/* Finds the JVMs among the target's processes, and unwinds their generated code for the stack
 * builder. It needs no agent, and belongs to the sequencer's thread. */
#pragma once

#include "capture/tasks.h"
#include "runtimes/jvm/jvm.h"

typedef struct Jvms Jvms;

/* It observes `tasks`. */
Jvms *jvms_new(Tasks *tasks, Sink *warnings, JvmSymbolLimits limits);
void jvms_free(Jvms *jvms);

/* For a process that has run generated code. NULL if it is no JVM, or one that cannot be read. The
 * result is valid while the current event is handled. */
Jvm *jvms_find(Jvms *jvms, const TaskProcess *process);

/* For a run without end: call it every few seconds, to give back what is not in use. */
void jvms_tidy(Jvms *jvms);
