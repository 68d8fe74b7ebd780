#include "analysis/why/evidence.h"

#include "store/sorted_rows.h"

const ThreadEvidence *evidence_thread(const Evidence *evidence, uint32_t thread_id)
{
    const Thread *thread = recording_thread(evidence->recording, thread_id);
    const Thread *first = (const Thread *)evidence->recording->threads->data;
    return thread ? &g_array_index(evidence->threads, ThreadEvidence, thread - first) : NULL;
}

/* These limits keep sums of times from overflowing. */
static bool is_sound(int64_t time_ns, int64_t length_ns)
{
    return (uint64_t)time_ns < UINT64_C(1) << 61 && (uint64_t)length_ns < UINT64_C(1) << 52;
}

/* Each is false for a row that cannot be right. */
typedef bool (*RowReader)(Evidence *evidence, int64_t *const *columns, size_t row);

static bool read_span(Evidence *evidence, int64_t *const *columns, size_t row)
{
    const ThreadEvidence *thread = evidence_thread(evidence, columns[SPANS_THREAD][row]);
    const Probe *probe = recording_probe(evidence->recording, columns[SPANS_PROBE][row]);
    int64_t start_ns = columns[SPANS_START][row], duration_ns = columns[SPANS_DURATION][row];
    if (!thread || !probe || !is_sound(start_ns, duration_ns))
        return false;
    ThreadSpan span = {.start_ns = start_ns,
                       .end_ns = start_ns + duration_ns,
                       .probe = probe,
                       .flags = columns[SPANS_FLAGS][row],
                       .is_sampled = columns[SPANS_WEIGHT][row] > 1};
    g_array_append_val(thread->spans, span);
    evidence->has_gpu_calls |= probe->origin == ORIGIN_GPU;
    return true;
}

/* Without the scheduler's timeline, off-CPU samples still give its longer waits. */
static bool read_wait(Evidence *evidence, int64_t *const *columns, size_t row)
{
    const ThreadSchedule *thread =
        schedule_thread(evidence->schedule, columns[SAMPLES_THREAD][row]);
    const RecordedStack *stack = recording_stack(evidence->recording, columns[SAMPLES_STACK][row]);
    int64_t start_ns = columns[SAMPLES_TIME][row], length_ns = columns[SAMPLES_INTERVAL][row];
    if (!thread || !stack || !is_sound(start_ns, length_ns))
        return false;
    GArray *waits = thread->stretches;
    bool is_one_wait = stack->caller_id && length_ns && columns[SAMPLES_VALUE][row] == length_ns;
    if (!is_one_wait ||
        (waits->len && g_array_index(waits, RecordedStretch, waits->len - 1).end_ns > start_ns))
        return true;
    const char *label = recording_frame(evidence->recording, stack->frame_id)->binary->path;
    RecordedStretch wait = {.start_ns = start_ns,
                            .end_ns = start_ns + length_ns,
                            .stack_id = stack->caller_id,
                            .cpu = -1,
                            .state = g_str_equal(label, OFF_CPU_BLOCKED)    ? STATE_SLEEPING
                                     : g_str_equal(label, OFF_CPU_RUNNABLE) ? STATE_PREEMPTED
                                                                            : STATE_OFF_CPU};
    g_array_append_val(waits, wait);
    return true;
}

static bool read_sample(Evidence *evidence, int64_t *const *columns, size_t row)
{
    if (columns[SAMPLES_TYPE][row] == PROFILE_OFF_CPU && !evidence->has_schedule)
        return read_wait(evidence, columns, row);
    if (columns[SAMPLES_TYPE][row] != PROFILE_CPU || columns[SAMPLES_INTERVAL][row] != 0)
        return true;
    const ThreadEvidence *thread = evidence_thread(evidence, columns[SAMPLES_THREAD][row]);
    ThreadSample sample = {columns[SAMPLES_TIME][row], columns[SAMPLES_VALUE][row],
                           columns[SAMPLES_STACK][row]};
    if (!thread || !recording_stack(evidence->recording, sample.stack_id) ||
        !is_sound(sample.time_ns, sample.cpu_ns))
        return false;
    g_array_append_val(thread->samples, sample);
    return true;
}

typedef struct {
    int64_t from_ns;
    int64_t to_ns;
} Window;

