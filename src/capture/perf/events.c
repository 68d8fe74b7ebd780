#include "capture/perf/events.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/descriptor.h"
#include "base/error.h"
#include "base/lock.h"
#include "capture/perf/newcomers.h"
#include "capture/perf/open.h"

/* Threads may start faster than we attach; by then, new ones inherit from those attached. */
#define MAX_ATTACH_ROUNDS 3

typedef struct {
    int number;
    int ring_fd; /* an idle event of our own, so that the ring outlives any target thread */
    void *ring;
} Cpu;

struct PerfEvents {
    Capture *capture;
    const Target *target;
    Feature feature; /* 0 unless they are on members */
    struct perf_event_attr attributes;
    const char *filter;
    const PerfEvents *ring_owner;
    GArray *cpus; /* those online */
    size_t mapping_bytes;
    GArray *fds;
    GHashTable *attached_tids;
    GHashTable *attachments; /* by event id */
    uint32_t attachment_count;
    Newcomers *newcomers; /* NULL unless they are inherited in a namespace */

    GMutex lock;         /* over `attributes` and the next, once the events run */
    GHashTable *members; /* by PID, a table that has an array of descriptors by TID */
};

static Cpu *cpu_at(const PerfEvents *events, guint index)
{
    return &g_array_index(events->cpus, Cpu, index);
}

static bool find_cpus(PerfEvents *events, const char *list, GError **error)
{
    g_autoptr(GArray) numbers = perf_list_cpus(list, error);
    for (guint i = 0; numbers && i < numbers->len; i++)
        g_array_append_val(events->cpus, ((Cpu){g_array_index(numbers, int, i), -1, NULL}));
    return numbers != NULL;
}

/* The descriptor of the ring that a CPU's events write to, or -1. */
static int find_ring(const PerfEvents *events, int number)
{
    const PerfEvents *owner = events->ring_owner ? events->ring_owner : events;
    for (guint i = 0; i < owner->cpus->len; i++) {
        if (cpu_at(owner, i)->number == number)
            return cpu_at(owner, i)->ring_fd;
    }
    return -1;
}

static void unmap_rings(PerfEvents *events)
{
    for (guint i = 0; i < events->cpus->len; i++) {
        Cpu *cpu = cpu_at(events, i);
        if (cpu->ring)
            munmap(g_steal_pointer(&cpu->ring), events->mapping_bytes);
    }
}

static bool map_rings(PerfEvents *events, size_t ring_bytes)
{
    events->mapping_bytes = getpagesize() + MAX(ring_bytes, (size_t)getpagesize());
    for (guint i = 0; i < events->cpus->len; i++) {
        Cpu *cpu = cpu_at(events, i);
        void *ring =
            mmap(NULL, events->mapping_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, cpu->ring_fd, 0);
        if (ring == MAP_FAILED) {
            unmap_rings(events);
            return false;
        }
        cpu->ring = ring;
    }
    return true;
}

static bool open_rings(PerfEvents *events, Capture *capture, const PerfOptions *options,
                       GError **error)
{
    struct perf_event_attr idle = {
        .size = sizeof idle,
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_DUMMY,
        .disabled = 1,
        .exclude_kernel = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
        .watermark = 1,
        .wakeup_watermark = options->attributes.wakeup_watermark, /* 0: when half full */
    };
    for (guint i = 0; i < events->cpus->len; i++) {
        Cpu *cpu = cpu_at(events, i);
        cpu->ring_fd = perf_open(&idle, 0, cpu->number, -1, 0);
        if (cpu->ring_fd < 0)
            return perf_fail_to_open("sample", events->target, error);
    }
    for (size_t bytes = options->ring_bytes; !map_rings(events, bytes); bytes /= 2) {
        if (bytes <= options->least_ring_bytes) {
            return fail(error, ERROR_PERMISSION,
                        "cannot lock enough memory for perf's buffers. Raise 'ulimit -l' or "
                        "kernel.perf_event_mlock_kb, or end other recordings.");
        }
    }
    for (guint i = 0; i < events->cpus->len; i++)
        capture_wake_on(capture, cpu_at(events, i)->ring_fd);
    return true;
}

