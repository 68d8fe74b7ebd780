#include "capture/channel/listener.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/stat.h>

#include "base/descriptor.h"
#include "base/error.h"
#include "base/lock.h"
#include "capture/channel/finder.h"

/* Reading often keeps a busy target's records in the cache, and its memory small. */
#define BUSY_WAIT_MS 2
#define QUIET_WAIT_MS 20
#define IDLE_WAIT_MS 250

typedef enum {
    PHASE_NEW,     /* the thread has yet to say who it is */
    PHASE_READY,   /* it waits for the start */
    PHASE_RUNNING, /* it reads */
    PHASE_STOPPED, /* it waits for the sequencer to run dry */
    PHASE_ENDING,  /* it reads what is left, and ends */
} Phase;

typedef struct {
    Source source;
    Capture *capture;
    const ChannelReading *reading;
    GThread *thread;
    int nudge_fd;                        /* wakes our thread */
    int drain_fd;                        /* wakes the drain thread, which moves the sequencer on */
    uint32_t settings[CHANNEL_SETTINGS]; /* atomic */
    bool must_search;                    /* atomic */
    bool has_heard;                      /* atomic */

    GMutex lock; /* over what follows */
    GCond phase_changed;
    Phase phase;
    Owner owner;
    Invitation invitation;
    Finder *finder;
    void *data;
    TickClock *clock;
    GHashTable *processes; /* readers, by the inode of its channel */
    GHashTable *pids;      /* likewise */
} Listener;

static uint32_t wanted_features(const Listener *self)
{
    return self->reading->feature ?: FEATURES_OF_PROFILES;
}

static bool has_left(const Listener *self, const void *inode)
{
    Roster *roster = self->capture->target->roster;
    g_autoptr(Member) member =
        roster ? roster_find(roster, GPOINTER_TO_INT(g_hash_table_lookup(self->pids, inode)))
               : NULL;
    return roster && !(member && member->features & wanted_features(self));
}

static void update_settings(Listener *self)
{
    for (size_t i = 0; i < CHANNEL_SETTINGS; i++)
        self->invitation.settings[i] = shared_load(self->settings[i]);
}

static void attach(void *data, int32_t pid, int fd)
{
    Listener *self = data;
    struct stat status;
    if (fstat(fd, &status) != 0 ||
        g_hash_table_contains(self->processes, GSIZE_TO_POINTER(status.st_ino)))
        return;
    g_autoptr(GError) error = NULL;
    Attachment *attachment =
        attachment_new(fd, self->reading->size_bytes, &self->owner, &self->invitation, &error);
    if (!target_admits(self->capture->target, pid, wanted_features(self))) {
        /* A member's child has offered it, and records until it is told to stop. */
        g_clear_pointer(&attachment, attachment_free);
    } else if (attachment) {
        g_hash_table_insert(self->pids, GSIZE_TO_POINTER(status.st_ino), GINT_TO_POINTER(pid));
        g_hash_table_insert(self->processes, GSIZE_TO_POINTER(status.st_ino),
                            self->reading->open(self->data, pid, attachment));
        shared_store(self->has_heard, true);
    } else if (error) {
        sink_warn(self->capture->sink, "cannot record the %s of process %d: %s.",
                  self->reading->subject, pid, error->message);
    }
}

static void watch_processes(Listener *self, const uint32_t settings[CHANNEL_SETTINGS])
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, self->processes);
    for (void *reader; g_hash_table_iter_next(&iterator, NULL, &reader);)
        self->reading->watch(reader, settings);
    tick_clock_advance(self->clock);
}

static ProcessNews read_processes(Listener *self)
{
    ProcessNews all_news = 0;
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, self->processes);
    for (void *inode, *reader; g_hash_table_iter_next(&iterator, &inode, &reader);) {
        ProcessNews news = self->reading->read(reader);
        /* One that has just exited is off the roster too, and is read to its end. */
        if (news & PROCESS_IS_DONE ||
            (!(news & PROCESS_AWAITS_SEQUENCER) && has_left(self, inode))) {
            g_hash_table_remove(self->pids, inode);
            g_hash_table_iter_remove(&iterator);
        }
        all_news |= news;
    }
    return all_news;
}

/* Returns how long to wait before the next. */
static int make_pass(Listener *self)
{
    update_settings(self);
    bool has_callers = finder_accept(self->finder, attach, self);
    if (__atomic_exchange_n(&self->must_search, false, __ATOMIC_RELAXED))
        finder_hurry(self->finder);
    if (!self->reading->is_by_invitation)
        finder_search(self->finder, attach, self);
    watch_processes(self, self->invitation.settings);
    ProcessNews news = read_processes(self);
    if (news & PROCESS_AWAITS_SEQUENCER)
        eventfd_write(self->drain_fd, 1);
    if (news)
        return BUSY_WAIT_MS;
    bool is_watching = g_hash_table_size(self->processes) && !self->reading->is_slow;
    return has_callers || is_watching ? QUIET_WAIT_MS : IDLE_WAIT_MS;
}

