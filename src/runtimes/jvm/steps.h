/* The steps from a JVM's frames to their callers, over a copy of the stack. */
#pragma once

#include "runtimes/jvm/code_cache.h"
#include "unwind/copy.h"

typedef struct {
    const Hotspot *hotspot;
    CodeCache *code;
    Binary *names;
    uint64_t call_stub_return; /* where the first of a run of Java frames returns to */
    const StackCopy *copy;
    bool has_left_copy;
    bool has_met_frozen_frames; /* the caller is a virtual thread's, and still in the heap */
    UnwindState state; /* a caller's stack pointer is as it was before any adapter moved it */
    bool callee_is_java;
} JvmWalk;

/* A word of the stack. */
bool jvm_walk_read(JvmWalk *walk, uint64_t address, uint64_t *word);

/* Moves the walk to that caller of its frame, unless no such call could have been made. */
bool jvm_walk_enter(JvmWalk *walk, uint64_t pc, uint64_t stack_pointer, uint64_t frame_pointer,
                    bool callee_is_java);

/* These move the walk on, or give false. The interpreter's sets `frame` if it finds the method. */
bool jvm_step_interpreted(JvmWalk *walk, const Blob *blob, Frame *frame);
bool jvm_step_generated(JvmWalk *walk, const Blob *blob, const Site *site);
bool jvm_step_call_stub(JvmWalk *walk);
