/* Recognises CPython in a binary, which may be stripped of all but its exported symbols. */
#pragma once

#include "runtimes/loops.h"
#include "runtimes/python/layout.h"

/* In RuntimeFacts.data. Its addresses are link-time ones. */
typedef struct SCRIPT_OVERLAY {
    PythonProcess process;
    Loop loop; /* _PyEval_EvalFrameDefault, up to 3.10 */
} PythonFacts;

bool python_inspect(const Inspected *binary, RuntimeFacts *facts);

/* NULL if there is none. */
const PythonLayout *python_layout(unsigned minor, bool is_free_threaded);
