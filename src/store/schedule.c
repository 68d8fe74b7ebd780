#include "store/schedule.h"

#include "store/sorted_rows.h"
#include "store/wait_reason.h"

typedef struct {
    Schedule *schedule;
    int64_t from_ns;
    int64_t to_ns;
} Loader;

/* False for a row that cannot be right. */
typedef bool (*RowReader)(Loader *loader, const int64_t *row);

bool recording_has_schedule(const Recording *recording)
{
    return recording_property(recording, "sched") != NULL;
}

const ThreadSchedule *schedule_thread(const Schedule *schedule, int64_t thread_id)
{
    const Thread *thread = recording_thread(schedule->recording, thread_id);
    return thread ? &g_array_index(schedule->threads, ThreadSchedule,
                                   recording_thread_position(schedule->recording, thread))
                  : NULL;
}

static bool read_actor(Loader *loader, const int64_t *row)
{
    Actor actor = {
        .id = row[ACTORS_ID],
        .kind = MIN((uint64_t)row[ACTORS_KIND], ACTOR_KIND_COUNT),
        .number = (int32_t)row[ACTORS_NUMBER],
        .thread_id = row[ACTORS_THREAD],
        .policy = (int32_t)row[ACTORS_POLICY],
        .priority = (int32_t)row[ACTORS_PRIORITY],
    };
    memcpy(actor.name, &row[ACTORS_NAME], sizeof actor.name - 1);
    return g_array_append_val(loader->schedule->actors, actor)->len == row[ACTORS_ID] &&
           (!actor.thread_id || recording_thread(loader->schedule->recording, actor.thread_id));
}

static bool is_reference(int64_t id, const GArray *rows)
{
    return id >= 0 && id <= rows->len;
}

static bool read_stretch(Loader *loader, const int64_t *row)
{
    const Schedule *schedule = loader->schedule;
    const ThreadSchedule *thread = schedule_thread(schedule, row[STRETCHES_THREAD]);
    uint64_t state = row[STRETCHES_STATE];
    RecordedStretch stretch = {
        .start_ns = row[STRETCHES_TIME],
        .end_ns = row[STRETCHES_TIME] + row[STRETCHES_DURATION],
        .actor_id = row[STRETCHES_ACTOR],
        .stack_id = row[STRETCHES_STACK],
        .cpu = (int32_t)row[STRETCHES_CPU],
        .state = state < STATE_COUNT ? state : STATE_UNKNOWN,
        .is_continued = row[STRETCHES_CONTINUED] != 0,
    };
    if (thread)
        g_array_append_val(thread->stretches, stretch);
    return thread && is_reference(row[STRETCHES_ACTOR], schedule->actors) &&
           is_reference(row[STRETCHES_STACK], schedule->recording->stacks);
}

static bool read_interruption(Loader *loader, const int64_t *row)
{
    const Schedule *schedule = loader->schedule;
    const ThreadSchedule *thread = schedule_thread(schedule, row[INTERRUPTIONS_THREAD]);
    RecordedInterruption interruption = {
        .start_ns = row[INTERRUPTIONS_TIME],
        .end_ns = row[INTERRUPTIONS_TIME] + row[INTERRUPTIONS_DURATION],
        .actor_id = row[INTERRUPTIONS_ACTOR],
        .stack_id = row[INTERRUPTIONS_STACK],
        .count = row[INTERRUPTIONS_COUNT],
        .cpu = (int16_t)row[INTERRUPTIONS_CPU],
        .kind = row[INTERRUPTIONS_KIND],
    };
    if (thread && (uint64_t)row[INTERRUPTIONS_KIND] < INTERRUPTION_KIND_COUNT)
        g_array_append_val(thread->interruptions, interruption);
    return thread && is_reference(row[INTERRUPTIONS_ACTOR], schedule->actors) &&
           is_reference(row[INTERRUPTIONS_STACK], schedule->recording->stacks);
}

static bool read_request(Loader *loader, const int64_t *row)
{
    const ThreadSchedule *thread = schedule_thread(loader->schedule, row[REQUESTS_THREAD]);
    BlockRequest request = {
        .start_ns = row[REQUESTS_TIME],
        .duration_ns = row[REQUESTS_DURATION],
        .thread_id = row[REQUESTS_THREAD],
        .device_id = row[REQUESTS_DEVICE],
        .size_bytes = row[REQUESTS_SIZE],
        .is_write = row[REQUESTS_WRITE] != 0,
    };
    if (thread)
        g_array_append_val(thread->requests, request);
    return thread && schedule_actor(loader->schedule, row[REQUESTS_DEVICE]);
}

static bool read_frequency(Loader *loader, const int64_t *row)
{
    CpuFrequency frequency = {row[FREQUENCIES_TIME], (int32_t)row[FREQUENCIES_CPU],
                              row[FREQUENCIES_KHZ]};
    g_array_append_val(loader->schedule->frequencies, frequency);
    return true;
}

/* These limits keep sums of times from overflowing. */
static bool read_row(Loader *loader, TimelineId id, const int64_t *row, RowReader read)
{
    int64_t length_ns = timelines[id].has_length ? row[1] : 0;
    if ((uint64_t)row[0] >= UINT64_C(1) << 61 || (uint64_t)length_ns >= UINT64_C(1) << 56)
        return false;
    return row[0] > loader->to_ns || row[0] + length_ns < loader->from_ns || read(loader, row);
}

