/* Reads the records that the kernel writes into a perf ring buffer. */
#pragma once

#include <linux/perf_event.h>

#include "base/cursor.h"

/* `body` is the record after its header, valid during the call. */
typedef void (*PerfRecordHandler)(void *data, const struct perf_event_header *header, Cursor body);

/* `page` is the start of the mapping, which has the control page and then the data. */
void perf_ring_drain(struct perf_event_mmap_page *page, PerfRecordHandler handle, void *data);

/* How many records a PERF_RECORD_LOST stands for. */
static inline int64_t perf_ring_lost_count(Cursor body)
{
    cursor_u64(&body); /* the event's id */
    return (int64_t)cursor_u64(&body);
}
