/* Go's own table of functions, lines and frame sizes (the pclntab), which its runtime needs and so
 * stripping keeps. Reads those of Go 1.16 and later. Addresses are link-time addresses, and strings
 * last as long as the image. */
#pragma once

#include "elf/image.h"

typedef struct GoTable GoTable;

/* Borrows the image. NULL if it holds no Go code, which is quick to tell. */
GoTable *go_table_new(Image *image);
void go_table_free(GoTable *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GoTable, go_table_free)

typedef struct {
    uint64_t start;
    uint64_t end; /* the next function's start, so padding is included */
    const char *name;
    bool is_top_frame;         /* TOPFRAME: a stack starts here, and it has no caller */
    bool writes_stack_pointer; /* SPWRITE: it switches stacks, so its deltas may not hold */
    Cursor record;             /* the table's own */
} GoFunction;

/* The function that covers `address` or else the next one. False if there is neither. */
bool go_table_find(const GoTable *table, uint64_t address, GoFunction *function);

/* A walk over the ranges of a function in which some value is constant:
 *     for (GoRanges ranges = go_table_stack_deltas(table, &function); go_ranges_next(&ranges);) */
typedef struct {
    uint64_t start;
    uint64_t end;
    int32_t value;
    /* The rest is the walk's own. */
    Cursor program;
    uint64_t limit;
    uint8_t instruction_bytes;
} GoRanges;

bool go_ranges_next(GoRanges *ranges);

/* The pcsp table: how many bytes the stack pointer lies below its value at the function's entry.
 * It has no ranges for C code that Go's linker has put in the table. */
GoRanges go_table_stack_deltas(const GoTable *table, const GoFunction *function);

/* Appends a FrameName to `names` for each function at `address`, innermost inlined one first. */
void go_table_sources(const GoTable *table, const GoFunction *function, uint64_t address,
                      GArray *names);