static bool read_timeline(Evidence *evidence, TimelineId id, Window window, RowReader read,
                          GError **error)
{
    g_autoptr(Scan) scan = scan_new(evidence->recording, id, window.from_ns, window.to_ns);
    const Batch *batch;
    while (scan_next(scan, &batch, error)) {
        if (!batch)
            return true;
        for (size_t row = 0; row < batch->row_count; row++) {
            if (!read(evidence, batch->columns, row))
                return recording_fail_damaged(evidence->recording, "an event is invalid", error);
        }
    }
    return false;
}

static int compare_outer_first(const void *a, const void *b)
{
    const ThreadSpan *left = a, *right = b;
    int order = rows_compare_times(&left->start_ns, &right->start_ns);
    return order ? order : rows_compare_times(&right->end_ns, &left->end_ns);
}

/* From a position outwards, the first span that encloses a time; or -1. */
static int32_t enclosing(const ThreadSpan *spans, int32_t position, int64_t time_ns)
{
    while (position >= 0 &&
           (spans[position].end_ns <= time_ns || spans[position].flags & SPAN_ASYNC))
        position = spans[position].parent;
    return position;
}

static void nest(GArray *rows)
{
    rows_sort(rows, compare_outer_first);
    ThreadSpan *spans = (ThreadSpan *)rows->data;
    for (int32_t i = 0; i < (int32_t)rows->len; i++)
        spans[i].parent = enclosing(spans, i - 1, spans[i].start_ns);
}

/* A span that starts within the filter's window is explained to its end. */
static Window widen(const Evidence *evidence, const Filter *filter)
{
    Window window = {filter->from_ns, filter->to_ns};
    for (guint i = 0; filter->to_ns < INT64_MAX && i < evidence->threads->len; i++) {
        GArray *spans = g_array_index(evidence->threads, ThreadEvidence, i).spans;
        for (guint j = 0; j < spans->len; j++) {
            const ThreadSpan *span = &g_array_index(spans, ThreadSpan, j);
            if (span->start_ns >= filter->from_ns && span->start_ns < filter->to_ns)
                window.to_ns = MAX(window.to_ns, span->end_ns);
        }
    }
    return window;
}

static int compare_losses(const void *a, const void *b)
{
    return rows_compare_times(&((const Loss *)a)->start_ns, &((const Loss *)b)->start_ns);
}

static void merge_loss(GArray *merged, const Loss *loss)
{
    Loss *last = merged->len ? &g_array_index(merged, Loss, merged->len - 1) : NULL;
    if (last && loss->start_ns <= last->end_ns)
        last->end_ns = MAX(last->end_ns, loss->end_ns);
    else
        g_array_append_vals(merged, loss, 1);
}

static void merge_losses(Evidence *evidence)
{
    g_autoptr(GArray) losses = g_array_copy(evidence->recording->losses);
    g_array_sort(losses, compare_losses);
    for (guint i = 0; i < losses->len; i++) {
        const Loss *loss = &g_array_index(losses, Loss, i);
        if (loss_is_of_spans(loss))
            merge_loss(evidence->probe_losses, loss);
        /* Only a target's own probes flag each span that a loss touches. The heap's are no
         * part of any turn. */
        if (!g_str_equal(loss->source, "probes") && !g_str_equal(loss->source, "heap"))
            merge_loss(evidence->kernel_losses, loss);
    }
}

/* A driver that spins is not computing. Its samples only say who called it. */
static void give_samples_to_gpu_calls(ThreadEvidence *thread)
{
    guint kept = 0;
    for (guint i = 0; i < thread->samples->len; i++) {
        ThreadSample sample = g_array_index(thread->samples, ThreadSample, i);
        const ThreadSpan *call = evidence_gpu_call_at(thread, sample.time_ns, &(int64_t){0});
        if (call)
            ((ThreadSpan *)call)->stack_id = sample.stack_id;
        else
            g_array_index(thread->samples, ThreadSample, kept++) = sample;
    }
    g_array_set_size(thread->samples, kept);
}

static void clear_thread(void *data)
{
    ThreadEvidence *thread = data;
    g_array_unref(thread->spans);
    g_array_unref(thread->samples);
}