static bool read_timeline(Loader *loader, TimelineId id, RowReader read, GError **error)
{
    const Recording *recording = loader->schedule->recording;
    g_autoptr(Scan) scan = scan_new(recording, id, loader->from_ns, loader->to_ns);
    const Batch *batch;
    while (scan_next(scan, &batch, error)) {
        if (!batch)
            return true;
        int64_t row[TIMELINE_MAX_COLUMNS] = {0};
        for (size_t i = 0; i < batch->row_count; i++) {
            for (size_t column = 0; column < batch->column_count; column++)
                row[column] = batch->columns[column][i];
            if (!read_row(loader, id, row, read))
                return recording_fail_damaged(recording, "a scheduler event is invalid", error);
        }
    }
    return false;
}

static int compare_outer_first(const void *a, const void *b)
{
    const RecordedInterruption *left = a, *right = b;
    int order = rows_compare_times(&left->start_ns, &right->start_ns);
    return order ? order : rows_compare_times(&right->end_ns, &left->end_ns);
}

static void join_stretches(GArray *stretches)
{
    RecordedStretch *all = (RecordedStretch *)stretches->data, *last = NULL;
    guint count = 0;
    for (guint i = 0; i < stretches->len; i++) {
        RecordedStretch next = all[i];
        next.start_ns = last ? MAX(next.start_ns, last->end_ns) : next.start_ns;
        if (next.end_ns <= next.start_ns)
            continue;
        if (last && last->is_continued && last->end_ns == next.start_ns &&
            last->state == next.state)
            next.start_ns = last->start_ns;
        else
            last = &all[count++];
        *last = next;
    }
    g_array_set_size(stretches, count);
}

static void arrange(ThreadSchedule *thread)
{
    rows_sort(thread->stretches, rows_compare_times);
    join_stretches(thread->stretches);
    rows_sort(thread->requests, rows_compare_times);
    rows_sort(thread->interruptions, compare_outer_first);
    int64_t reach_ns = INT64_MIN;
    for (guint i = 0; i < thread->interruptions->len; i++) {
        RecordedInterruption *next = &g_array_index(thread->interruptions, RecordedInterruption, i);
        next->reach_ns = reach_ns = MAX(reach_ns, next->end_ns);
    }
}

static void clear_thread(void *data)
{
    ThreadSchedule *thread = data;
    g_array_unref(thread->stretches);
    g_array_unref(thread->interruptions);
    g_array_unref(thread->requests);
}

GArray *schedule_load_actors(const Recording *recording, GError **error)
{
    g_autoptr(GArray) actors = g_array_new(FALSE, FALSE, sizeof(Actor));
    Loader loader = {&(Schedule){.recording = recording, .actors = actors}, INT64_MIN, INT64_MAX};
    return read_timeline(&loader, TIMELINE_ACTORS, read_actor, error) ? g_steal_pointer(&actors)
                                                                      : NULL;
}

Schedule *schedule_load(const Recording *recording, int64_t from_ns, int64_t to_ns, GError **error)
{
    GArray *actors = schedule_load_actors(recording, error);
    if (!actors)
        return NULL;
    g_autoptr(Schedule) schedule = g_new(Schedule, 1);
    *schedule = (Schedule){
        .recording = recording,
        .actors = actors,
        .threads = g_array_new(FALSE, FALSE, sizeof(ThreadSchedule)),
        .frequencies = g_array_new(FALSE, FALSE, sizeof(CpuFrequency)),
        .wait_reasons = wait_reasons_new(recording),
    };
    g_array_set_clear_func(schedule->threads, clear_thread);
    for (guint i = 0; i < recording->threads->len; i++) {
        ThreadSchedule thread = {
            .thread = &g_array_index(recording->threads, Thread, i),
            .stretches = g_array_new(FALSE, FALSE, sizeof(RecordedStretch)),
            .interruptions = g_array_new(FALSE, FALSE, sizeof(RecordedInterruption)),
            .requests = g_array_new(FALSE, FALSE, sizeof(BlockRequest)),
        };
        g_array_append_val(schedule->threads, thread);
    }
    Loader window = {schedule, from_ns, to_ns}, so_far = {schedule, INT64_MIN, to_ns};
    if (!read_timeline(&window, TIMELINE_STRETCHES, read_stretch, error) ||
        !read_timeline(&window, TIMELINE_INTERRUPTIONS, read_interruption, error) ||
        !read_timeline(&window, TIMELINE_REQUESTS, read_request, error) ||
        !read_timeline(&so_far, TIMELINE_FREQUENCIES, read_frequency, error))
        return NULL;
    for (guint i = 0; i < schedule->threads->len; i++)
        arrange(&g_array_index(schedule->threads, ThreadSchedule, i));
    rows_sort(schedule->frequencies, rows_compare_times);
    return g_steal_pointer(&schedule);
}

void schedule_free(Schedule *schedule)
{
    g_array_unref(schedule->actors);
    g_array_unref(schedule->threads);
    g_array_unref(schedule->frequencies);
    g_free(schedule->wait_reasons);
    g_free(schedule);
}
