/* Renders the explanation of late spans, for `sonde why` and `sonde jitter`. */
#pragma once

#include "analysis/why/why.h"
#include "cli/json.h"
#include "cli/page.h"

void why_print(const Why *why, const Page *page);

/* Prints one object: the members of `more`, whose reference it takes, and then its own. */
void why_print_json(const Why *why, json_t *more, FILE *stream);

/* The same as a new object, with only the worst `miss_limit` misses, and "late_count". */
json_t *why_to_json(const Why *why, guint miss_limit);

/* For a recording that was made from a history: lists its missed deadlines, and counts them. */
bool why_print_history(const Filter *filter, const WhyOptions *options, bool as_json,
                       const Page *page, int64_t *late_count, GError **error);
