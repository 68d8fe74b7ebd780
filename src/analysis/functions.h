/* Gives each function of a recording's frames a small id. Functions are found as they are asked
 * for. The table owns their strings, which are printable. */
#pragma once

#include "store/recording.h"

typedef enum {
    FUNCTION_NATIVE,
    FUNCTION_INLINED, /* wherever it has been seen */
    FUNCTION_UNNAMED,
    FUNCTION_KERNEL,
    FUNCTION_SCRIPT,
    FUNCTION_MARKER, /* no code: a process, or "[truncated]" */
} FunctionKind;

typedef struct {
    const char *name;
    const char *binary; /* its path; "" for a marker */
    FunctionKind kind;
    const char *home; /* the file that defines it, in any bytes; NULL where unknown */
} Function;

typedef enum {
    FUNCTIONS_BY_NAME,
    FUNCTIONS_BY_PLACE, /* by name, binary and, where it is known, source file */
} FunctionIdentity;

typedef struct Functions Functions;

Functions *functions_new(const Recording *recording, FunctionIdentity identity);
void functions_free(Functions *functions);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Functions, functions_free)

/* The id of one of a frame's functions, counted from the innermost. Ids count from 0. */
uint32_t functions_of_frame(Functions *functions, const RecordedFrame *frame, size_t position);
uint32_t functions_marker(Functions *functions, const char *name);

/* The id of a function from another table, whose binary's path it borrows. */
uint32_t functions_adopt(Functions *functions, Function function);

uint32_t functions_count(const Functions *functions);
Function functions_get(const Functions *functions, uint32_t id);
