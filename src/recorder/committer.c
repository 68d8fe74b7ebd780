#include "recorder/committer.h"

#include "base/clock.h"
#include "recorder/naming.h"

/* With the drain's 100 ms, these add up to less than a second. */
#define COMMIT_INTERVAL_NS (500 * NS_PER_MS)
#define NAMING_WAIT_NS (250 * NS_PER_MS)

typedef struct {
    Destination destination;
    StoreWriter *writer;
    Naming *naming;
    GThread *thread;
    GAsyncQueue *stop_requests;
    GError *failure; /* set once, atomically */
    int64_t end_ns;
} Committer;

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

static const char *warning(Destination *destination, size_t index)
{
    return store_writer_warning(((Committer *)destination)->writer, index);
}

static StoreTotals totals(Destination *destination)
{
    return store_writer_totals(((Committer *)destination)->writer);
}

static bool has_failed(Destination *destination)
{
    return __atomic_load_n(&((Committer *)destination)->failure, __ATOMIC_ACQUIRE) != NULL;
}

static void join(Committer *committer)
{
    g_async_queue_push(committer->stop_requests, committer);
    g_clear_pointer(&committer->thread, g_thread_join);
}

static void stop(Destination *destination, int64_t end_ns)
{
    Committer *committer = (Committer *)destination;
    join(committer);
    committer->end_ns = end_ns;
    naming_add(committer->naming, store_writer_seal(committer->writer, end_ns), 0);
}

static bool wait_for_names(Destination *destination, int64_t deadline_ns)
{
    Committer *committer = (Committer *)destination;
    if (committer->failure || naming_finish(committer->naming, deadline_ns))
        return true;
    commit(committer);
    return false;
}

static bool finish(Destination *destination, bool withdraws, GError **error)
{
    Committer *committer = (Committer *)destination;
    g_clear_pointer(&committer->naming, naming_free);
    if (committer->failure) {
        g_propagate_error(error, g_error_copy(committer->failure));
        return false;
    }
    /* Only warnings and properties have come since the last seal. */
    g_array_unref(store_writer_seal(committer->writer, committer->end_ns));
    if (!store_writer_finish(committer->writer, error))
        return false;
    if (withdraws)
        store_writer_withdraw(committer->writer);
    return true;
}

static void free_committer(Destination *destination)
{
    Committer *committer = (Committer *)destination;
    join(committer);
    g_clear_pointer(&committer->naming, naming_free);
    store_writer_free(committer->writer);
    g_async_queue_unref(committer->stop_requests);
    g_clear_error(&committer->failure);
    g_free(committer);
}

Destination *committer_start(const char *path, EarlySymbols **early, GError **error)
{
    StoreWriter *writer = store_writer_create(path, clock_now_ns(), error);
    if (!writer)
        return NULL;
    Sink *sink = store_writer_sink(writer);
    Committer *committer = g_new(Committer, 1);
    *committer = (Committer){
        .destination = {sink, warning, totals, has_failed, stop, wait_for_names, finish,
                        free_committer},
        .writer = writer,
        .naming = naming_new(writer, sink),
        .stop_requests = g_async_queue_new(),
    };
    naming_adopt(committer->naming, g_steal_pointer(early));
    committer->thread = g_thread_new("sonde-commit", run, committer);
    return &committer->destination;
}
