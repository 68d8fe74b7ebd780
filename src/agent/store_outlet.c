/* The outlet into the data folder. A flush is written at once; a thread of its own expires and
 * merges what is older. */
#include "agent/outlet.h"

#include <malloc.h>

#include "agent/log.h"
#include "base/clock.h"
#include "base/descriptor.h"
#include "base/lock.h"
#include "base/units.h"
#include "history/journal.h"

/* A merge works for this long after each flush, so that it never shows against the CPU budget. */
#define STINT_NS (15 * NS_PER_MS)
#define LONGEST_REST_US (G_USEC_PER_SEC * 10L)

typedef struct {
    Outlet outlet;
    char *path;
    Retention retention;
    Descriptor folder_fd;
    Journal *journal;
    Trouble writing;
    Trouble dropping;

    GThread *keeper;
    int64_t stint_end_ns; /* by that thread's CPU time */
    Trouble expiring;
    Trouble merging;

    GMutex lock; /* guards the rest */
    GCond wake;
    OutletHealth health;
    JournalTotals totals;
    int64_t flush_count;
    bool needs_expiry; /* each is set when a journal begins */
    bool needs_merge;
    bool is_stopping;
} StoreOutlet;

/* One that ended with digests that the disk had no room for, until the next outlet there. */
static struct {
    char *path;
    Journal *journal;
} orphan;

static void expire_if_needed(StoreOutlet *store)
{
    g_mutex_lock(&store->lock);
    bool is_needed = store->needs_expiry;
    store->needs_expiry = false;
    g_mutex_unlock(&store->lock);
    if (!is_needed)
        return;
    int64_t size_bytes = upkeep_expire(store->folder_fd, &store->retention);
    if (size_bytes < 0) {
        trouble_report(&store->expiring, "cannot remove old data from %s: %s", store->path,
                       g_strerror(errno));
        return;
    }
    trouble_end(&store->expiring, NULL);
    LOCK_FOR_SCOPE(&store->lock);
    store->health.size_bytes = size_bytes;
}

static bool pause_merge(void *data)
{
    StoreOutlet *store = data;
    bool rests = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) >= store->stint_end_ns;
    g_mutex_lock(&store->lock);
    int64_t flush_count = store->flush_count, until_us = g_get_monotonic_time() + LONGEST_REST_US;
    while (rests && !store->is_stopping && store->flush_count == flush_count &&
           g_cond_wait_until(&store->wake, &store->lock, until_us)) {
    }
    bool goes_on = !store->is_stopping;
    g_mutex_unlock(&store->lock);
    if (rests) {
        expire_if_needed(store);
        store->stint_end_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) + STINT_NS;
    }
    return goes_on;
}

static void merge_once(StoreOutlet *store)
{
    g_autoptr(GPtrArray) damaged = g_ptr_array_new_with_free_func(g_free);
    MergeResult result =
        upkeep_merge(store->folder_fd, &store->retention, pause_merge, store, damaged);
    if (result == MERGE_FAILED) {
        trouble_report(&store->merging, "cannot merge old data in %s: %s. It stays as it is.",
                       store->path, g_strerror(errno));
    }
    if (result != MERGE_NONE_DUE)
        malloc_trim(0);
    if (result != MERGE_DONE)
        return;
    trouble_end(&store->merging, NULL);
    for (guint i = 0; i < damaged->len; i++) {
        agent_say("warning: %s in the store of %s was damaged. What could be read of it is kept.",
                  (const char *)damaged->pdata[i], store->path);
    }
    LOCK_FOR_SCOPE(&store->lock);
    store->needs_expiry = store->needs_merge = true;
}

static bool await_work(StoreOutlet *store)
{
    LOCK_FOR_SCOPE(&store->lock);
    while (!store->is_stopping && !store->needs_merge)
        g_cond_wait(&store->wake, &store->lock);
    store->needs_merge = false;
    return !store->is_stopping;
}

static void *keep(void *data)
{
    StoreOutlet *store = data;
    while (await_work(store)) {
        expire_if_needed(store);
        store->stint_end_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) + STINT_NS;
        merge_once(store);
    }
    expire_if_needed(store);
    return NULL;
}

