#include "capture/trace/attacher.h"

#include <linux/kcmp.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/lock.h"
#include "capture/binaries.h"
#include "capture/trace/events.h"

#define CHECK_INTERVAL_US 250000
#define ROSTER_CHECK_INTERVAL_US 5000000
/* While the kernel closes one probe it opens none, so those of ended processes are saved up. */
#define MAX_STALE_EVENTS 512

typedef struct {
    int32_t pid;
    uint64_t program;          /* of a roster's member; otherwise 0 */
    int32_t tid;               /* the thread that the events are on */
    GHashTable *files;         /* a set of TracedFile */
    GHashTable *events;        /* descriptors by SharedSite */
    GHashTable *return_events; /* by Function */
    bool uses_ptrace;
    bool is_given_up;
} Attachment;

struct Attacher {
    const Target *target;
    Catalog *catalog;
    Sink *sink;
    GThread *thread;
    int64_t tidied_us;

    GMutex work_lock; /* over these four and the catalog's growth */
    Binaries *binaries;
    GHashTable *attachments; /* by PID */
    GHashTable *seen_pids;
    GArray *stale_fds;

    GMutex lock; /* over what follows */
    GCond has_work;
    GHashTable *changed_pids; /* whether each is late */
    GPtrArray *over_budget;
    GArray *given_up_pids;
    bool is_ending;
};

static gboolean take_event(G_GNUC_UNUSED void *key, void *fd, void *fds)
{
    g_array_append_vals(fds, &(int){GPOINTER_TO_INT(fd)}, 1);
    return TRUE;
}

static void take_all_events(Attachment *attachment, GArray *fds)
{
    g_hash_table_foreach_remove(attachment->events, take_event, fds);
    g_hash_table_foreach_remove(attachment->return_events, take_event, fds);
}

static void release(Attachment *attachment, GArray *fds)
{
    take_all_events(attachment, fds);
    g_hash_table_unref(attachment->events);
    g_hash_table_unref(attachment->return_events);
    g_hash_table_unref(attachment->files);
    g_free(attachment);
}

typedef struct {
    void *key;
    uint64_t offset;
    bool is_return;
    int program_fd;
} Wish;

static bool attach_probe(Attacher *attacher, Attachment *attachment, const TracedFile *file,
                         const Function *function, Wish wish)
{
    GHashTable *events = wish.is_return ? attachment->return_events : attachment->events;
    if (g_hash_table_contains(events, wish.key))
        return true;
    int fd = probe_event_open_user(file->binary->fd, wish.offset, wish.is_return, attachment->tid,
                                   wish.program_fd);
    if (fd >= 0)
        g_hash_table_insert(events, wish.key, GINT_TO_POINTER(fd));
    else if (errno != ESRCH)
        sink_warn(attacher->sink, "cannot trace %s in %s: the kernel refused a probe (%s)",
                  function->name, file->binary->path, g_strerror(errno));
    return fd >= 0;
}

/* The entry comes last, so that no call begins whose end would be missed. */
static void attach_function(Attacher *attacher, Attachment *attachment, const TracedFile *file,
                            Function *function)
{
    if (!function->probe.id) {
        function->probe.id = probe_new_id();
        attacher->sink->probe(attacher->sink, &function->probe);
    }
    const Site *sites = (const Site *)function->sites->data;
    bool is_attached =
        !function->has_return_probe ||
        attach_probe(attacher, attachment, file, function,
                     (Wish){function, sites->offset, true, function->exit_program_fd});
    for (guint i = function->sites->len; is_attached && i-- > 0;) {
        SharedSite *site = g_hash_table_lookup(file->sites, GSIZE_TO_POINTER(sites[i].offset));
        int program_fd = site->entered                ? site->entered->entry_program_fd
                         : site->roles == SITE_LEAVES ? function->jump_program_fd
                                                      : function->exit_program_fd;
        is_attached = attach_probe(attacher, attachment, file, function,
                                   (Wish){site, site->offset, false, program_fd});
    }
}

