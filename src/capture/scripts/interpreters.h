/* Finds the runtimes in the target's processes, has them walked, and gives stacks their script
 * frames. It belongs to the sequencer's thread. */
#pragma once

#include "capture/source.h"

/* What a walker found. */
typedef struct {
    ScriptOutcome outcome;
    const ScriptFrame *frames;
    const ScriptExcerpt *excerpts;
    size_t excerpt_count;
} ScriptTrace;

/* It observes `tasks`. `unwanted` has a bit for each RuntimeId that is switched off. */
Interpreters *interpreters_new(Tasks *tasks, Sink *warnings, uint32_t unwanted);
void interpreters_free(Interpreters *interpreters);

/* Gives the walkers a process, or with NULL takes it away. Until one is set, nothing is walked. */
typedef bool (*ScriptPublisher)(void *data, int32_t pid, const ScriptProcess *process);
void interpreters_publish_to(Interpreters *interpreters, ScriptPublisher publish, void *data);

/* Says that code in the mapping has run, so that a runtime is found in a file of any name. */
void interpreters_notice(Interpreters *interpreters, int32_t pid, const Mapping *mapping);

/* True if the process has a runtime that the walkers follow. */
bool interpreters_is_walked(const Interpreters *interpreters, int32_t pid);

/* A thread as it was when it blocked. */
typedef struct {
    const UnwindState *registers;
    uint64_t thread_pointer;
    uint32_t switch_count; /* as procfs_count_switches() */
} BlockedThread;

/* Walks it in the host; false if its process is not walked, or it has woken since. Only with true
 * is the trace set, and it is valid until the next call. */
bool interpreters_walk(Interpreters *interpreters, const TaskThread *thread,
                       const BlockedThread *blocked, ScriptTrace *trace);

/* The stack that `builder` has just ended, with its script frames; valid until the next call. */
Stack interpreters_merge(Interpreters *interpreters, const TaskThread *thread,
                         const StackBuilder *builder, Stack stack, const ScriptTrace *trace);

/* True if the process has a runtime, which the walkers did not know of when they made the trace. */
bool interpreters_came_late(const Interpreters *interpreters, int32_t pid,
                            const ScriptTrace *trace);

/* For a run without end: call it every few seconds, to give back what is not in use. */
void interpreters_tidy(Interpreters *interpreters);
