/* Recognises CPython in a binary, which may be stripped of all but its exported symbols. */
#pragma once

#include "runtimes/python/layout.h"
#include "runtimes/runtime.h"

typedef struct SCRIPT_OVERLAY {
    uint64_t start;
    uint64_t end;
} CodeRange;

/* In RuntimeFacts.data. Its addresses are link-time ones. */
typedef struct SCRIPT_OVERLAY {
    PythonProcess process;
    CodeRange loop[2]; /* _PyEval_EvalFrameDefault, and its cold part if it was split */
} PythonFacts;

bool python_inspect(const Inspected *binary, RuntimeFacts *facts);

/* NULL if there is none. */
const PythonLayout *python_layout(unsigned minor, bool is_free_threaded);
