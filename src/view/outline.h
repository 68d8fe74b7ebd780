/* A call tree cut down to what a page can hold. The lightest branches give way to "[…]", but keep
 * their innermost function, so that every function's self stays right. */
#pragma once

#include <jansson.h>

#include "analysis/call_tree.h"

typedef struct Outline Outline;

/* It has at most three times `node_limit` nodes. Borrows the tree. */
Outline *outline_new(const CallTree *tree, guint node_limit);
void outline_free(Outline *outline);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Outline, outline_free)

/* The outline's node that takes the self weight of one of the tree's. */
uint32_t outline_node(const Outline *outline, uint32_t position);

guint outline_node_count(const Outline *outline);

/* A new object with "functions", "nodes" and "summarised"; see docs/api.md. */
json_t *outline_to_json(const Outline *outline);