static void wait_unlocked(Listener *self, int wait_ms)
{
    struct pollfd waits[] = {{self->nudge_fd, POLLIN, 0},
                             {finder_descriptor(self->finder), POLLIN, 0}};
    g_mutex_unlock(&self->lock);
    /* Callers do not cut the shortest wait short, so however many there are, we do not spin. */
    if (poll(waits, 1, BUSY_WAIT_MS) == 0 && wait_ms > BUSY_WAIT_MS)
        poll(waits, 2, wait_ms - BUSY_WAIT_MS);
    if (waits[0].revents)
        eventfd_read(self->nudge_fd, &(eventfd_t){0});
    g_mutex_lock(&self->lock);
}

static void *run(void *data)
{
    Listener *self = data;
    LOCK_FOR_SCOPE(&self->lock);
    owner_init(&self->owner);
    self->phase = PHASE_READY;
    g_cond_broadcast(&self->phase_changed);
    while (self->phase != PHASE_ENDING) {
        if (self->phase == PHASE_RUNNING)
            wait_unlocked(self, make_pass(self));
        else
            g_cond_wait(&self->phase_changed, &self->lock);
    }
    read_processes(self);
    g_hash_table_remove_all(self->processes);
    return NULL;
}

static void enter_phase(Listener *self, Phase phase)
{
    self->phase = phase;
    g_cond_broadcast(&self->phase_changed);
    eventfd_write(self->nudge_fd, 1);
}

static bool start(Source *source, GError **error)
{
    (void)error;
    Listener *self = (Listener *)source;
    LOCK_FOR_SCOPE(&self->lock);
    tick_clock_init(self->clock, self->invitation.tick_source);
    if (self->reading->start)
        self->reading->start(self->data);
    enter_phase(self, PHASE_RUNNING);
    return true;
}

static void drain(Source *source)
{
    eventfd_read(((Listener *)source)->drain_fd, &(eventfd_t){0});
}

/* The clock's last anchor is the end of the recording. Threads first seen here get their ids while
 * the sequencer runs dry, and are read after that. */
static void stop(Source *source)
{
    Listener *self = (Listener *)source;
    LOCK_FOR_SCOPE(&self->lock);
    finder_accept(self->finder, attach, self);
    watch_processes(self, (const uint32_t[CHANNEL_SETTINGS]){0});
    enter_phase(self, PHASE_STOPPED);
}

static void free_source(Source *source)
{
    Listener *self = (Listener *)source;
    if (self->thread) {
        g_mutex_lock(&self->lock);
        enter_phase(self, PHASE_ENDING);
        g_mutex_unlock(&self->lock);
        g_thread_join(self->thread);
    }
    g_clear_pointer(&self->finder, finder_free);
    tick_clock_clear(self->clock);
    self->reading->free(self->data);
    g_hash_table_unref(self->processes);
    g_hash_table_unref(self->pids);
    descriptor_clear(&self->nudge_fd);
    descriptor_clear(&self->drain_fd);
    g_cond_clear(&self->phase_changed);
    g_mutex_clear(&self->lock);
    g_free(self);
}

/* A launched program's invitation names the reading thread, so that starts first. */
static void start_thread(Listener *self)
{
    LOCK_FOR_SCOPE(&self->lock);
    g_autofree char *name = g_strconcat("sonde-", self->reading->subject, NULL);
    self->thread = g_thread_new(name, run, self);
    while (self->phase == PHASE_NEW)
        g_cond_wait(&self->phase_changed, &self->lock);
    self->invitation.owner = self->owner.tid;
}

Source *listener_new(Capture *capture, const ChannelReading *reading, void *data, TickClock *clock,
                     const uint32_t settings[CHANNEL_SETTINGS], GError **error)
{
    Listener *self = g_new(Listener, 1);
    *self =
        (Listener){.source = {.start = start, .drain = drain, .stop = stop, .free = free_source},
                   .capture = capture,
                   .reading = reading,
                   .nudge_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                   .drain_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                   .invitation = {.tick_source = tick_source_choose()},
                   .data = data,
                   .clock = clock,
                   .processes = g_hash_table_new_full(NULL, NULL, NULL, reading->close),
                   .pids = g_hash_table_new(NULL, NULL)};
    memcpy(self->settings, settings, sizeof self->settings);
    g_mutex_init(&self->lock);
    g_cond_init(&self->phase_changed);
    if (self->nudge_fd < 0 || self->drain_fd < 0)
        error_set_errno(error, "cannot wait for the target's %s", reading->subject);
    else
        self->finder =
            finder_new(reading->name, lookout_new(capture->target, wanted_features(self)),
                       &self->invitation, error);
    if (!self->finder) {
        free_source(&self->source);
        return NULL;
    }
    start_thread(self);
    update_settings(self);
    g_ptr_array_add(capture->environment, finder_environment(reading->variable, &self->invitation));
    capture_wake_on(capture, self->drain_fd);
    return &self->source;
}

void listener_set(Source *source, unsigned setting, uint32_t value)
{
    Listener *self = (Listener *)source;
    shared_store(self->settings[setting], value);
    eventfd_write(self->nudge_fd, 1);
}

void listener_search_now(Source *source)
{
    Listener *self = (Listener *)source;
    shared_store(self->must_search, true);
    eventfd_write(self->nudge_fd, 1);
}

bool listener_has_heard(Source *source)
{
    return shared_load(((Listener *)source)->has_heard);
}
