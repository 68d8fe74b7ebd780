#include "agent/courier.h"

#include "agent/log.h"
#include "agent/spool.h"
#include "base/lock.h"
#include "base/units.h"
#include "history/digest_codec.h"

#define FIRST_PAUSE_US (G_USEC_PER_SEC / 4)
#define LONGEST_PAUSE_US (15 * G_USEC_PER_SEC)
#define FAREWELL_US (3 * G_USEC_PER_SEC / 2)
#define STRIKES_TO_SET_ASIDE 3
#define FIRST_WAIT_ASIDE_US (5 * G_TIME_SPAN_SECOND)
#define MAX_DOUBLINGS_ASIDE 9 /* 43 minutes */

typedef struct {
    Outlet outlet;
    CourierRoute route;
    void *data;
    GThread *thread;
    int cancelled;
    Trouble disk_trouble, room_trouble; /* the accepting thread's */

    GMutex lock; /* over all below */
    GCond changed;
    Spool *spool;
    OutletHealth health;
    Trouble server_trouble, parcel_trouble;
    int64_t pause_us; /* 0 unless the last attempt failed */
    int64_t resume_us;
    bool is_stopping;
    bool has_stopped;
} Courier;

static bool is_aside(const SpoolEntry *entry)
{
    return entry->strike_count >= STRIKES_TO_SET_ASIDE;
}

/* The oldest that is due. While attempts fail they go round the spool, so that no entry can block
 * the others. Otherwise NULL, with the time at which one will be due. */
static SpoolEntry *choose(Courier *courier, int64_t now_us, int64_t *due_us)
{
    SpoolEntry *longest_untried = NULL;
    *due_us = now_us + G_TIME_SPAN_HOUR;
    for (GList *link = courier->spool->entries.head; link; link = link->next) {
        SpoolEntry *entry = link->data;
        if (entry->due_us > now_us)
            *due_us = MIN(*due_us, entry->due_us);
        else if (!entry->has_failed)
            return entry;
        else if (!longest_untried || entry->due_us < longest_untried->due_us)
            longest_untried = entry;
    }
    return longest_untried;
}

/* The server works, so those that failed since it last did may be at fault themselves. */
static void note_success(Courier *courier)
{
    for (GList *link = courier->spool->entries.head; link && courier->pause_us; link = link->next) {
        SpoolEntry *entry = link->data;
        entry->strike_count += entry->has_failed;
        entry->has_failed = false;
    }
    courier->pause_us = 0;
    courier->health.delivered_count++;
    courier->health.is_failing = false;
    g_autofree char *relief = g_strdup_printf("sending to %s works again", courier->route.title);
    trouble_end(&courier->server_trouble, relief);
}

static void note_failure(Courier *courier, SpoolEntry *entry, const GError *error)
{
    int64_t now_us = g_get_monotonic_time();
    courier->health.failure_count++;
    if (is_aside(entry)) {
        int doublings = MIN(entry->strike_count - STRIKES_TO_SET_ASIDE, MAX_DOUBLINGS_ASIDE);
        entry->strike_count++;
        entry->due_us = now_us + (FIRST_WAIT_ASIDE_US << doublings);
        trouble_report(&courier->parcel_trouble,
                       "%s takes other batches but not this one: %s. It is set aside in '%s', and "
                       "is tried again now and then.",
                       courier->route.title, error->message, courier->spool->path);
        return;
    }
    entry->has_failed = true;
    entry->due_us = now_us;
    courier->health.is_failing = true;
    courier->pause_us = CLAMP(2 * courier->pause_us, FIRST_PAUSE_US, LONGEST_PAUSE_US);
    /* The jitter keeps a fleet from coming back all at once. */
    courier->resume_us =
        now_us + (int64_t)(g_random_double_range(0.5, 1) * (double)courier->pause_us);
    trouble_report(&courier->server_trouble,
                   "cannot send to %s: %s%s Profiles wait in '%s', and are sent when it recovers.",
                   courier->route.title, error->message,
                   g_str_has_suffix(error->message, ".") ? "" : ".", courier->spool->path);
}

static void drop_damaged(Courier *courier, SpoolEntry *entry, const GError *error)
{
    agent_say("warning: dropped a batch in '%s' that cannot be read: %s", courier->spool->path,
              error->message);
    courier->health.dropped_count++;
    spool_remove(courier->spool, entry);
}

static void drop_hopeless(Courier *courier, SpoolEntry *entry, const GError *error)
{
    trouble_report(&courier->parcel_trouble, "profiles are dropped, since %s refuses them: %s.",
                   courier->route.title, error->message);
    courier->health.dropped_count++;
    courier->health.is_failing = true;
    spool_remove(courier->spool, entry);
}

