#include "capture/probes/source.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/stat.h>

#include "base/descriptor.h"
#include "base/error.h"
#include "base/lock.h"
#include "capture/channel/finder.h"
#include "capture/probes/process_reader.h"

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
    ProbeOptions options;
    GThread *thread;
    int nudge_fd;         /* wakes our thread */
    int drain_fd;         /* wakes the drain thread, which moves the sequencer on */
    uint32_t level;       /* atomic */
    bool has_seen_probes; /* atomic */

    GMutex lock; /* over what follows */
    GCond phase_changed;
    Phase phase;
    Owner owner;
    Invitation invitation;
    Finder *finder;
    ProbeContext context;
    GHashTable *processes; /* ProcessReader, by the inode of its channel */
} ProbeSource;

static void update_settings(ProbeSource *self)
{
    self->invitation.settings[SETTING_LEVELS] = shared_load(self->level) + 1;
    self->invitation.settings[SETTING_HOOKS] = self->options.patterns != NULL;
}

static void attach(void *data, int32_t pid, int fd)
{
    ProbeSource *self = data;
    struct stat status;
    if (fstat(fd, &status) != 0 ||
        g_hash_table_contains(self->processes, GSIZE_TO_POINTER(status.st_ino)))
        return;
    g_autoptr(GError) error = NULL;
    Attachment *attachment =
        attachment_new(fd, sizeof(ProbeChannel), &self->owner, &self->invitation, &error);
    if (attachment) {
        g_hash_table_insert(self->processes, GSIZE_TO_POINTER(status.st_ino),
                            process_reader_new(&self->context, pid, attachment));
        shared_store(self->has_seen_probes, true);
    } else if (error) {
        g_autofree char *message =
            g_strdup_printf("cannot record the probes of process %d: %s.", pid, error->message);
        self->context.capture->sink->warning(self->context.capture->sink, message);
    }
}

static void watch_processes(ProbeSource *self, const uint32_t settings[CHANNEL_SETTINGS])
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, self->processes);
    for (void *reader; g_hash_table_iter_next(&iterator, NULL, &reader);)
        process_reader_watch(reader, settings);
    tick_clock_advance(&self->context.clock);
}

static ProcessNews read_processes(ProbeSource *self)
{
    ProcessNews all_news = 0;
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, self->processes);
    for (void *reader; g_hash_table_iter_next(&iterator, NULL, &reader);) {
        ProcessNews news = process_reader_read(reader);
        if (news & PROCESS_IS_DONE)
            g_hash_table_iter_remove(&iterator);
        all_news |= news;
    }
    return all_news;
}

/* Returns how long to wait before the next. */
static int make_pass(ProbeSource *self)
{
    update_settings(self);
    bool has_callers = finder_accept(self->finder, attach, self);
    finder_search(self->finder, self->context.capture->target, attach, self);
    watch_processes(self, self->invitation.settings);
    ProcessNews news = read_processes(self);
    if (news & PROCESS_AWAITS_SEQUENCER)
        eventfd_write(self->drain_fd, 1);
    if (news)
        return BUSY_WAIT_MS;
    return has_callers || g_hash_table_size(self->processes) ? QUIET_WAIT_MS : IDLE_WAIT_MS;
}

static void wait_unlocked(ProbeSource *self, int wait_ms)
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
    ProbeSource *self = data;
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

static void enter_phase(ProbeSource *self, Phase phase)
{
    self->phase = phase;
    g_cond_broadcast(&self->phase_changed);
    eventfd_write(self->nudge_fd, 1);
}

static bool start(Source *source, GError **error)
{
    (void)error;
    ProbeSource *self = (ProbeSource *)source;
    LOCK_FOR_SCOPE(&self->lock);
    ProbeContext *context = &self->context;
    tick_clock_init(&context->clock, self->invitation.tick_source);
    context->registry =
        registry_new(context->capture->sink, &self->options, tick_clock_cost_ns(&context->clock));
    enter_phase(self, PHASE_RUNNING);
    return true;
}

static void drain(Source *source)
{
    eventfd_read(((ProbeSource *)source)->drain_fd, &(eventfd_t){0});
}

/* The clock's last anchor is the end of the recording. Threads first seen here get their ids while
 * the sequencer runs dry, and are read after that. */
static void stop(Source *source)
{
    ProbeSource *self = (ProbeSource *)source;
    LOCK_FOR_SCOPE(&self->lock);
    finder_accept(self->finder, attach, self);
    watch_processes(self, (const uint32_t[CHANNEL_SETTINGS]){0});
    enter_phase(self, PHASE_STOPPED);
}

static void free_source(Source *source)
{
    ProbeSource *self = (ProbeSource *)source;
    if (self->thread) {
        g_mutex_lock(&self->lock);
        enter_phase(self, PHASE_ENDING);
        g_mutex_unlock(&self->lock);
        g_thread_join(self->thread);
    }
    g_clear_pointer(&self->context.registry, registry_free);
    g_clear_pointer(&self->finder, finder_free);
    tick_clock_clear(&self->context.clock);
    g_hash_table_unref(self->processes);
    descriptor_clear(&self->nudge_fd);
    descriptor_clear(&self->drain_fd);
    g_cond_clear(&self->phase_changed);
    g_mutex_clear(&self->lock);
    g_free(self);
}

/* A launched program's invitation names the reading thread, so that starts first. */
static void start_thread(ProbeSource *self)
{
    LOCK_FOR_SCOPE(&self->lock);
    self->thread = g_thread_new("sonde-probes", run, self);
    while (self->phase == PHASE_NEW)
        g_cond_wait(&self->phase_changed, &self->lock);
    self->invitation.owner = self->owner.tid;
}

Source *probe_source_new(Capture *capture, const ProbeOptions *options, GError **error)
{
    ProbeSource *self = g_new(ProbeSource, 1);
    *self = (ProbeSource){
        .source = {.start = start, .drain = drain, .stop = stop, .free = free_source},
        .options = *options,
        .nudge_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
        .drain_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
        .level = options->level,
        .invitation = {.tick_source = tick_source_choose()},
        .context = {.capture = capture, .options = &self->options},
        .processes = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)process_reader_free)};
    g_mutex_init(&self->lock);
    g_cond_init(&self->phase_changed);
    if (self->nudge_fd < 0 || self->drain_fd < 0)
        error_set_errno(error, "cannot wait for the target's probes");
    else
        self->finder = finder_new(PROBE_CHANNEL_NAME, &self->invitation, error);
    if (!self->finder) {
        free_source(&self->source);
        return NULL;
    }
    start_thread(self);
    update_settings(self);
    g_ptr_array_add(capture->environment,
                    finder_environment(PROBE_CHANNEL_VARIABLE, &self->invitation));
    capture_wake_on(capture, self->drain_fd);
    return &self->source;
}

void probe_source_set_level(Source *source, uint32_t level)
{
    ProbeSource *self = (ProbeSource *)source;
    shared_store(self->level, level);
    eventfd_write(self->nudge_fd, 1);
}

bool probe_source_has_seen_probes(Source *source)
{
    return shared_load(((ProbeSource *)source)->has_seen_probes);
}
