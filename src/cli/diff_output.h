/* A Diff as text and as JSON. A `limit_percent` of NAN is no gate. */
#pragma once

#include "analysis/compare/diff.h"
#include "cli/json.h"
#include "cli/page.h"

void diff_print(const Diff *diff, double limit_percent, guint row_limit, bool shows_all,
                const Page *page);
json_t *diff_to_json(const Diff *diff, double limit_percent);
