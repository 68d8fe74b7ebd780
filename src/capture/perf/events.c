#include "capture/perf/events.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/cpu_list.h"
#include "base/descriptor.h"
#include "base/error.h"

/* Threads may start faster than we attach; by then, new ones inherit from those attached. */
#define MAX_ATTACH_ROUNDS 3

typedef struct {
    int number;
    int ring_fd; /* an idle event of our own, so that the ring outlives any target thread */
    void *ring;
} Cpu;

struct PerfEvents {
    const Target *target;
    struct perf_event_attr attributes;
    GArray *cpus; /* those online */
    size_t mapping_bytes;
    GArray *fds;
    GHashTable *attached_tids;
    GHashTable *attachments; /* by event id */
    uint32_t attachment_count;
    int64_t followed_ns;
};

static int open_event(struct perf_event_attr *attributes, int pid, int cpu, unsigned long flags)
{
    return (int)syscall(SYS_perf_event_open, attributes, pid, cpu, -1,
                        flags | PERF_FLAG_FD_CLOEXEC);
}

static bool fail_to_open(const Target *target, GError **error)
{
    int number = errno;
    g_autofree char *what = target_describe(target);
    if (number == ENOSYS) {
        return fail(error, ERROR_UNSUPPORTED,
                    "cannot sample %s: this kernel lacks perf events (CONFIG_PERF_EVENTS).", what);
    }
    if (number == EMFILE) {
        return fail(
            error, ERROR_SYSTEM,
            "cannot sample %s: that takes a descriptor per thread and CPU. Raise 'ulimit -Hn'.",
            what);
    }
    if (target->cgroup_path && (number == ENOENT || number == EBADF)) {
        return fail(
            error, ERROR_INPUT,
            "cannot sample %s: its hierarchy lacks the perf_event controller. Name the cgroup "
            "in the one that has it, usually version 2.",
            what);
    }
    errno = number;
    if (number != EACCES && number != EPERM)
        return fail_errno(error, "cannot sample %s", what);

    int64_t paranoid = procfs_kernel_setting("perf_event_paranoid", 2);
    int64_t enough = target->kind == TARGET_CGROUP || target->kind == TARGET_MACHINE ? 0 : 2;
    g_autofree char *remedy =
        geteuid() == 0      ? g_strdup("Give this container CAP_PERFMON or CAP_SYS_ADMIN.")
        : paranoid > enough ? g_strdup_printf("Run with sudo, or allow it with 'sudo sysctl "
                                              "kernel.perf_event_paranoid=%" PRId64 "'.",
                                              enough)
                            : g_strdup("It is another user's, or a security policy forbids perf "
                                       "events. Run with sudo.");
    return fail(error, ERROR_PERMISSION,
                "cannot sample %s: permission denied (perf_event_paranoid is %" PRId64 "). %s",
                what, paranoid, remedy);
}

static Cpu *cpu_at(const PerfEvents *events, guint index)
{
    return &g_array_index(events->cpus, Cpu, index);
}

