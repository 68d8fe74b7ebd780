/* `sonde stat --list`: the events that this machine has. */
#pragma once

#include "cli/page.h"

/* `pattern` is a glob or part of a name, or NULL for all. */
void stat_list(const Page *page, const char *pattern, bool as_json);
