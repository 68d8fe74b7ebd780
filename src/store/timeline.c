#include "store/timeline.h"

const Timeline timelines[TIMELINE_COUNT] = {
    [TIMELINE_STACKS] = {"stacks", false, {"id", "caller_id", "frame_id", "end_code"}},
    [TIMELINE_SAMPLES] = {"samples",
                          true,
                          {"monotonic_ns", "interval_ns", "type_code", "thread_id", "cpu",
                           "stack_id", "count", "value"}},
    [TIMELINE_MEMORY] = {"memory",
                         false,
                         {"monotonic_ns", "action_code", "kind_code", "device", "thread_id",
                          "stack_id", "count", "bytes"}},
    [TIMELINE_SPANS] = {"spans",
                        true,
                        {"monotonic_ns", "duration_ns", "inner_ns", "thread_id", "probe_id",
                         "depth", "flags", "weight", "argument"}},
    [TIMELINE_COUNTERS] = {"counters", false, {"monotonic_ns", "thread_id", "probe_id", "value"}},
    [TIMELINE_TALLIES] = {"tallies",
                          false,
                          {"monotonic_ns", "thread_id", "probe_id", "value", "count"}},
    [TIMELINE_ACTORS] = {"actors",
                         false,
                         {"id", "kind_code", "number", "thread_id", "policy_code", "priority",
                          "name_0", "name_1", "name_2", "name_3"}},
    [TIMELINE_STRETCHES] = {"thread_states",
                            true,
                            {"monotonic_ns", "duration_ns", "thread_id", "cpu", "state_code",
                             "actor_id", "stack_id", "continued"}},
    [TIMELINE_INTERRUPTIONS] = {"interruptions",
                                true,
                                {"monotonic_ns", "duration_ns", "thread_id", "cpu", "kind_code",
                                 "actor_id", "stack_id", "count"}},
    [TIMELINE_REQUESTS] = {"block_requests",
                           true,
                           {"monotonic_ns", "duration_ns", "thread_id", "device_id", "size_bytes",
                            "is_write"}},
    [TIMELINE_FREQUENCIES] = {"cpu_frequencies", false, {"monotonic_ns", "cpu", "frequency_khz"}},
    [TIMELINE_SYSCALLS] = {"syscalls",
                           true,
                           {"monotonic_ns", "duration_ns", "thread_id", "name_id", "file_id",
                            "errno", "request", "count", "total_ns", "max_ns", "bytes"}},
    [TIMELINE_SLOW_SYSCALLS] = {"slow_syscalls",
                                true,
                                {"monotonic_ns", "duration_ns", "thread_id", "name_id", "file_id",
                                 "errno", "stack_id"}},
    [TIMELINE_PUSHES] = {"pushes",
                         true,
                         {"monotonic_ns", "duration_ns", "own_ns", "wait_ns", "work_ns",
                          "transit_ns", "origin_ns", "thread_id", "link_id", "stream_id", "count",
                          "size_bytes", "flags"}},
    [TIMELINE_BUFFER_DETAILS] = {"buffer_details",
                                 false,
                                 {"monotonic_ns", "link_id", "pts_ns", "dts_ns", "duration_ns",
                                  "offset", "offset_end", "size_bytes", "flags",
                                  "reference_count"}},
    [TIMELINE_QUEUE_LEVELS] = {"queue_levels",
                               true,
                               {"monotonic_ns", "duration_ns", "element_id", "buffers",
                                "size_bytes", "span_ns", "is_full", "dropped"}},
    [TIMELINE_STATE_CHANGES] = {"state_changes",
                                false,
                                {"monotonic_ns", "element_id", "from_code", "to_code",
                                 "result_code"}},
    [TIMELINE_PIPELINE_READINGS] = {"pipeline_readings",
                                    true,
                                    {"monotonic_ns", "duration_ns", "measure_code", "subject",
                                     "value"}},
    [TIMELINE_THREAD_LOADS] = {"thread_loads",
                               true,
                               {"monotonic_ns", "duration_ns", "thread_id", "cpu", "cpu_ns"}},
    [TIMELINE_READINGS] = {"readings",
                           true,
                           {"monotonic_ns", "duration_ns", "series_id", "thread_id", "amount",
                            "base"}},
    [TIMELINE_EVENT_FIELDS] =
        {"event_fields",
         false,
         {"monotonic_ns", "serial", "type_code", "thread_id", "cpu", "stack_id", "weight",
          "position", "value"}},
    [TIMELINE_COVERAGE] = {"coverage",
                           true,
                           {"monotonic_ns", "duration_ns", "host_id", "frequency_hz"}},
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