typedef struct {
    Attacher *attacher;
    int32_t tid;
    Root *root;
    GPtrArray *binaries;
    bool has_hooks;
    bool has_vdso; /* the last thing that an exec maps */
    bool has_loader;
    bool has_libc;
} Scan;

static void add_region(void *data, const MappedRegion *region)
{
    Scan *scan = data;
    MappingOwner owner = {scan->tid, 0, &scan->root};
    g_autoptr(Binary) binary =
        region->inode ? binaries_find(scan->attacher->binaries, &owner, region) : NULL;
    if (binary && binary->fd >= 0)
        g_ptr_array_add(scan->binaries, g_steal_pointer(&binary));
    scan->has_hooks |= strstr(region->path, "/libsonde.so") != NULL;
    scan->has_vdso |= g_str_equal(region->path, "[vdso]");
    scan->has_loader |= strstr(region->path, "/ld-linux") || strstr(region->path, "/ld-2.");
    scan->has_libc |= strstr(region->path, "/libc.so") || strstr(region->path, "/libc-2.");
}

/* Just after an exec it is not known whether libsonde will time a file's hooks, and a probe as well
 * would count each call twice. glibc has empty hooks of its own, so libsonde has to come first. */
static bool must_wait_for_libc(const Scan *scan, const TracedFile *file)
{
    if (scan->has_libc || (scan->has_vdso && !scan->has_loader))
        return false;
    for (guint i = 0; i < file->plan->functions->len; i++) {
        if (((Function *)file->plan->functions->pdata[i])->traits & FUNCTION_CALLS_HOOKS)
            return true;
    }
    return false;
}

static void attach_file(const Scan *scan, Attachment *attachment, const TracedFile *file,
                        bool is_late)
{
    guint count_before = g_hash_table_size(attachment->events);
    for (guint i = 0; i < MIN(file->plan->functions->len, TRACE_MAX_FUNCTIONS); i++) {
        Function *function = file->plan->functions->pdata[i];
        if (!function->refusal && !function->probe.governed &&
            !(scan->has_hooks && function->traits & FUNCTION_CALLS_HOOKS))
            attach_function(scan->attacher, attachment, file, function);
    }
    if (!scan->has_hooks && file->plan->functions->len > TRACE_MAX_FUNCTIONS)
        sink_warn(scan->attacher->sink,
                  "only the first %d matches in %s are traced. Link it with -lsonde for all",
                  TRACE_MAX_FUNCTIONS, file->binary->path);
    if (is_late && g_hash_table_size(attachment->events) > count_before)
        sink_warn(scan->attacher->sink,
                  "calls into %s may be missing: after a fork, exec or dlopen it was probed only "
                  "once it was running",
                  file->binary->path);
}

/* The thread that is there to stay: the main one, unless it has exited. 0 if there is none. */
static int32_t find_live_thread(int32_t pid)
{
    g_autoptr(GArray) tids = procfs_list_threads(pid);
    for (guint i = 0; i < tids->len; i++) {
        TaskStatus status;
        if (procfs_read_status(pid, g_array_index(tids, int32_t, i), &status) && !status.is_dead)
            return g_array_index(tids, int32_t, i);
    }
    return 0;
}

/* A child of vfork runs in its parent's memory, whose probes would then fire twice. */
static bool is_left_alone(const Attacher *attacher, int32_t pid)
{
    TaskStatus status;
    return pid == getpid() || !procfs_read_status(pid, pid, &status) ||
           (status.parent_pid == getpid() && attacher->target->kind != TARGET_COMMAND) ||
           syscall(SYS_kcmp, pid, status.parent_pid, KCMP_VM, 0, 0) == 0;
}