static bool load_trips(Evidence *evidence, const Filter *filter, Window window, GError **error)
{
    Filter widened = *filter;
    widened.to_ns = window.to_ns;
    return !filter->recording->elements->len ||
           (evidence->trips = trips_load(&widened, error)) != NULL;
}

Evidence *evidence_load(const Filter *filter, GError **error)
{
    const Recording *recording = filter->recording;
    g_autoptr(Evidence) evidence = g_new(Evidence, 1);
    *evidence = (Evidence){
        .recording = recording,
        .has_schedule = recording_has_schedule(recording),
        .threads = g_array_new(FALSE, FALSE, sizeof(ThreadEvidence)),
        .kernel_losses = g_array_new(FALSE, FALSE, sizeof(Loss)),
        .probe_losses = g_array_new(FALSE, FALSE, sizeof(Loss)),
    };
    g_array_set_clear_func(evidence->threads, clear_thread);
    for (guint i = 0; i < recording->threads->len; i++) {
        ThreadEvidence thread = {&g_array_index(recording->threads, Thread, i),
                                 g_array_new(FALSE, FALSE, sizeof(ThreadSpan)),
                                 g_array_new(FALSE, FALSE, sizeof(ThreadSample))};
        g_array_append_val(evidence->threads, thread);
    }
    merge_losses(evidence);
    Window window = {filter->from_ns, filter->to_ns};
    if (!read_timeline(evidence, TIMELINE_SPANS, window, read_span, error))
        return NULL;
    window = widen(evidence, filter);
    evidence->schedule = schedule_load(recording, window.from_ns, window.to_ns, error);
    if (!evidence->schedule || !load_trips(evidence, filter, window, error) ||
        !read_timeline(evidence, TIMELINE_SAMPLES, window, read_sample, error))
        return NULL;
    for (guint i = 0; i < evidence->threads->len; i++) {
        ThreadEvidence *thread = &g_array_index(evidence->threads, ThreadEvidence, i);
        nest(thread->spans);
        rows_sort(thread->samples, rows_compare_times);
        if (evidence->has_gpu_calls)
            give_samples_to_gpu_calls(thread);
    }
    return g_steal_pointer(&evidence);
}

void evidence_free(Evidence *evidence)
{
    g_clear_pointer(&evidence->schedule, schedule_free);
    g_clear_pointer(&evidence->trips, trips_free);
    g_array_unref(evidence->threads);
    g_array_unref(evidence->kernel_losses);
    g_array_unref(evidence->probe_losses);
    g_free(evidence);
}

const ThreadSpan *evidence_span_at(const ThreadEvidence *thread, int64_t time_ns, int64_t *until_ns)
{
    const ThreadSpan *spans = (const ThreadSpan *)thread->spans->data;
    guint next = rows_first_after(thread->spans, offsetof(ThreadSpan, start_ns), time_ns);
    if (next < thread->spans->len)
        *until_ns = MIN(*until_ns, spans[next].start_ns);
    int32_t position = enclosing(spans, (int32_t)next - 1, time_ns);
    if (position < 0)
        return NULL;
    *until_ns = MIN(*until_ns, spans[position].end_ns);
    return &spans[position];
}

const ThreadSpan *evidence_gpu_call_at(const ThreadEvidence *thread, int64_t time_ns,
                                       int64_t *until_ns)
{
    const ThreadSpan *span = evidence_span_at(thread, time_ns, until_ns);
    while (span && span->probe->origin != ORIGIN_GPU)
        span = span->parent < 0 ? NULL : &g_array_index(thread->spans, ThreadSpan, span->parent);
    return span;
}

SampleRun evidence_samples(const ThreadEvidence *thread, int64_t from_ns, int64_t to_ns)
{
    guint first = rows_first_after(thread->samples, offsetof(ThreadSample, time_ns), from_ns);
    guint end = rows_first_after(thread->samples, offsetof(ThreadSample, time_ns), to_ns);
    return first < end
               ? (SampleRun){&g_array_index(thread->samples, ThreadSample, first), end - first}
               : (SampleRun){0};
}

bool losses_touch(GArray *losses, int64_t from_ns, int64_t to_ns)
{
    guint next = rows_first_after(losses, offsetof(Loss, end_ns), from_ns - 1);
    return next < losses->len && g_array_index(losses, Loss, next).start_ns <= to_ns;
}
