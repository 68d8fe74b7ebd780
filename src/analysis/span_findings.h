/* What to act on among a recording's spans. */
#pragma once

#include "analysis/findings.h"
#include "analysis/span_statistics.h"

/* The share of `window_ns` that probes took from the thread that bore most, from 0 to 1. */
double span_overhead_share(const SpanStatistics *spans, int64_t window_ns);

void findings_add_spans(GArray *findings, const SpanStatistics *spans, int64_t window_ns);