/* Memory is all that a roster can ask uprobes for. */
static Attachment *find_attachment(Attacher *attacher, int32_t pid)
{
    Attachment *attachment = g_hash_table_lookup(attacher->attachments, GINT_TO_POINTER(pid));
    TaskStatus status;
    bool is_admitted = target_admits(attacher->target, pid, FEATURE_MEMORY);
    uint64_t program = is_admitted && attacher->target->roster ? procfs_program(pid, &status) : 0;
    if (attachment && attachment->program == program &&
        procfs_read_status(pid, attachment->tid, &status) && !status.is_dead)
        return attachment;
    if (attachment) {
        g_hash_table_remove(attacher->attachments, GINT_TO_POINTER(pid));
        release(attachment, attacher->stale_fds);
    }
    int32_t tid = is_admitted ? find_live_thread(pid) : 0;
    if (tid && !attacher->target->roster)
        g_hash_table_add(attacher->seen_pids, GINT_TO_POINTER(pid));
    if (!tid || is_left_alone(attacher, pid))
        return NULL;
    attachment = g_new(Attachment, 1);
    *attachment = (Attachment){pid,
                               program,
                               tid,
                               g_hash_table_new(NULL, NULL),
                               g_hash_table_new(NULL, NULL),
                               g_hash_table_new(NULL, NULL),
                               false,
                               false};
    g_hash_table_insert(attacher->attachments, GINT_TO_POINTER(pid), attachment);
    return attachment;
}

static bool attach(Attacher *attacher, int32_t pid, bool is_late, GError **error)
{
    Attachment *attachment = find_attachment(attacher, pid);
    if (!attachment || attachment->is_given_up)
        return true;
    g_autoptr(GPtrArray) binaries = g_ptr_array_new_with_free_func((GDestroyNotify)binary_unref);
    Scan scan = {.attacher = attacher, .tid = attachment->tid, .binaries = binaries};
    procfs_visit_code(scan.tid, add_region, &scan);
    g_clear_pointer(&scan.root, root_unref);

    /* All are counted first, so that a refusal is quick. */
    for (guint i = 0; i < binaries->len; i++) {
        if (!catalog_add(attacher->catalog, binaries->pdata[i], error))
            return false;
    }
    for (guint i = 0; i < binaries->len; i++) {
        const TracedFile *file = catalog_add(attacher->catalog, binaries->pdata[i], NULL);
        attachment->uses_ptrace |= file->uses_ptrace;
        if (file->plan && !must_wait_for_libc(&scan, file) &&
            g_hash_table_add(attachment->files, (void *)file))
            attach_file(&scan, attachment, file, is_late);
    }
    return true;
}

bool attacher_attach(Attacher *attacher, int32_t pid, GError **error)
{
    LOCK_FOR_SCOPE(&attacher->work_lock);
    return attach(attacher, pid, false, error);
}

static void attach_or_warn(Attacher *attacher, int32_t pid, bool is_late)
{
    if (is_late && !g_hash_table_contains(attacher->seen_pids, GINT_TO_POINTER(pid)) &&
        !find_live_thread(pid))
        sink_warn(attacher->sink,
                  "some processes ended before %s could attach to them, so "
                  "their calls are missing",
                  catalog_flag(attacher->catalog));
    for (GError *error = NULL; !attach(attacher, pid, is_late, &error); g_clear_error(&error))
        sink_warn(attacher->sink, "a file is not traced: %s", error->message);
}

void attacher_attach_or_warn(Attacher *attacher, int32_t pid)
{
    LOCK_FOR_SCOPE(&attacher->work_lock);
    attach_or_warn(attacher, pid, false);
}

bool attacher_sees_ptrace(Attacher *attacher, int32_t pid)
{
    LOCK_FOR_SCOPE(&attacher->work_lock);
    const Attachment *attachment = g_hash_table_lookup(attacher->attachments, GINT_TO_POINTER(pid));
    return attachment && attachment->uses_ptrace;
}

static bool is_needed(const SharedSite *site)
{
    for (guint i = 0; i < site->functions->len; i++) {
        if (!((Function *)site->functions->pdata[i])->probe.governed)
            return true;
    }
    return false;
}

