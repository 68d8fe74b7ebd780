/* The rules of thumb for a machine's counters. docs/system.md lists them. */
#pragma once

#include "analysis/findings.h"
#include "analysis/system/summary.h"

/* Appends to an array from findings_new(). */
void findings_add_system(GArray *findings, const SystemSummary *summary);