static bool find_cpus(PerfEvents *events, GError **error)
{
    g_autofree char *list = NULL;
    if (!g_file_get_contents("/sys/devices/system/cpu/online", &list, NULL, error))
        return false;
    g_autoptr(GArray) ranges = g_array_new(FALSE, FALSE, sizeof(CpuRange));
    if (!cpu_list_parse(g_strchomp(list), ranges, error))
        return false;
    for (guint i = 0; i < ranges->len; i++) {
        CpuRange range = g_array_index(ranges, CpuRange, i);
        for (Cpu cpu = {(int)range.first, -1, NULL}; cpu.number <= (int)range.last; cpu.number++)
            g_array_append_val(events->cpus, cpu);
    }
    return true;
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
        cpu->ring_fd = open_event(&idle, 0, cpu->number, 0);
        if (cpu->ring_fd < 0)
            return fail_to_open(events->target, error);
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
static bool attach(PerfEvents *events, int subject, unsigned long flags)
{
    void *attachment = GUINT_TO_POINTER(++events->attachment_count);
    for (guint i = 0; i < events->cpus->len; i++) {
        const Cpu *cpu = cpu_at(events, i);
        int fd = open_event(&events->attributes, subject, cpu->number, flags);
        if (fd < 0)
            return false;
        g_array_append_val(events->fds, fd);
        uint64_t id;
        if ((cpu->ring && ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, cpu->ring_fd) < 0) ||
            ioctl(fd, PERF_EVENT_IOC_ID, &id) < 0)
            return false;
        g_hash_table_insert(events->attachments, GSIZE_TO_POINTER(id), attachment);
    }
    return true;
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
    if (target->kind == TARGET_CGROUP) {
        g_auto(Descriptor) cgroup = open(target->cgroup_path, O_RDONLY | O_CLOEXEC);
        return cgroup >= 0 && attach(events, cgroup, PERF_FLAG_PID_CGROUP);
    }
    if (is_on_every_cpu || target->kind == TARGET_MACHINE)
        return attach(events, -1, 0);

    events->attributes.inherit = 1;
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
    events->target = capture->target;
    events->cpus = g_array_new(FALSE, FALSE, sizeof(Cpu));
    events->fds = g_array_new(FALSE, FALSE, sizeof(int));
    events->attached_tids = g_hash_table_new(NULL, NULL);
    events->attachments = g_hash_table_new(NULL, NULL);
    events->attributes = options->attributes;
    events->attributes.size = sizeof events->attributes;
    events->attributes.disabled = 1;
    events->attributes.use_clockid = 1;
    events->attributes.clockid = CLOCK_MONOTONIC;

    if (!find_cpus(events, error) ||
        (options->ring_bytes && !open_rings(events, capture, options, error)))
        return NULL;
    if (!attach_to_target(events, options->is_on_every_cpu)) {
        fail_to_open(events->target, error);
        return NULL;
    }
    return g_steal_pointer(&events);
}

void perf_events_free(PerfEvents *events)
{
    for (guint i = 0; i < events->fds->len; i++)
        close(g_array_index(events->fds, int, i));
    unmap_rings(events);
    for (guint i = 0; i < events->cpus->len; i++)
        descriptor_clear(&cpu_at(events, i)->ring_fd);
    g_array_unref(events->fds);
    g_array_unref(events->cpus);
    g_hash_table_unref(events->attached_tids);
    g_hash_table_unref(events->attachments);
    g_free(events);
}

bool perf_events_control(PerfEvents *events, unsigned long request, int argument, GError **error)
{
    if (request == PERF_EVENT_IOC_ENABLE || request == PERF_EVENT_IOC_DISABLE)
        events->attributes.disabled = request == PERF_EVENT_IOC_DISABLE;
    for (guint i = 0; i < events->fds->len; i++) {
        if (ioctl(g_array_index(events->fds, int, i), request, argument) < 0)
            return fail_errno(error, "cannot control a perf event");
    }
    return true;
}

void perf_events_drain(PerfEvents *events, PerfRecordHandler handle, void *data)
{
    for (guint i = 0; i < events->cpus->len; i++)
        perf_ring_drain(cpu_at(events, i)->ring, handle, data);
}

GArray *perf_events_follow_newcomers(PerfEvents *events)
{
    int64_t now_ns = clock_now_ns();
    if (events->target->kind != TARGET_NAMESPACE || now_ns - events->followed_ns < NS_PER_S)
        return NULL;
    events->followed_ns = now_ns;

    /* A parent outside the namespace shows as 0. */
    GArray *newcomers = g_array_new(FALSE, FALSE, sizeof(int32_t));
    g_autoptr(GArray) pids = procfs_list_processes();
    for (guint i = 0; i < pids->len; i++) {
        int32_t pid = g_array_index(pids, int32_t, i);
        TaskStatus status;
        if (!g_hash_table_contains(events->attached_tids, GINT_TO_POINTER(pid)) &&
            procfs_read_status(pid, pid, &status) && status.parent_pid == 0)
            g_array_append_val(newcomers, pid);
    }
    if (newcomers->len)
        procfs_add_descendants(newcomers);
    attach_to_processes(events, newcomers);
    return newcomers;
}

uint32_t perf_events_attachment(const PerfEvents *events, uint64_t sample_id)
{
    return GPOINTER_TO_UINT(g_hash_table_lookup(events->attachments, GSIZE_TO_POINTER(sample_id)));
}

uint64_t perf_events_total(const PerfEvents *events)
{
    uint64_t total = 0, count;
    for (guint i = 0; i < events->fds->len; i++) {
        if (read(g_array_index(events->fds, int, i), &count, sizeof count) == sizeof count)
            total += count;
    }
    return total;
}