/* Returns whether a running process had the function attached. */
static bool take_events(Attacher *attacher, Function *function, GArray *fds)
{
    bool was_attached = false;
    GHashTableIter attachments, events;
    g_hash_table_iter_init(&attachments, attacher->attachments);
    for (Attachment *attachment;
         g_hash_table_iter_next(&attachments, NULL, (void **)&attachment);) {
        g_hash_table_iter_init(&events, attachment->events);
        for (void *site, *fd; g_hash_table_iter_next(&events, &site, &fd);) {
            was_attached |= ((SharedSite *)site)->entered == function;
            if (!is_needed(site)) {
                take_event(site, fd, fds);
                g_hash_table_iter_remove(&events);
            }
        }
        void *fd;
        if (g_hash_table_steal_extended(attachment->return_events, function, NULL, &fd))
            take_event(function, fd, fds);
    }
    return was_attached;
}

/* The costliest were named last, and go first. */
static void detach(Attacher *attacher, const GPtrArray *functions)
{
    g_autoptr(GArray) fds = g_array_new(FALSE, FALSE, sizeof(int));
    for (guint i = functions->len; i-- > 0;) {
        Function *function = functions->pdata[i];
        function->probe.governed = GOVERNED_OFF;
        if (take_events(attacher, function, fds)) {
            function->probe.governed_ns = clock_now_ns();
            __atomic_store_n(&function->detached_ns, function->probe.governed_ns, __ATOMIC_RELAXED);
            attacher->sink->probe(attacher->sink, &function->probe);
        } else {
            function->probe.governed = GOVERNED_NOT; /* every call was recorded after all */
            __atomic_store_n(&function->is_over_budget, false, __ATOMIC_RELAXED);
        }
    }
    probe_events_close(fds);
}

static void give_up(Attacher *attacher, const GArray *pids)
{
    g_autoptr(GArray) fds = g_array_new(FALSE, FALSE, sizeof(int));
    for (guint i = 0; i < pids->len; i++) {
        Attachment *attachment = find_attachment(attacher, g_array_index(pids, int32_t, i));
        if (attachment) {
            attachment->is_given_up = true;
            take_all_events(attachment, fds);
        }
    }
    probe_events_close(fds);
}

/* Probes go with the thread that they are on, even if its process lives on. */
static void check_threads(Attacher *attacher)
{
    g_autoptr(GList) attachments = g_hash_table_get_values(attacher->attachments);
    for (const GList *link = attachments; link; link = link->next) {
        const Attachment *attachment = link->data;
        TaskStatus status;
        if ((g_hash_table_size(attachment->events) || attachment->is_given_up) &&
            (!procfs_read_status(attachment->pid, attachment->tid, &status) || status.is_dead))
            attach_or_warn(attacher, attachment->pid, !attacher->target->roster);
    }
    if (attacher->stale_fds->len > MAX_STALE_EVENTS)
        probe_events_close(attacher->stale_fds);
}

static void add_file(void *file, G_GNUC_UNUSED void *value, void *files)
{
    g_hash_table_add(files, file);
}

static void add_files(G_GNUC_UNUSED void *pid, void *attachment, void *files)
{
    g_hash_table_foreach(((Attachment *)attachment)->files, add_file, files);
}

/* A roster's run has no end, and a former member may be running still. */
static void tidy(Attacher *attacher)
{
    probe_events_close_now(attacher->stale_fds);
    int64_t now_us = g_get_monotonic_time();
    if (now_us - attacher->tidied_us < ROSTER_CHECK_INTERVAL_US)
        return;
    attacher->tidied_us = now_us;
    g_autoptr(GHashTable) files = g_hash_table_new(NULL, NULL);
    binaries_tidy(attacher->binaries, files);
    g_hash_table_foreach(attacher->attachments, add_files, files);
    catalog_tidy(attacher->catalog, files);
}

