#include "store/occupancy.h"

#include "store/sorted_rows.h"

typedef struct {
    const Recording *recording;
    GPtrArray *calls; /* like the result, but whole calls */
} Loader;

static void add_call(void *data, const PipelineEvent *event)
{
    const Loader *loader = data;
    const Push *push = &event->row.push;
    GArray *calls =
        loader->calls->pdata[recording_thread_position(loader->recording, event->thread)];
    Stay work = {push->start_ns - push->work_ns, push->start_ns, event_caller(event),
                 .is_chosen = event->is_chosen};
    Stay call = {push->start_ns,   push->start_ns + push->duration_ns, event_callee(event),
                 event->is_chosen, push->flags & PUSH_CLOCKED,         push->wait_ns};
    if (push->work_ns)
        g_array_append_val(calls, work);
    g_array_append_val(calls, call);
}

static int compare_outer_first(const void *a, const void *b)
{
    const Stay *left = a, *right = b;
    int order = rows_compare_times(&left->start_ns, &right->start_ns);
    return order ? order : rows_compare_times(&right->end_ns, &left->end_ns);
}

/* Gives the open calls their time from *now_ns to `until_ns`, and closes those that end in it. */
static void advance(GArray *open, GArray *stays, int64_t *now_ns, int64_t until_ns)
{
    while (open->len) {
        Stay stay = g_array_index(open, Stay, open->len - 1);
        bool ends = stay.end_ns <= until_ns;
        stay.wait_ns = MAX(stay.start_ns + stay.wait_ns - *now_ns, 0);
        stay.start_ns = *now_ns;
        stay.end_ns = MIN(stay.end_ns, until_ns);
        if (stay.end_ns > stay.start_ns) {
            g_array_append_val(stays, stay);
            *now_ns = stay.end_ns;
        }
        if (!ends)
            break;
        g_array_set_size(open, open->len - 1);
    }
    *now_ns = until_ns;
}

static GArray *flatten(GArray *calls)
{
    GArray *stays = g_array_new(FALSE, FALSE, sizeof(Stay));
    g_autoptr(GArray) open = g_array_new(FALSE, FALSE, sizeof(Stay));
    int64_t now_ns = 0;
    rows_sort(calls, compare_outer_first);
    for (guint i = 0; i < calls->len; i++) {
        const Stay *call = &g_array_index(calls, Stay, i);
        advance(open, stays, &now_ns, call->start_ns);
        g_array_append_vals(open, call, 1);
    }
    advance(open, stays, &now_ns, INT64_MAX);
    return stays;
}

GPtrArray *occupancy_load(const Filter *filter, GError **error)
{
    g_autoptr(GPtrArray) threads = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    for (guint i = 0; i < filter->recording->threads->len; i++)
        g_ptr_array_add(threads, g_array_new(FALSE, FALSE, sizeof(Stay)));
    if (!pipeline_scan(filter, ROWS_PUSHES, add_call, &(Loader){filter->recording, threads}, error))
        return NULL;
    for (guint i = 0; i < threads->len; i++) {
        g_autoptr(GArray) calls = threads->pdata[i];
        threads->pdata[i] = flatten(calls);
    }
    return g_steal_pointer(&threads);
}

guint occupancy_seek(GArray *stays, int64_t time_ns)
{
    return rows_first_after(stays, offsetof(Stay, end_ns), time_ns);
}