/* Gives the lock up meanwhile. False if the server did not take it. */
static bool attempt(Courier *courier, SpoolEntry *entry)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GBytes) bytes = spool_read(courier->spool, entry, &error);
    entry->is_held = true;
    Parcel parcel = {.id = entry->id, .cancelled = &courier->cancelled};
    g_mutex_unlock(&courier->lock);
    g_autoptr(Digest) digest =
        bytes ? digest_decode(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), &error)
              : NULL;
    parcel.digest = digest;
    bool is_delivered = digest && courier->route.deliver(courier->data, &parcel, &error);
    g_mutex_lock(&courier->lock);
    entry->is_held = false;

    if (is_delivered) {
        spool_remove(courier->spool, entry);
        note_success(courier);
    } else if (bytes ? !digest : g_error_matches(error, G_FILE_ERROR, G_FILE_ERROR_NOENT)) {
        drop_damaged(courier, entry, error);
        return true;
    } else if (error->domain == COURIER_HOPELESS) {
        drop_hopeless(courier, entry, error);
        return true;
    } else if (!g_atomic_int_get(&courier->cancelled)) {
        note_failure(courier, entry, error);
    }
    return is_delivered;
}

static void *send_all(void *data)
{
    Courier *courier = data;
    LOCK_FOR_SCOPE(&courier->lock);
    while (!g_atomic_int_get(&courier->cancelled)) {
        int64_t now_us = g_get_monotonic_time(), due_us = courier->resume_us;
        bool is_last_chance = courier->is_stopping;
        SpoolEntry *entry =
            is_last_chance || now_us >= due_us ? choose(courier, now_us, &due_us) : NULL;
        bool is_delivered = entry && attempt(courier, entry);
        if (is_last_chance && !is_delivered)
            break;
        if (!entry)
            g_cond_wait_until(&courier->changed, &courier->lock, due_us);
    }
    courier->has_stopped = true;
    g_cond_broadcast(&courier->changed);
    return NULL;
}

static void save(Courier *courier)
{
    g_autoptr(GError) error = NULL;
    bool is_saved = spool_save(courier->spool, &error);
    if (is_saved)
        trouble_end(&courier->disk_trouble, "the spool can be written again");
    else
        trouble_report(&courier->disk_trouble,
                       "%s. Profiles for %s wait in memory until there is room.", error->message,
                       courier->route.title);
    int dropped_count = spool_trim(courier->spool);
    courier->health.dropped_count += dropped_count;
    if (dropped_count)
        trouble_report(&courier->room_trouble,
                       "the spool for %s is full (%s), so the oldest profiles are dropped",
                       courier->route.title,
                       is_saved ? units_size(courier->spool->max_bytes).text : "in memory");
}

static void accept_digest(Outlet *outlet, Digest *digest)
{
    Courier *courier = (Courier *)outlet;
    if (courier->route.has_use_for && !courier->route.has_use_for(digest))
        return;
    g_autoptr(GBytes) bytes = digest_encode(digest);
    LOCK_FOR_SCOPE(&courier->lock);
    spool_add(courier->spool, bytes);
    save(courier);
    g_cond_broadcast(&courier->changed);
}

static OutletHealth get_health(Outlet *outlet)
{
    Courier *courier = (Courier *)outlet;
    LOCK_FOR_SCOPE(&courier->lock);
    OutletHealth health = courier->health;
    health.pending_count = courier->spool->entries.length;
    health.size_bytes = courier->spool->saved_bytes;
    return health;
}

static void stop(Courier *courier)
{
    int64_t deadline_us = g_get_monotonic_time() + FAREWELL_US;
    g_mutex_lock(&courier->lock);
    courier->is_stopping = true;
    g_cond_broadcast(&courier->changed);
    while (!courier->has_stopped &&
           g_cond_wait_until(&courier->changed, &courier->lock, deadline_us))
        continue;
    g_atomic_int_set(&courier->cancelled, true);
    g_mutex_unlock(&courier->lock);
    g_thread_join(courier->thread);
}

static void free_courier(Outlet *outlet)
{
    Courier *courier = (Courier *)outlet;
    g_autoptr(GError) error = NULL;
    stop(courier);
    if (!spool_save(courier->spool, &error))
        agent_say("warning: %s. %s of profiles for %s are lost.", error->message,
                  units_size(courier->spool->unsaved_bytes).text, courier->route.title);
    else if (courier->spool->entries.length)
        agent_say("batches that wait in '%s' for %s: %u", courier->spool->path,
                  courier->route.title, courier->spool->entries.length);
    trouble_end(&courier->disk_trouble, NULL);
    trouble_end(&courier->room_trouble, NULL);
    trouble_end(&courier->server_trouble, NULL);
    trouble_end(&courier->parcel_trouble, NULL);
    courier->route.free_data(courier->data);
    spool_free(courier->spool);
    g_cond_clear(&courier->changed);
    g_mutex_clear(&courier->lock);
    g_free(courier);
}

Outlet *courier_new(const CourierRoute *route, void *data, const char *data_path,
                    int64_t spool_bytes, GError **error)
{
    g_autofree char *path = g_build_filename(data_path, "spool", route->name, NULL);
    Spool *spool = spool_open(path, spool_bytes, error);
    if (!spool) {
        route->free_data(data);
        return NULL;
    }
    Courier *courier = g_new(Courier, 1);
    *courier = (Courier){
        .outlet = {accept_digest, get_health, free_courier},
        .route = *route,
        .data = data,
        .spool = spool,
        .health.name = route->name,
    };
    g_mutex_init(&courier->lock);
    g_cond_init(&courier->changed);
    courier->thread = g_thread_new(route->name, send_all, courier);
    return &courier->outlet;
}
