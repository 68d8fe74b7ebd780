/* The slowest block requests. */
#include "base/units.h"
#include "cli/report_section.h"

#define DEVICE_COLUMNS 10
#define THREAD_COLUMNS 16
#define PLACE_COLUMNS (PAGE_COLUMNS - 38 - DEVICE_COLUMNS - THREAD_COLUMNS)

static const SlowRequests *find_requests(const Report *report)
{
    return report->schedule && report->schedule->requests.count ? &report->schedule->requests
                                                                : NULL;
}

static void print_requests(const Report *report, const Page *page, guint row_limit)
{
    const SlowRequests *requests = find_requests(report);
    if (!requests)
        return;
    g_autofree char *remark = g_strdup_printf(
        "of %s, whose median is %s; from queueing to completion", units_count(requests->count).text,
        units_duration(requests->median_ns).text);
    page_heading(page, "Slowest block requests", remark);
    page_put(page, STYLE_FAINT,
             "   latency        at      size  kind  device    thread          waiting in");
    fputc('\n', page->stream);
    for (guint i = 0; i < MIN(requests->slowest->len, (row_limit + 1) / 2); i++) {
        const SlowRequest *slow = &g_array_index(requests->slowest, SlowRequest, i);
        const BlockRequest *request = &slow->request;
        fprintf(page->stream, " %9s %9s %9s  %-5s ", units_duration(request->duration_ns).text,
                units_duration(request->start_ns - report->profile->recording->start_ns).text,
                units_size(request->size_bytes).text, request->is_write ? "write" : "read");
        page_cell(page, STYLE_PLAIN, slow->device, DEVICE_COLUMNS);
        page_cell(page, STYLE_FAINT, slow->thread->name, THREAD_COLUMNS);
        g_autofree char *place = page_call_path(slow->place, PLACE_COLUMNS);
        page_line(page, STYLE_PLAIN, slow->place->len ? place : "-");
    }
}

static void add_requests(const Report *report, json_t *root)
{
    const SlowRequests *requests = find_requests(report);
    if (!requests)
        return;
    const Recording *recording = report->profile->recording;
    json_t *rows = json_array();
    for (guint i = 0; i < requests->slowest->len; i++) {
        const SlowRequest *slow = &g_array_index(requests->slowest, SlowRequest, i);
        const BlockRequest *request = &slow->request;
        json_array_append_new(rows,
                              json_pack("{sI sI sI sb so so si so}", "start_ns",
                                        (json_int_t)(request->start_ns - recording->start_ns),
                                        "duration_ns", (json_int_t)request->duration_ns,
                                        "size_bytes", (json_int_t)request->size_bytes, "is_write",
                                        request->is_write, "device", json_text(slow->device),
                                        "thread", json_text(slow->thread->name), "tid",
                                        slow->thread->tid, "functions", json_texts(slow->place)));
    }
    json_object_set_new(root, "block_requests",
                        json_pack("{sI sI so}", "count", (json_int_t)requests->count, "p50_ns",
                                  (json_int_t)requests->median_ns, "slowest", rows));
}

const ReportSection section_requests = {print_requests, add_requests};