static bool write_pending(StoreOutlet *store)
{
    if (journal_write(store->journal)) {
        trouble_end(&store->writing, "the store can be written again, and has what was held back");
        trouble_end(&store->dropping, NULL);
        return true;
    }
    bool is_full = errno == ENOSPC || errno == EDQUOT;
    trouble_report(&store->writing,
                   "cannot write the store in %s: %s. Up to %s of new data waits in memory.%s",
                   store->path, is_full ? "the disk is full" : g_strerror(errno),
                   units_size(JOURNAL_MAX_PENDING_BYTES).text,
                   is_full ? " Free some space, or lower sonde.retention.size." : "");
    return false;
}

static void accept_digest(Outlet *outlet, Digest *digest)
{
    StoreOutlet *store = (StoreOutlet *)outlet;
    if (store->writing.message)
        write_pending(store);
    if (!journal_add(store->journal, digest, &store->retention)) {
        trouble_report(&store->dropping,
                       "new data is being dropped, since the store in %s still cannot be written",
                       store->path);
    }
    bool is_written = write_pending(store);
    JournalTotals totals = journal_totals(store->journal);
    LOCK_FOR_SCOPE(&store->lock);
    OutletHealth *health = &store->health;
    health->is_failing = !is_written;
    health->failure_count += !is_written;
    health->delivered_count += totals.written_count - store->totals.written_count;
    health->dropped_count += totals.dropped_count - store->totals.dropped_count;
    health->pending_count = totals.pending_count;
    health->size_bytes += totals.written_bytes - store->totals.written_bytes;
    if (totals.file_count != store->totals.file_count)
        store->needs_expiry = store->needs_merge = true;
    store->totals = totals;
    store->flush_count++;
    g_cond_signal(&store->wake);
}

static OutletHealth read_health(Outlet *outlet)
{
    StoreOutlet *store = (StoreOutlet *)outlet;
    LOCK_FOR_SCOPE(&store->lock);
    return store->health;
}

static void forget_orphan(void)
{
    g_clear_pointer(&orphan.path, g_free);
    g_clear_pointer(&orphan.journal, journal_free);
}

static void free_outlet(Outlet *outlet)
{
    StoreOutlet *store = (StoreOutlet *)outlet;
    g_mutex_lock(&store->lock);
    store->is_stopping = true;
    g_cond_signal(&store->wake);
    g_mutex_unlock(&store->lock);
    g_thread_join(store->keeper);
    if (!write_pending(store) && journal_totals(store->journal).pending_count) {
        agent_say("warning: %s flushes are not in the store, and are lost if the agent ends now",
                  units_count(journal_totals(store->journal).pending_count).text);
        forget_orphan();
        orphan.path = g_strdup(store->path);
        orphan.journal = g_steal_pointer(&store->journal);
    }
    g_clear_pointer(&store->journal, journal_free);
    Trouble *troubles[] = {&store->writing, &store->dropping, &store->expiring, &store->merging};
    for (size_t i = 0; i < G_N_ELEMENTS(troubles); i++)
        trouble_end(troubles[i], NULL);
    descriptor_clear(&store->folder_fd);
    g_mutex_clear(&store->lock);
    g_cond_clear(&store->wake);
    g_free(store->path);
    g_free(store);
}

Outlet *store_outlet_new(AgentSettings *settings, GError **error)
{
    int folder_fd = journal_open_store(settings->data_path, error);
    if (folder_fd < 0)
        return NULL;
    StoreOutlet *store = g_new(StoreOutlet, 1);
    *store = (StoreOutlet){
        .outlet = {accept_digest, read_health, free_outlet},
        .path = g_strdup(settings->data_path),
        .retention = {settings->retention.age_ns, settings->retention.size_bytes},
        .folder_fd = folder_fd,
        .journal = g_strcmp0(orphan.path, settings->data_path) == 0
                       ? g_steal_pointer(&orphan.journal)
                       : journal_new(folder_fd),
        .health.name = "store",
        .needs_expiry = true,
        .needs_merge = true,
    };
    forget_orphan();
    store->totals = journal_totals(store->journal);
    store->health.pending_count = store->totals.pending_count;
    if (store->totals.pending_count)
        write_pending(store);
    g_mutex_init(&store->lock);
    g_cond_init(&store->wake);
    store->keeper = g_thread_new("store", keep, store);
    return &store->outlet;
}
