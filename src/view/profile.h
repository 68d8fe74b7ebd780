/* Profiles as the viewer takes them; docs/api.md has the form. */
#pragma once

#include <jansson.h>

#include "analysis/compare/diff_tree.h"

/* About how many nodes, and rows of weights, a page holds at most. */
#define VIEW_FULL_DETAIL 200000

/* `with_times`, its weights say when they came about, so that a page can choose a range alone. */
json_t *view_profile(const Profile *profile, guint detail, bool with_times, GError **error);

json_t *view_difference(const DiffTree *merged);
