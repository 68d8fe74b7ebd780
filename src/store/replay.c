#include "store/replay.h"

#define SPANS_PER_CALL 512
#define MAX_TIME_NS (INT64_C(1) << 61)

typedef struct {
    const Filter *filter;
    Sink *sink;
    const Thread *thread; /* of the last row, since runs of rows share them */
    const Probe *probe;
} Replay;

static bool find_ids(Replay *replay, int64_t thread_id, int64_t probe_id)
{
    const Recording *recording = replay->filter->recording;
    if (!replay->thread || replay->thread->id != thread_id)
        replay->thread = recording_thread(recording, thread_id);
    if (!replay->probe || replay->probe->id != probe_id)
        replay->probe = recording_probe(recording, probe_id);
    return replay->thread && replay->probe;
}

static bool is_time(int64_t time_ns)
{
    return time_ns >= 0 && time_ns < MAX_TIME_NS;
}

static bool is_accepted(const Replay *replay, int64_t time_ns)
{
    return !replay->filter->narrows || filter_accepts(replay->filter, time_ns, replay->thread, -1);
}

static Span span_at(int64_t *const *columns, size_t row)
{
    int64_t duration_ns = columns[SPANS_DURATION][row];
    return (Span){.start_ns = columns[SPANS_START][row],
                  .duration_ns = duration_ns,
                  .self_ns = (int64_t)((uint64_t)duration_ns - columns[SPANS_INNER][row]),
                  .argument = columns[SPANS_ARGUMENT][row],
                  .probe_id = columns[SPANS_PROBE][row],
                  .weight = columns[SPANS_WEIGHT][row],
                  .depth = columns[SPANS_DEPTH][row],
                  .flags = columns[SPANS_FLAGS][row]};
}

static bool replay_spans(Replay *replay, const Batch *batch)
{
    int64_t *const *columns = batch->columns;
    Span spans[SPANS_PER_CALL];
    SpanBatch run = {.spans = spans};
    for (size_t row = 0; row < batch->row_count; row++) {
        Span span = span_at(columns, row);
        if (!find_ids(replay, columns[SPANS_THREAD][row], columns[SPANS_PROBE][row]) ||
            !is_time(span.start_ns) || !is_time(span.duration_ns) || !span.weight)
            return false;
        if (!is_accepted(replay, span.start_ns))
            continue;
        if (run.count == SPANS_PER_CALL || (run.count && run.thread_id != replay->thread->id)) {
            replay->sink->spans(replay->sink, &run);
            run.count = 0;
        }
        run.thread_id = replay->thread->id;
        spans[run.count++] = span;
    }
    if (run.count)
        replay->sink->spans(replay->sink, &run);
    return true;
}

static bool replay_counters(Replay *replay, const Batch *batch)
{
    int64_t *const *columns = batch->columns;
    for (size_t row = 0; row < batch->row_count; row++) {
        CounterReading reading = {columns[COUNTERS_TIME][row], columns[COUNTERS_THREAD][row],
                                  columns[COUNTERS_PROBE][row], columns[COUNTERS_VALUE][row]};
        if (!find_ids(replay, columns[COUNTERS_THREAD][row], columns[COUNTERS_PROBE][row]) ||
            !is_time(reading.time_ns))
            return false;
        if (is_accepted(replay, reading.time_ns))
            replay->sink->counter(replay->sink, &reading);
    }
    return true;
}

static bool replay_tallies(Replay *replay, const Batch *batch)
{
    int64_t *const *columns = batch->columns;
    for (size_t row = 0; row < batch->row_count; row++) {
        Tally tally = {columns[TALLIES_TIME][row], columns[TALLIES_THREAD][row],
                       columns[TALLIES_PROBE][row], columns[TALLIES_VALUE][row],
                       columns[TALLIES_COUNT][row]};
        if (!find_ids(replay, columns[TALLIES_THREAD][row], columns[TALLIES_PROBE][row]) ||
            !is_time(tally.time_ns) || tally.count <= 0)
            return false;
        if (is_accepted(replay, tally.time_ns))
            replay->sink->tally(replay->sink, &tally);
    }
    return true;
}

static bool replay_timeline(Replay *replay, TimelineId timeline,
                            bool (*replay_batch)(Replay *, const Batch *), GError **error)
{
    const Filter *filter = replay->filter;
    g_autoptr(Scan) scan = scan_new(filter->recording, timeline, filter->from_ns, filter->to_ns);
    const Batch *batch;
    while (scan_next(scan, &batch, error)) {
        if (!batch)
            return true;
        if (!replay_batch(replay, batch))
            return recording_fail_damaged(filter->recording, "a probe's record is invalid", error);
    }
    return false;
}

bool recording_replay(const Filter *filter, Sink *sink, GError **error)
{
    Replay replay = {.filter = filter, .sink = sink};
    return (!sink->spans || replay_timeline(&replay, TIMELINE_SPANS, replay_spans, error)) &&
           (!sink->counter ||
            replay_timeline(&replay, TIMELINE_COUNTERS, replay_counters, error)) &&
           (!sink->tally || replay_timeline(&replay, TIMELINE_TALLIES, replay_tallies, error));
}
