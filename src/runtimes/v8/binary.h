/* Finds V8 in a binary, and learns its layout from the metadata that it has for debuggers. */
#pragma once

#include "runtimes/runtime.h"
#include "runtimes/v8/layout.h"

#define V8_MAX_BYTECODES 256
#define V8_OPERAND_SCALES 3

/* Addresses are link-time. */
typedef struct SCRIPT_OVERLAY {
    V8Process process;
    /* In bytes, with operands of each width. All 0 if the table was stripped. */
    uint8_t bytecode_sizes[V8_OPERAND_SCALES][V8_MAX_BYTECODES];
} V8Facts;
_Static_assert(sizeof(V8Facts) <= sizeof((RuntimeFacts *)0)->data, "it fits");

bool v8_inspect(const Inspected *binary, RuntimeFacts *facts);
