/* The parts of `sonde report`. Each renders its share of one Report as text and as JSON.
 *
 * To add one: write its file, declare it here and list it in report.c. */
#pragma once

#include "analysis/report.h"
#include "cli/json.h"
#include "cli/page.h"

typedef struct {
    /* Tables have at most `row_limit` rows. */
    void (*print)(const Report *report, const Page *page, guint row_limit);
    void (*add_json)(const Report *report, json_t *root);
} ReportSection;

extern const ReportSection section_capture;
extern const ReportSection section_events;
extern const ReportSection section_findings;
extern const ReportSection section_functions;
extern const ReportSection section_java;
extern const ReportSection section_memory;
extern const ReportSection section_paths;
extern const ReportSection section_requests;
extern const ReportSection section_pipelines;
extern const ReportSection section_spans;
extern const ReportSection section_system;
extern const ReportSection section_syscalls;
extern const ReportSection section_tasks;
extern const ReportSection section_off_cpu;
extern const ReportSection section_scheduler;
extern const ReportSection section_values;

/* Of all sections. */
json_t *report_to_json(const Report *report);

#define REPORT_WEIGHT_COLUMNS 18

/* Starts a table's row, in REPORT_WEIGHT_COLUMNS: the share, then the samples, time or bytes. */
void report_print_weight(const Report *report, const Page *page, int64_t weight);

/* The heading of that second column. */
const char *report_weight_title(const Report *report);