/* `subject` is a thread, -1 for everything, or with PERF_FLAG_PID_CGROUP a cgroup's descriptor. */
static bool open_on_cpus(PerfEvents *events, int subject, unsigned long flags, GArray *fds)
{
    for (guint i = 0; i < events->cpus->len; i++) {
        const Cpu *cpu = cpu_at(events, i);
        int fd = perf_open(&events->attributes, subject, cpu->number, -1, flags);
        if (fd < 0)
            return false;
        g_array_append_val(fds, fd);
        int ring_fd = find_ring(events, cpu->number);
        if ((ring_fd >= 0 && ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring_fd) < 0) ||
            (events->filter && ioctl(fd, PERF_EVENT_IOC_SET_FILTER, events->filter) < 0))
            return false;
    }
    return true;
}

/* A roster's events that are inherited give no samples, and so need no numbers. */
static bool attach(PerfEvents *events, int subject, unsigned long flags)
{
    void *attachment = GUINT_TO_POINTER(++events->attachment_count);
    guint first = events->fds->len;
    bool is_open = open_on_cpus(events, subject, flags, events->fds);
    int number = errno;
    for (guint i = first; i < events->fds->len && !events->target->roster; i++) {
        uint64_t id;
        if (ioctl(g_array_index(events->fds, int, i), PERF_EVENT_IOC_ID, &id) == 0)
            g_hash_table_insert(events->attachments, GSIZE_TO_POINTER(id), attachment);
    }
    errno = number;
    return is_open;
}

static GArray *descriptors_new(void)
{
    GArray *fds = g_array_new(FALSE, FALSE, sizeof(int));
    g_array_set_clear_func(fds, (GDestroyNotify)descriptor_clear);
    return fds;
}

/* Members come later, so whether the kernel allows the event is tried on our own thread. Before
 * 5.13 an event outlasts exec, until its record has been handled. */
static bool try_for_members(PerfEvents *events)
{
    g_autoptr(GArray) fds = descriptors_new();
    events->attributes.remove_on_exec = 1;
    if (open_on_cpus(events, 0, 0, fds))
        return true;
    events->attributes.remove_on_exec = 0;
    return open_on_cpus(events, 0, 0, fds);
}

/* Nothing is inherited, since a child is no member. */
static void follow_thread(void *data, int32_t pid, int32_t tid)
{
    PerfEvents *events = data;
    LOCK_FOR_SCOPE(&events->lock);
    GHashTable *threads = g_hash_table_lookup(events->members, GINT_TO_POINTER(pid));
    if (!threads || g_hash_table_contains(threads, GINT_TO_POINTER(tid)) ||
        !target_admits(events->target, pid, events->feature))
        return;
    g_autoptr(GArray) fds = descriptors_new();
    g_autoptr(GError) error = NULL;
    if (open_on_cpus(events, tid, 0, fds))
        g_hash_table_insert(threads, GINT_TO_POINTER(tid), g_steal_pointer(&fds));
    else if (errno != ESRCH && !perf_fail_to_open("sample some threads of", events->target, &error))
        events->capture->sink->warning(events->capture->sink, error->message);
}

static void change_thread(void *data, const TaskThread *thread)
{
    PerfEvents *events = data;
    if (!thread->end_ns) {
        follow_thread(events, thread->process->pid, thread->tid);
        return;
    }
    LOCK_FOR_SCOPE(&events->lock);
    GHashTable *threads =
        g_hash_table_lookup(events->members, GINT_TO_POINTER(thread->process->pid));
    if (threads)
        g_hash_table_remove(threads, GINT_TO_POINTER(thread->tid));
}

