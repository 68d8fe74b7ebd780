#include "analysis/slow_requests.h"

#include "analysis/off_cpu.h"
#include "store/sorted_rows.h"

static int compare_slowest_first(const void *a, const void *b)
{
    return rows_compare_times(&(*(const BlockRequest *const *)b)->duration_ns,
                              &(*(const BlockRequest *const *)a)->duration_ns);
}

/* A thread that did not wait for its request was about other business, which is not shown. */
static GPtrArray *find_place(const Schedule *schedule, const BlockRequest *request)
{
    GArray *stretches = schedule_thread(schedule, request->thread_id)->stretches;
    int64_t end_ns = request->start_ns + request->duration_ns;
    for (guint i =
             rows_first_after(stretches, offsetof(RecordedStretch, end_ns), request->start_ns);
         i < stretches->len; i++) {
        const RecordedStretch *stretch = &g_array_index(stretches, RecordedStretch, i);
        if (stretch->start_ns >= end_ns)
            break;
        if (stretch->stack_id &&
            (stretch->state == STATE_IO_WAIT || stretch->state == STATE_UNINTERRUPTIBLE))
            return wait_place_functions(schedule->recording,
                                        recording_stack(schedule->recording, stretch->stack_id));
    }
    return g_ptr_array_new();
}

static void clear_request(void *request)
{
    g_ptr_array_unref(((SlowRequest *)request)->place);
}

SlowRequests slow_requests_find(const Filter *filter, const Schedule *schedule)
{
    g_autoptr(GPtrArray) all = g_ptr_array_new();
    for (guint i = 0; i < schedule->threads->len; i++) {
        const ThreadSchedule *thread = &g_array_index(schedule->threads, ThreadSchedule, i);
        for (guint j = 0; j < thread->requests->len; j++) {
            BlockRequest *request = &g_array_index(thread->requests, BlockRequest, j);
            if (filter_accepts(filter, request->start_ns, thread->thread, -1))
                g_ptr_array_add(all, request);
        }
    }
    g_ptr_array_sort(all, compare_slowest_first);
    SlowRequests result = {
        .count = all->len,
        .median_ns = all->len ? ((BlockRequest *)all->pdata[all->len / 2])->duration_ns : 0,
        .slowest = g_array_new(FALSE, FALSE, sizeof(SlowRequest)),
    };
    g_array_set_clear_func(result.slowest, clear_request);
    for (guint i = 0; i < MIN(all->len, MAX_SLOW_REQUESTS); i++) {
        const BlockRequest *request = all->pdata[i];
        const Actor *device = schedule_actor(schedule, request->device_id);
        SlowRequest slow = {*request, recording_thread(filter->recording, request->thread_id), "",
                            find_place(schedule, request)};
        g_strlcpy(slow.device, device ? device->name : "?", sizeof slow.device);
        g_array_append_val(result.slowest, slow);
    }
    return result;
}
