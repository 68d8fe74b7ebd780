/* Findings as text and as JSON, for any command that has some. */
#pragma once

#include "analysis/findings.h"
#include "cli/json.h"
#include "cli/page.h"

/* Prints nothing if there are none. */
void findings_print(const GArray *findings, const Page *page);

json_t *findings_json(const GArray *findings);