static void change_features(void *data, const FeatureChange *change)
{
    PerfEvents *events = data;
    void *pid = GINT_TO_POINTER(change->process->pid);
    g_mutex_lock(&events->lock);
    if (change->lost & events->feature)
        g_hash_table_remove(events->members, pid);
    if (change->gained & events->feature) {
        g_hash_table_insert(events->members, pid,
                            g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref));
    }
    g_mutex_unlock(&events->lock);
    if (!(change->gained & events->feature))
        return;

    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, change->process->threads);
    for (void *thread; g_hash_table_iter_next(&iterator, NULL, &thread);)
        change_thread(events, thread);
}

void perf_events_follow_members(PerfEvents *events)
{
    tasks_observe_members(events->capture->tasks,
                          &(MemberObserver){.change_features = change_features,
                                            .change_thread = change_thread,
                                            .expect_thread = follow_thread,
                                            .data = events});
}

static bool attach_to_processes(PerfEvents *events, const GArray *pids)
{
    for (guint i = 0; i < pids->len; i++) {
        g_autoptr(GArray) tids = procfs_list_threads(g_array_index(pids, int32_t, i));
        for (guint j = 0; j < tids->len; j++) {
            int32_t tid = g_array_index(tids, int32_t, j);
            if (g_hash_table_add(events->attached_tids, GINT_TO_POINTER(tid)) &&
                !attach(events, tid, 0) && errno != ESRCH)
                return false;
        }
    }
    return true;
}

static bool attach_to_target(PerfEvents *events, bool is_on_every_cpu)
{
    const Target *target = events->target;
    if (events->feature)
        return try_for_members(events);
    if (target->kind == TARGET_CGROUP) {
        g_auto(Descriptor) cgroup = open(target->cgroup_path, O_RDONLY | O_CLOEXEC);
        return cgroup >= 0 && attach(events, cgroup, PERF_FLAG_PID_CGROUP);
    }
    if (is_on_every_cpu || target->kind == TARGET_MACHINE)
        return attach(events, -1, 0);

    events->attributes.inherit = 1;
    if (target->kind == TARGET_NAMESPACE)
        events->newcomers = newcomers_new();
    for (int round = 0; round < MAX_ATTACH_ROUNDS; round++) {
        uint32_t count_before = events->attachment_count;
        g_autoptr(GArray) pids = target_list_processes(target);
        if (!attach_to_processes(events, pids))
            return false;
        if (events->attachment_count == count_before)
            break;
    }
    return true;
}

PerfEvents *perf_events_open(Capture *capture, const PerfOptions *options, GError **error)
{
    g_autoptr(PerfEvents) events = g_new0(PerfEvents, 1);
    g_mutex_init(&events->lock);
    events->capture = capture;
    events->target = capture->target;
    events->feature = capture->target->roster ? options->feature : 0;
    events->members = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_hash_table_unref);
    events->filter = options->filter;
    events->ring_owner = options->ring_owner;
    events->cpus = g_array_new(FALSE, FALSE, sizeof(Cpu));
    events->fds = descriptors_new();
    events->attached_tids = g_hash_table_new(NULL, NULL);
    events->attachments = g_hash_table_new(NULL, NULL);
    events->attributes = options->attributes;
    events->attributes.size = sizeof events->attributes;
    events->attributes.disabled = 1;
    events->attributes.read_format = PERF_FORMAT_TOTAL_TIME_RUNNING;
    events->attributes.use_clockid = 1;
    events->attributes.clockid = CLOCK_MONOTONIC;

    if (!find_cpus(events, options->cpus, error) ||
        (options->ring_bytes && !open_rings(events, capture, options, error)))
        return NULL;
    if (!attach_to_target(events, options->is_on_every_cpu)) {
        int number = errno;
        perf_fail_to_open("sample", events->target, error);
        perf_events_free(g_steal_pointer(&events));
        errno = number;
        return NULL;
    }
    return g_steal_pointer(&events);
}

