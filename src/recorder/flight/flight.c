#include "recorder/flight/flight.h"

#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/lock.h"
#include "base/units.h"
#include "recorder/flight/snapshot.h"

#define TAIL_NS (250 * NS_PER_MS)
/* How long an event may take to reach the sink: a long wait is reported in parts. */
#define SETTLE_NS (1500 * NS_PER_MS)
#define MAX_WAITING_TRIGGERS 16

typedef struct {
    int64_t start_ns; /* of the late span */
    int64_t time_ns;
    char *reason;
} Trigger;

struct Flight {
    Destination destination;
    const char *path;
    const FlightOptions *options;
    int64_t started_ns;
    Window *window;
    GThread *thread;
    GAsyncQueue *notices;
    StoreTotals saved_totals; /* of the last window, once that is saved */

    /* The saving thread's. */
    GQueue saved_paths;
    unsigned last_number;

    GMutex lock; /* over what follows */
    GCond changed;
    GQueue triggers;
    int64_t cool_until_ns;
    int64_t unsaved_misses;
    int64_t end_ns; /* 0 until it is stopped */
};

static void add_trigger(Flight *flight, int64_t start_ns, int64_t time_ns, char *reason)
{
    Trigger *trigger = g_new(Trigger, 1);
    *trigger = (Trigger){start_ns, time_ns, reason};
    g_queue_push_tail(&flight->triggers, trigger);
    g_cond_signal(&flight->changed);
}

static void on_miss(void *data, const Probe *probe, const Span *span)
{
    Flight *flight = data;
    LOCK_FOR_SCOPE(&flight->lock);
    int64_t end_ns = span->start_ns + span->duration_ns;
    if (end_ns < flight->cool_until_ns || flight->triggers.length == MAX_WAITING_TRIGGERS) {
        flight->unsaved_misses++;
        return;
    }
    flight->cool_until_ns = end_ns + MAX(flight->options->cooldown_ns, TAIL_NS);
    add_trigger(flight, span->start_ns, end_ns,
                g_strdup_printf("%s took %s (deadline %s)", probe->name,
                                units_duration(span->duration_ns).text,
                                units_duration(probe->deadline_ns).text));
}

void flight_request_snapshot(Flight *flight)
{
    LOCK_FOR_SCOPE(&flight->lock);
    int64_t now_ns = clock_now_ns();
    if (!flight->end_ns && flight->triggers.length < MAX_WAITING_TRIGGERS)
        add_trigger(flight, now_ns, now_ns, g_strdup("asked for with SIGUSR1"));
}

char *flight_next_notice(Flight *flight)
{
    return g_async_queue_try_pop(flight->notices);
}

/* "run.sonde" gives "run.1.sonde" and so on. An earlier run's snapshots are never replaced. */
static char *next_path(Flight *flight)
{
    const char *suffix = g_str_has_suffix(flight->path, ".sonde") ? ".sonde" : "";
    g_autofree char *stem = g_strndup(flight->path, strlen(flight->path) - strlen(suffix));
    for (;;) {
        g_autofree char *path = g_strdup_printf("%s.%u%s", stem, ++flight->last_number, suffix);
        if (!g_file_test(path, G_FILE_TEST_EXISTS))
            return g_steal_pointer(&path);
    }
}

/* A late span that is longer than the window is still saved, with its start marked as lost. */
static bool save(Flight *flight, SnapshotPlan plan, int64_t span_start_ns, StoreTotals *totals,
                 GError **error)
{
    g_auto(WindowContents) contents = window_copy(flight->window);
    if (contents.since_ns > MAX(plan.start_ns, flight->started_ns)) {
        g_ptr_array_add(contents.warnings,
                        g_strdup_printf("this holds less than --last asked for, since events came "
                                        "too fast for %s of memory",
                                        units_size(WINDOW_MAX_BYTES).text));
    }
    int64_t known_ns = MIN(contents.since_ns, plan.end_ns);
    plan.start_ns = MIN(MAX(plan.start_ns, known_ns), span_start_ns);
    if (plan.start_ns < known_ns && known_ns > flight->started_ns) {
        Slice *slice = slice_new(known_ns);
        slice_add(slice, ENTRY_LOSS, &(Loss){"window", plan.start_ns, known_ns, 1}, NULL);
        g_ptr_array_add(contents.slices, slice);
    }
    return snapshot_save(&contents, &plan, totals, error);
}

