/* The JSON half of the report's section on pipelines. */
#pragma once

#include "cli/report_section.h"

void report_add_pipeline_json(const Report *report, json_t *root);
