#include "recorder/lane.h"

#include <signal.h>

#include "base/clock.h"

struct Lane {
    LaneFunction function;
    void *data;
    GThread *thread;

    GMutex lock; /* guards the rest */
    GCond changed;
    GQueue binaries;     /* in order of arrival */
    GHashTable *waiting; /* each one's queries */
    int64_t start_ns;
    bool is_busy;
    bool is_stopping;
};

static void *run(void *data)
{
    Lane *lane = data;
    g_mutex_lock(&lane->lock);
    while (!lane->is_stopping && clock_now_ns() < lane->start_ns)
        g_cond_wait_until(&lane->changed, &lane->lock, lane->start_ns / NS_PER_US + 1);
    while (!lane->is_stopping) {
        void *binary = g_queue_pop_head(&lane->binaries);
        lane->is_busy = binary != NULL;
        if (!binary) {
            g_cond_broadcast(&lane->changed);
            g_cond_wait(&lane->changed, &lane->lock);
            continue;
        }
        g_autoptr(GArray) queries = g_hash_table_lookup(lane->waiting, binary);
        g_hash_table_steal(lane->waiting, binary);
        g_mutex_unlock(&lane->lock);
        lane->function(binary, queries, lane->data);
        g_mutex_lock(&lane->lock);
    }
    g_mutex_unlock(&lane->lock);
    return NULL;
}

Lane *lane_new(LaneFunction function, void *data, int64_t delay_ns)
{
    Lane *lane = g_new0(Lane, 1);
    lane->function = function;
    lane->data = data;
    lane->start_ns = clock_now_ns() + delay_ns;
    lane->waiting = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    g_mutex_init(&lane->lock);
    g_cond_init(&lane->changed);

    /* A thread inherits its mask, and signals are for the recorder's own loop. */
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    lane->thread = g_thread_new("sonde-naming", run, lane);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return lane;
}

void lane_free(Lane *lane)
{
    g_mutex_lock(&lane->lock);
    lane->is_stopping = true;
    g_cond_broadcast(&lane->changed);
    g_mutex_unlock(&lane->lock);
    g_thread_join(lane->thread);
    g_queue_clear(&lane->binaries);
    g_hash_table_unref(lane->waiting);
    g_cond_clear(&lane->changed);
    g_mutex_clear(&lane->lock);
    g_free(lane);
}

void lane_push(Lane *lane, void *binary, GArray *queries)
{
    g_mutex_lock(&lane->lock);
    GArray *waiting = g_hash_table_lookup(lane->waiting, binary);
    if (!waiting) {
        waiting = g_array_new(FALSE, FALSE, g_array_get_element_size(queries));
        g_hash_table_insert(lane->waiting, binary, waiting);
        g_queue_push_tail(&lane->binaries, binary);
    }
    g_array_append_vals(waiting, queries->data, queries->len);
    g_cond_broadcast(&lane->changed);
    g_mutex_unlock(&lane->lock);
}

bool lane_wait(Lane *lane, int64_t deadline_ns)
{
    g_mutex_lock(&lane->lock);
    lane->start_ns = 0;
    g_cond_broadcast(&lane->changed);
    while ((lane->is_busy || lane->binaries.length) &&
           g_cond_wait_until(&lane->changed, &lane->lock, deadline_ns / NS_PER_US)) {
    }
    bool is_idle = !lane->is_busy && !lane->binaries.length;
    g_mutex_unlock(&lane->lock);
    return is_idle;
}
