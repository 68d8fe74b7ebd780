/* A profile's stacks merged by function: the root, then processes by name, "[truncated]" where it
 * applies, then functions, inlined ones too. Building it takes time linear in its size. */
#pragma once

#include "analysis/functions.h"
#include "store/profile.h"

/* Nodes refer to each other by position. The root is at 0, which in a link means none. */
typedef struct {
    uint32_t parent;
    uint32_t first_child; /* children are in order of name */
    uint32_t next_sibling;
    uint32_t function_id;
    int64_t total; /* see profile_weight() */
} CallNode;

typedef struct {
    Functions *functions;
    GArray *nodes;
    uint32_t *entry_nodes; /* where each of the profile's entries ends */
    int64_t whole_from;    /* 0 except in an outline */
} CallTree;

CallTree *call_tree_new(const Profile *profile, FunctionIdentity identity, GError **error);

/* For a picture of a huge profile. A node that is lighter than the tree's `whole_from` may lack its
 * children, and its entry then ends there. That is never a ten-thousandth of the profile. */
CallTree *call_tree_new_outline(const Profile *profile, FunctionIdentity identity, GError **error);

/* For a tree that is built by hand: it starts with the root alone. Finishing orders children, and
 * adds to each node's total those of its children, which come after it. */
CallTree *call_tree_new_empty(const Recording *recording, FunctionIdentity identity);
void call_tree_finish(CallTree *tree);

void call_tree_free(CallTree *tree);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CallTree, call_tree_free)

static inline CallNode *call_tree_node(const CallTree *tree, uint32_t position)
{
    return &g_array_index(tree->nodes, CallNode, position);
}

static inline Function call_tree_function(const CallTree *tree, const CallNode *node)
{
    return functions_get(tree->functions, node->function_id);
}

/* The least power of two that the totals of at most `node_limit` nodes reach. */
int64_t call_tree_lightest_kept(const CallTree *tree, size_t node_limit);

/* The node's total less its children's. */
int64_t call_tree_self(const CallTree *tree, const CallNode *node);

/* Steps depth first, from the root at depth 0, and gives NULL at the end. Unless `descend`, it
 * skips what is below `node`. */
const CallNode *call_tree_next(const CallTree *tree, const CallNode *node, bool descend,
                               guint *depth);
