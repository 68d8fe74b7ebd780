/* Tells a program's own functions from the plumbing beneath them: the kernel, libc, and the locks
 * and sleeps of language runtimes. Only the former make useful culprits. */
#pragma once

#include "store/recording.h"

typedef struct OwnCode OwnCode;

/* Borrows both. Labels are interned in `strings`, so equal ones are the same pointer. */
OwnCode *own_code_new(const Recording *recording, GStringChunk *strings);
void own_code_free(OwnCode *code);

/* A stack's own functions, innermost first, each once, as "publish_map()". Where it has none, its
 * innermost function stands in. Empty for the id 0. The OwnCode owns the array. */
const GPtrArray *own_code_functions(OwnCode *code, uint32_t stack_id);

/* `position` counts a frame's functions from the innermost. */
bool own_code_is_plumbing(const RecordedFrame *frame, size_t position);

/* A new string: the function's label, with a lambda's cut down to "draw::{lambda#1}". */
char *own_code_name(const RecordedFrame *frame, size_t position);
