/* What the viewer asks of a whole history. Each returns a new object, as docs/api.md describes.
 *
 * `wanted` has only its history and its choices, which stay its own. */
#pragma once

#include "cli/json.h"
#include "cli/serve_parts.h"

/* What the page needs before it asks anything: the name, and the filters that `serve` was given. */
json_t *viewer_history_page(const char *name, const FilterText *given);

/* A history that holds nothing has no times, but a reason. */
json_t *viewer_extent(History *history, GError **error);
json_t *viewer_no_extent(const char *name, const char *reason);

/* It also tells `parts` what it found. */
json_t *viewer_catalog(const Reader *wanted, Parts *parts, GError **error);

/* Each side is such a reader. `ranges`, which may be NULL, and `per` are as `sonde diff` takes
 * them. */
json_t *viewer_diff(const Reader sides[2], const char *const ranges[2], const char *per,
                    GError **error);
