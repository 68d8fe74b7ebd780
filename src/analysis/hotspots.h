/* The functions and call paths that hold a profile's weight. Results borrow from the tree. */
#pragma once

#include "analysis/call_tree.h"

typedef struct {
    Function function;
    int64_t self;  /* as the innermost function */
    int64_t total; /* anywhere in the stack; a recursive function counts once */
    /* Its hottest line: by self weight or, if it has none, by calls. In any bytes, or NULL. */
    const char *file;
    uint32_t line;
} HotFunction;

typedef struct {
    uint32_t node;
    int64_t self;
} HotPath;

/* Every function in the tree as a HotFunction, by falling self and then total. */
GArray *hotspots_functions(const Profile *profile, const CallTree *tree);

/* Orders HotFunctions by falling total. */
int hotspots_compare_total(const void *left, const void *right);

/* The heaviest whole stacks as HotPaths, by falling weight. */
GArray *hotspots_paths(const CallTree *tree, guint limit);
