#include "recorder/committer.h"

#include "base/clock.h"
#include "recorder/naming.h"

/* With the drain's 100 ms, these add up to less than a second. */
#define COMMIT_INTERVAL_NS (500 * NS_PER_MS)
#define NAMING_WAIT_NS (250 * NS_PER_MS)

struct Committer {
    StoreWriter *writer;
    Naming *naming;
    GThread *thread;
    GAsyncQueue *stop_requests;
    GError *failure; /* set once, atomically */
    int64_t end_ns;
};

static void commit(Committer *committer)
{
    GError *error = NULL;
    if (!committer->failure && !store_writer_commit(committer->writer, &error))
        __atomic_store_n(&committer->failure, error, __ATOMIC_RELEASE);
}

static void *run(void *data)
{
    Committer *committer = data;
    for (int64_t sealed_ns = clock_now_ns(); !committer->failure;) {
        int64_t wait_ns = MAX(sealed_ns + COMMIT_INTERVAL_NS - clock_now_ns(), 0);
        if (g_async_queue_timeout_pop(committer->stop_requests, wait_ns / NS_PER_US))
            break;
        sealed_ns = clock_now_ns();
        naming_add(committer->naming, store_writer_seal(committer->writer, sealed_ns),
                   sealed_ns + NAMING_WAIT_NS);
        commit(committer);
    }
    return NULL;
}

Committer *committer_start(StoreWriter *writer)
{
    Committer *committer = g_new0(Committer, 1);
    committer->writer = writer;
    committer->naming = naming_new(writer, store_writer_sink(writer));
    committer->stop_requests = g_async_queue_new();
    committer->thread = g_thread_new("sonde-commit", run, committer);
    return committer;
}

static void join(Committer *committer)
{
    g_async_queue_push(committer->stop_requests, committer);
    g_clear_pointer(&committer->thread, g_thread_join);
}

void committer_free(Committer *committer)
{
    join(committer);
    g_clear_pointer(&committer->naming, naming_free);
    g_async_queue_unref(committer->stop_requests);
    g_clear_error(&committer->failure);
    g_free(committer);
}

const GError *committer_failure(const Committer *committer)
{
    return __atomic_load_n(&committer->failure, __ATOMIC_ACQUIRE);
}

void committer_stop(Committer *committer, int64_t end_ns)
{
    join(committer);
    committer->end_ns = end_ns;
    naming_add(committer->naming, store_writer_seal(committer->writer, end_ns), 0);
}

bool committer_wait_for_names(Committer *committer, int64_t deadline_ns)
{
    if (committer->failure || naming_finish(committer->naming, deadline_ns))
        return true;
    commit(committer);
    return false;
}

bool committer_finish(Committer *committer, GError **error)
{
    g_clear_pointer(&committer->naming, naming_free);
    if (committer->failure) {
        g_propagate_error(error, g_error_copy(committer->failure));
        return false;
    }
    /* Only warnings and properties have come since the last seal. */
    g_array_unref(store_writer_seal(committer->writer, committer->end_ns));
    return store_writer_finish(committer->writer, error);
}
