/* A summary of counters as text and as JSON, for any command that has one. */
#pragma once

#include "analysis/system/summary.h"
#include "cli/json.h"
#include "cli/page.h"

/* The machine, in a line or two for each device; and a table each of processes and of threads. */
void system_print_machine(const SystemSummary *summary, const Page *page, guint row_limit);
void system_print_tasks(const SystemSummary *summary, const Page *page, guint row_limit);

/* A table of what an agent has stored of pipelines' elements. */
#define ELEMENT_METRIC_PREFIX "pipeline."
void system_print_elements(const SystemSummary *summary, const Page *page, guint row_limit);

json_t *system_to_json(const SystemSummary *summary);