void perf_events_free(PerfEvents *events)
{
    g_array_unref(events->fds);
    g_hash_table_unref(events->members);
    unmap_rings(events);
    for (guint i = 0; i < events->cpus->len; i++)
        descriptor_clear(&cpu_at(events, i)->ring_fd);
    g_clear_pointer(&events->newcomers, newcomers_free);
    g_mutex_clear(&events->lock);
    g_array_unref(events->cpus);
    g_hash_table_unref(events->attached_tids);
    g_hash_table_unref(events->attachments);
    g_free(events);
}

static bool control_each(const GArray *fds, unsigned long request, unsigned long argument)
{
    for (guint i = 0; i < fds->len; i++) {
        if (ioctl(g_array_index(fds, int, i), request, argument) < 0)
            return false;
    }
    return true;
}

/* A member's may fail, having gone with its thread. */
static bool control(const PerfEvents *events, unsigned long request, unsigned long argument)
{
    GHashTableIter members, threads;
    g_hash_table_iter_init(&members, events->members);
    for (void *member; g_hash_table_iter_next(&members, NULL, &member);) {
        g_hash_table_iter_init(&threads, member);
        for (void *fds; g_hash_table_iter_next(&threads, NULL, &fds);)
            control_each(fds, request, argument);
    }
    return control_each(events->fds, request, argument);
}

bool perf_events_control(PerfEvents *events, unsigned long request, int argument, GError **error)
{
    LOCK_FOR_SCOPE(&events->lock);
    if (request == PERF_EVENT_IOC_ENABLE || request == PERF_EVENT_IOC_DISABLE)
        events->attributes.disabled = request == PERF_EVENT_IOC_DISABLE;
    return control(events, request, argument) || fail_errno(error, "cannot control a perf event");
}

void perf_events_set_period(PerfEvents *events, int64_t period)
{
    LOCK_FOR_SCOPE(&events->lock);
    events->attributes.sample_period = period;
    control(events, PERF_EVENT_IOC_PERIOD, (uintptr_t)&events->attributes.sample_period);
}

void perf_events_drain(PerfEvents *events, PerfRecordHandler handle, void *data)
{
    for (guint i = 0; i < events->cpus->len; i++)
        perf_ring_drain(cpu_at(events, i)->ring, handle, data);
}

/* An event hangs up once its thread and all that inherited it have ended. A recording's are kept
 * for their counts, but a roster's would pile up. */
static void close_finished(PerfEvents *events)
{
    for (guint i = events->fds->len; i-- > 0;) {
        struct pollfd event = {g_array_index(events->fds, int, i), 0, 0};
        if (poll(&event, 1, 0) == 1 && event.revents & POLLHUP)
            g_array_remove_index_fast(events->fds, i);
    }
    g_hash_table_remove_all(events->attached_tids);
}

GArray *perf_events_follow_newcomers(PerfEvents *events)
{
    GArray *pids = events->newcomers ? newcomers_take(events->newcomers) : NULL;
    if (!pids || !pids->len)
        return pids;
    if (events->target->roster)
        close_finished(events);
    attach_to_processes(events, pids);
    return pids;
}

uint32_t perf_events_attachment(const PerfEvents *events, uint64_t sample_id)
{
    return GPOINTER_TO_UINT(g_hash_table_lookup(events->attachments, GSIZE_TO_POINTER(sample_id)));
}

typedef struct {
    uint64_t count;
    uint64_t running_ns;
} Totals;

static Totals read_totals(const PerfEvents *events)
{
    Totals sum = {0}, own;
    for (guint i = 0; i < events->fds->len; i++) {
        if (read(g_array_index(events->fds, int, i), &own, sizeof own) == sizeof own)
            sum = (Totals){sum.count + own.count, sum.running_ns + own.running_ns};
    }
    return sum;
}

uint64_t perf_events_total(const PerfEvents *events)
{
    return read_totals(events).count;
}

uint64_t perf_events_running_ns(const PerfEvents *events)
{
    return read_totals(events).running_ns;
}