static void save_snapshot(Flight *flight, const Trigger *trigger, int64_t end_ns)
{
    g_autofree char *path = next_path(flight);
    SnapshotPlan plan = {path, trigger->time_ns - flight->options->window_ns, end_ns,
                         trigger->reason};
    StoreTotals totals;
    g_autoptr(GError) error = NULL;
    if (!save(flight, plan, trigger->start_ns, &totals, &error)) {
        g_async_queue_push(flight->notices,
                           g_strdup_printf("%s, but: %s", trigger->reason, error->message));
        return;
    }
    g_async_queue_push(flight->notices, g_strdup_printf("saved %s: %s", path, trigger->reason));
    g_queue_push_tail(&flight->saved_paths, g_steal_pointer(&path));
    if (flight->saved_paths.length > (guint)flight->options->keep) {
        g_autofree char *oldest = g_queue_pop_head(&flight->saved_paths);
        unlink(oldest);
    }
}

/* Waits until a snapshot's events have all come, and says where it ends. NULL at the end. */
static Trigger *wait_for_trigger(Flight *flight, int64_t *end_ns)
{
    LOCK_FOR_SCOPE(&flight->lock);
    while (!flight->end_ns) {
        const Trigger *trigger = g_queue_peek_head(&flight->triggers);
        if (!trigger)
            g_cond_wait(&flight->changed, &flight->lock);
        else if (!g_cond_wait_until(&flight->changed, &flight->lock,
                                    (trigger->time_ns + TAIL_NS + SETTLE_NS) / NS_PER_US))
            break;
    }
    Trigger *trigger = g_queue_pop_head(&flight->triggers);
    if (trigger)
        *end_ns = MIN(trigger->time_ns + TAIL_NS, flight->end_ns ? flight->end_ns : INT64_MAX);
    return trigger;
}

static void *run(void *flight)
{
    int64_t end_ns = 0;
    for (Trigger *trigger; (trigger = wait_for_trigger(flight, &end_ns)); g_free(trigger)) {
        save_snapshot(flight, trigger, end_ns);
        g_free(trigger->reason);
    }
    return NULL;
}

static const char *warning(Destination *destination, size_t index)
{
    return window_warning(((Flight *)destination)->window, index);
}

static StoreTotals totals(Destination *destination)
{
    Flight *flight = (Flight *)destination;
    return flight->saved_totals.size_bytes ? flight->saved_totals : window_totals(flight->window);
}

/* A snapshot that cannot be written is a notice: the disk may have room for the next. */
static bool has_failed(G_GNUC_UNUSED Destination *destination)
{
    return false;
}

static void stop(Destination *destination, int64_t end_ns)
{
    Flight *flight = (Flight *)destination;
    g_mutex_lock(&flight->lock);
    flight->end_ns = end_ns;
    g_cond_signal(&flight->changed);
    g_mutex_unlock(&flight->lock);
    g_clear_pointer(&flight->thread, g_thread_join);
}

/* Frames are named as a snapshot is saved. */
static bool wait_for_names(G_GNUC_UNUSED Destination *destination,
                           G_GNUC_UNUSED int64_t deadline_ns)
{
    return true;
}

static bool finish(Destination *destination, bool withdraws, GError **error)
{
    Flight *flight = (Flight *)destination;
    if (flight->unsaved_misses) {
        g_async_queue_push(flight->notices,
                           g_strdup_printf("%s more missed deadlines fell within a cooldown",
                                           units_count(flight->unsaved_misses).text));
    }
    SnapshotPlan plan = {flight->path, flight->end_ns - flight->options->window_ns, flight->end_ns,
                         NULL};
    return withdraws || save(flight, plan, flight->end_ns, &flight->saved_totals, error);
}

static void free_flight(Destination *destination)
{
    Flight *flight = (Flight *)destination;
    stop(destination, clock_now_ns());
    window_free(flight->window);
    g_async_queue_unref(flight->notices);
    g_queue_clear_full(&flight->saved_paths, g_free);
    g_cond_clear(&flight->changed);
    g_mutex_clear(&flight->lock);
    g_free(flight);
}

Destination *flight_start(const char *path, const FlightOptions *options, GError **error)
{
    /* Not at the first miss, which may be hours away. */
    g_autofree char *folder = g_path_get_dirname(path);
    if (access(folder, W_OK | X_OK) < 0) {
        error_set_errno(error, "cannot create %s", path);
        return NULL;
    }
    Flight *flight = g_new0(Flight, 1);
    /* Snapshots are saved one after another, so one may wait for those before it. */
    flight->window = window_new(options->window_ns + TAIL_NS + 2 * SETTLE_NS, options->deadline_ns,
                                on_miss, flight);
    flight->destination = (Destination){window_sink(flight->window),
                                        warning,
                                        totals,
                                        has_failed,
                                        stop,
                                        wait_for_names,
                                        finish,
                                        free_flight};
    flight->path = path;
    flight->options = options;
    flight->started_ns = clock_now_ns();
    flight->notices = g_async_queue_new_full(g_free);
    g_mutex_init(&flight->lock);
    g_cond_init(&flight->changed);
    flight->thread = g_thread_new("sonde-snapshot", run, flight);
    return &flight->destination;
}
