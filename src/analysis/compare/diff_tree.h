/* Both sides' call trees as one, for a differential flame graph. */
#pragma once

#include "analysis/compare/diff.h"

typedef struct {
    /* Its totals are the mean of the runs after, in the unit of the profile's figure, each scaled
     * to the same work. What only ran before has a total of 0. */
    CallTree *tree;
    GArray *before;   /* int64_t, beside the nodes */
    const char *unit; /* as from profile_weight_unit() */
} DiffTree;

DiffTree *diff_tree_new(const Diff *diff);
void diff_tree_free(DiffTree *merged);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DiffTree, diff_tree_free)
