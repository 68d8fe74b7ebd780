#include "store/timeline.h"

const Timeline timelines[TIMELINE_COUNT] = {
    [TIMELINE_STACKS] = {"stacks", false, {"id", "caller_id", "frame_id", "end_code"}},
    [TIMELINE_SAMPLES] = {"samples",
                          true,
                          {"monotonic_ns", "interval_ns", "type_code", "thread_id", "cpu",
                           "stack_id", "count", "value"}},
    [TIMELINE_SPANS] = {"spans",
                        true,
                        {"monotonic_ns", "duration_ns", "inner_ns", "thread_id", "probe_id",
                         "depth", "flags", "weight", "argument"}},
    [TIMELINE_COUNTERS] = {"counters", false, {"monotonic_ns", "thread_id", "probe_id", "value"}},
    [TIMELINE_TALLIES] = {"tallies",
                          false,
                          {"monotonic_ns", "thread_id", "probe_id", "value", "count"}},
};

size_t timeline_column_count(const Timeline *timeline)
{
    return g_strv_length((char **)timeline->columns);
}

Batch *batch_new(const Timeline *timeline)
{
    Batch *batch = g_new0(Batch, 1);
    batch->column_count = timeline_column_count(timeline);
    for (size_t i = 0; i < batch->column_count; i++)
        batch->columns[i] = g_new(int64_t, CHUNK_MAX_ROWS);
    return batch;
}

void batch_free(Batch *batch)
{
    for (size_t i = 0; i < batch->column_count; i++)
        g_free(batch->columns[i]);
    g_free(batch);
}
