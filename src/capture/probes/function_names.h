/* Names the functions that the hooks report as places in files, through a symbols worker. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct FunctionNames FunctionNames;

FunctionNames *function_names_new(void);
void function_names_free(FunctionNames *names);

/* As the target tells it. */
typedef struct {
    int32_t pid;
    const char *path;
    uint64_t inode;
    uint64_t file_offset;
} FunctionPlace;

typedef struct {
    const char *function; /* demangled */
    const char *symbol;   /* the linkage name; may be NULL */
} FunctionName;

/* The result lasts as long as `names`. Fails if the file is gone, replaced or has no symbol. */
const FunctionName *function_names_find(FunctionNames *names, const FunctionPlace *place,
                                        GError **error);
