/* What the files of the report's span section share. */
#pragma once

#include "base/units.h"
#include "cli/report_section.h"

#define REPORT_HISTOGRAM_ROWS 10

/* "15.6ms" and "4,000", with "~" before an estimate. */
UnitsText report_tight_duration(int64_t duration_ns, bool is_estimated);
UnitsText report_scaled_count(int64_t count, bool is_estimated);

/* A new array of those chosen SpanSummaries that pass a test. */
GPtrArray *report_chosen_spans(const Report *report, bool (*applies)(const SpanSummary *));

/* "15.6 ms, at 1.20 s on control (tid 812)", as a new string. */
char *report_describe_example(const Report *report, const SpanExample *example);

void report_print_span_details(const Report *report, const Page *page, guint row_limit);
void report_add_spans_json(const Report *report, json_t *root);
