#include "capture/gst/rows.h"

void rows_flush(Rows *rows)
{
    if (rows->push_count)
        rows->sink->pipeline_rows(rows->sink, ROWS_PUSHES, rows->pushes, rows->push_count);
    rows->push_count = 0;
}

void rows_add_trip(Rows *rows, uint32_t first_thread_id, const Push *last)
{
    if (!last->origin_ns)
        return;
    if (!rows->frame_probe_id) {
        rows->frame_probe_id = probe_new_id();
        rows->sink->probe(rows->sink, &(Probe){.id = rows->frame_probe_id,
                                               .kind = PROBE_SPAN,
                                               .origin = ORIGIN_GSTREAMER,
                                               .name = FRAME_SPAN_NAME,
                                               .sample_period = 1});
    }
    int64_t duration_ns = MAX(last->start_ns + last->duration_ns - last->origin_ns, 0);
    Span span = {.start_ns = last->origin_ns,
                 .duration_ns = duration_ns,
                 .self_ns = duration_ns,
                 .probe_id = rows->frame_probe_id,
                 .weight = 1,
                 .flags = SPAN_ASYNC |
                          (first_thread_id != last->thread_id ? SPAN_CROSS_THREAD : 0) |
                          (last->flags & PUSH_UNFINISHED ? SPAN_OPEN : 0)};
    rows->sink->spans(rows->sink, &(SpanBatch){first_thread_id, &span, 1});
}
