#include "recorder/drainer.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"

#define LONGEST_INTERVAL_MS 100
/* Starting a process makes a burst of records, each of which would wake us. */
#define SHORTEST_INTERVAL_US 1000
/* A roster is recorded for months, and a wake-up costs as much as several samples. */
#define ROSTER_LONGEST_INTERVAL_MS 250
#define ROSTER_SHORTEST_INTERVAL_US 5000

struct Drainer {
    Capture *capture;
    const GPtrArray *sources;
    GThread *thread;
    int stop_fd;
    bool is_stopping; /* atomic */
};

static void drain(const Drainer *drainer)
{
    /* Read before any buffer is, so that all that happened earlier is in what we drain. */
    int64_t now_ns = drainer->capture->drain_ns = clock_now_ns();
    for (guint i = 0; i < drainer->sources->len; i++) {
        Source *source = drainer->sources->pdata[i];
        if (source->drain)
            source->drain(source);
    }
    sequencer_release(drainer->capture->sequencer, now_ns);
}

static void *run(void *data)
{
    Drainer *drainer = data;
    bool has_roster = drainer->capture->target->roster;
    int ready_count = 0;
    while (!__atomic_load_n(&drainer->is_stopping, __ATOMIC_ACQUIRE)) {
        drain(drainer);
        if (ready_count)
            g_usleep(has_roster ? ROSTER_SHORTEST_INTERVAL_US : SHORTEST_INTERVAL_US);
        struct epoll_event ready[64];
        ready_count = epoll_wait(drainer->capture->epoll_fd, ready, G_N_ELEMENTS(ready),
                                 has_roster ? ROSTER_LONGEST_INTERVAL_MS : LONGEST_INTERVAL_MS);
    }
    for (guint i = drainer->sources->len; i-- > 0;) {
        Source *source = drainer->sources->pdata[i];
        source->stop(source);
    }
    drain(drainer);
    return NULL;
}

Drainer *drainer_start(Capture *capture, const GPtrArray *sources, GError **error)
{
    int stop_fd = eventfd(0, EFD_CLOEXEC);
    if (stop_fd < 0) {
        error_set_errno(error, "cannot start recording");
        return NULL;
    }
    capture_wake_on(capture, stop_fd);
    Drainer *drainer = g_new(Drainer, 1);
    *drainer = (Drainer){.capture = capture, .sources = sources, .stop_fd = stop_fd};
    drainer->thread = g_thread_new("sonde-drain", run, drainer);
    return drainer;
}

void drainer_stop(Drainer *drainer)
{
    __atomic_store_n(&drainer->is_stopping, true, __ATOMIC_RELEASE);
    eventfd_write(drainer->stop_fd, 1);
    g_thread_join(drainer->thread);
    close(drainer->stop_fd);
    g_free(drainer);
}