static void *run(void *data)
{
    Attacher *attacher = data;
    bool has_roster = attacher->target->roster;
    for (bool is_ending = false; !is_ending;) {
        g_mutex_lock(&attacher->lock);
        if (!attacher->is_ending && !attacher->over_budget->len && !attacher->given_up_pids->len &&
            !g_hash_table_size(attacher->changed_pids))
            g_cond_wait_until(&attacher->has_work, &attacher->lock,
                              g_get_monotonic_time() +
                                  (has_roster ? ROSTER_CHECK_INTERVAL_US : CHECK_INTERVAL_US));
        g_autoptr(GHashTable) pids = attacher->changed_pids;
        g_autoptr(GPtrArray) functions = attacher->over_budget;
        attacher->changed_pids = g_hash_table_new(NULL, NULL);
        attacher->over_budget = g_ptr_array_new();
        g_autoptr(GArray) given_up = g_array_copy(attacher->given_up_pids);
        g_array_set_size(attacher->given_up_pids, 0);
        is_ending = attacher->is_ending;
        g_mutex_unlock(&attacher->lock);

        LOCK_FOR_SCOPE(&attacher->work_lock);
        check_threads(attacher);
        if (!is_ending)
            detach(attacher, functions);
        give_up(attacher, given_up);
        GHashTableIter iterator;
        g_hash_table_iter_init(&iterator, pids);
        for (void *pid, *is_late; g_hash_table_iter_next(&iterator, &pid, &is_late);)
            attach_or_warn(attacher, GPOINTER_TO_INT(pid), is_late);
        if (has_roster)
            tidy(attacher);
    }
    return NULL;
}

void attacher_notify(Attacher *attacher, int32_t pid, bool is_late)
{
    LOCK_FOR_SCOPE(&attacher->lock);
    is_late |= g_hash_table_lookup(attacher->changed_pids, GINT_TO_POINTER(pid)) != NULL;
    g_hash_table_insert(attacher->changed_pids, GINT_TO_POINTER(pid), GINT_TO_POINTER(is_late));
    g_cond_signal(&attacher->has_work);
}

void attacher_detach(Attacher *attacher, Function *function)
{
    LOCK_FOR_SCOPE(&attacher->lock);
    g_ptr_array_add(attacher->over_budget, function);
    g_cond_signal(&attacher->has_work);
}

void attacher_give_up(Attacher *attacher, int32_t pid)
{
    LOCK_FOR_SCOPE(&attacher->lock);
    g_array_append_val(attacher->given_up_pids, pid);
    g_cond_signal(&attacher->has_work);
}

Attacher *attacher_new(const Target *target, Catalog *catalog, Sink *sink)
{
    Attacher *attacher = g_new(Attacher, 1);
    *attacher = (Attacher){.target = target,
                           .catalog = catalog,
                           .sink = sink,
                           .binaries = binaries_new(),
                           .attachments = g_hash_table_new(NULL, NULL),
                           .seen_pids = g_hash_table_new(NULL, NULL),
                           .stale_fds = g_array_new(FALSE, FALSE, sizeof(int)),
                           .changed_pids = g_hash_table_new(NULL, NULL),
                           .over_budget = g_ptr_array_new(),
                           .given_up_pids = g_array_new(FALSE, FALSE, sizeof(int32_t))};
    g_mutex_init(&attacher->work_lock);
    g_mutex_init(&attacher->lock);
    g_cond_init(&attacher->has_work);
    attacher->thread = g_thread_new("sonde-attach", run, attacher);
    return attacher;
}

void attacher_free(Attacher *attacher, GArray *fds)
{
    g_mutex_lock(&attacher->lock);
    attacher->is_ending = true;
    g_cond_signal(&attacher->has_work);
    g_mutex_unlock(&attacher->lock);
    g_thread_join(attacher->thread);

    g_autoptr(GList) attachments = g_hash_table_get_values(attacher->attachments);
    for (const GList *link = attachments; link; link = link->next)
        release(link->data, fds);
    g_array_append_vals(fds, attacher->stale_fds->data, attacher->stale_fds->len);
    g_array_unref(attacher->stale_fds);
    g_hash_table_unref(attacher->attachments);
    g_hash_table_unref(attacher->seen_pids);
    g_hash_table_unref(attacher->changed_pids);
    g_ptr_array_unref(attacher->over_budget);
    g_array_unref(attacher->given_up_pids);
    binaries_free(attacher->binaries);
    g_mutex_clear(&attacher->work_lock);
    g_mutex_clear(&attacher->lock);
    g_cond_clear(&attacher->has_work);
    g_free(attacher);
}
