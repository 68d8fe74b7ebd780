/* Renders a wake-up test's figures. Its overruns are rendered by why_output.h. */
#pragma once

#include "analysis/jitter.h"
#include "cli/json.h"
#include "cli/page.h"

void jitter_print(const Jitter *jitter, const Page *page);

/* A new object. */
json_t *jitter_json(const Jitter *jitter);
