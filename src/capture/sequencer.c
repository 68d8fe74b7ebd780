#include "capture/sequencer.h"

#include "base/clock.h"
#include "base/lock.h"

#define MAX_BACKLOG_BYTES (16 << 20)

struct Sequencer {
    GThread *thread;
    size_t backlog_bytes; /* atomic */
    GPtrArray *waiting;   /* the thread's own: events newer than the last release */

    GMutex lock; /* over what follows */
    GCond released;
    GPtrArray *posted;
    int64_t release_ns;
    bool has_news;
};

Sequencer *sequencer_new(void)
{
    Sequencer *sequencer = g_new0(Sequencer, 1);
    sequencer->waiting = g_ptr_array_new();
    sequencer->posted = g_ptr_array_new();
    g_mutex_init(&sequencer->lock);
    g_cond_init(&sequencer->released);
    return sequencer;
}

static int compare_times(const void *a, const void *b)
{
    int64_t left = (*(Event *const *)a)->time_ns, right = (*(Event *const *)b)->time_ns;
    return (left > right) - (left < right);
}

/* Returns the time up to which events may be handled. */
static int64_t wait_for_release(Sequencer *sequencer)
{
    LOCK_FOR_SCOPE(&sequencer->lock);
    while (!sequencer->has_news)
        g_cond_wait(&sequencer->released, &sequencer->lock);
    sequencer->has_news = false;
    g_ptr_array_extend(sequencer->waiting, sequencer->posted, NULL, NULL);
    g_ptr_array_set_size(sequencer->posted, 0);
    return sequencer->release_ns;
}

static void *run(void *data)
{
    Sequencer *sequencer = data;
    GPtrArray *waiting = sequencer->waiting;
    for (int64_t release_ns = 0; release_ns != INT64_MAX;) {
        release_ns = wait_for_release(sequencer);
        g_ptr_array_sort(waiting, compare_times); /* stable */
        guint handled = 0;
        for (; handled < waiting->len; handled++) {
            Event *event = waiting->pdata[handled];
            if (event->time_ns > release_ns)
                break;
            event->handle(event->owner, event);
            __atomic_sub_fetch(&sequencer->backlog_bytes, event->size_bytes, __ATOMIC_RELAXED);
            g_free(event);
        }
        g_ptr_array_remove_range(waiting, 0, handled);
    }
    return NULL;
}

void sequencer_start(Sequencer *sequencer)
{
    sequencer->thread = g_thread_new("sonde-events", run, sequencer);
}

void sequencer_post(Sequencer *sequencer, Event *event)
{
    __atomic_add_fetch(&sequencer->backlog_bytes, event->size_bytes, __ATOMIC_RELAXED);
    LOCK_FOR_SCOPE(&sequencer->lock);
    g_ptr_array_add(sequencer->posted, event);
}

void sequencer_post_tick(Sequencer *sequencer, int64_t *last_ns, int64_t interval_ns,
                         void (*handle)(void *owner, const Event *event), void *owner)
{
    int64_t now_ns = clock_now_ns();
    if (now_ns - *last_ns < interval_ns)
        return;
    *last_ns = now_ns;
    Event *event = g_new(Event, 1);
    *event = (Event){now_ns, sizeof *event, handle, owner};
    sequencer_post(sequencer, event);
}

size_t sequencer_backlog_bytes(const Sequencer *sequencer)
{
    return __atomic_load_n(&sequencer->backlog_bytes, __ATOMIC_RELAXED);
}

bool sequencer_is_full(const Sequencer *sequencer)
{
    return sequencer_backlog_bytes(sequencer) >= MAX_BACKLOG_BYTES;
}

bool sequencer_is_crowded(const Sequencer *sequencer)
{
    return sequencer_backlog_bytes(sequencer) >= MAX_BACKLOG_BYTES / 2;
}

void sequencer_release(Sequencer *sequencer, int64_t time_ns)
{
    if (time_ns != INT64_MAX && sequencer_backlog_bytes(sequencer) == 0)
        return;
    g_mutex_lock(&sequencer->lock);
    sequencer->release_ns = time_ns;
    sequencer->has_news = true;
    g_mutex_unlock(&sequencer->lock);
    g_cond_signal(&sequencer->released);
}

void sequencer_finish(Sequencer *sequencer)
{
    sequencer_release(sequencer, INT64_MAX);
    g_clear_pointer(&sequencer->thread, g_thread_join);
}

void sequencer_free(Sequencer *sequencer)
{
    sequencer_finish(sequencer);
    g_ptr_array_set_free_func(sequencer->posted, g_free);
    g_ptr_array_unref(sequencer->posted);
    g_ptr_array_unref(sequencer->waiting);
    g_cond_clear(&sequencer->released);
    g_mutex_clear(&sequencer->lock);
    g_free(sequencer);
}
