/* What the viewer shows of a recording: all at once for a file, or piece by piece for `serve`. */
#pragma once

#include "analysis/why/why.h"
#include "cli/json.h"
#include "cli/reader.h"

/* Each returns a new object, as docs/api.md describes. Lists in the report have at most `row_limit`
 * rows. */
json_t *viewer_info(const Filter *filter, ProfileType type, GError **error);
json_t *viewer_report(const Filter *filter, ProfileType type, guint row_limit, GError **error);

/* Where there is nothing to explain, it has only a note. */
json_t *viewer_why(const Filter *filter, const WhyOptions *options, guint miss_limit);

/* The page with everything in it, summarised until it is under 20 MB. */
bool viewer_write_file(const Reader *reader, const char *path, GError **error);
