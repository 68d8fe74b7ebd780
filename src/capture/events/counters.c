#include "capture/events/counters.h"

#include <fcntl.h>

#include "base/descriptor.h"
#include "base/error.h"
#include "capture/perf/open.h"
#include "capture/procfs.h"

#define MAX_ATTACH_ROUNDS 3

/* One of an event's descriptors. */
typedef struct {
    int subject; /* a thread, a cgroup's descriptor, or -1 for everything */
    int cpu;     /* -1 for any */
    int fd;      /* -1 if the thread has exited */
    /* A thread's events on two kinds of core are enabled together, and run in turn. */
    bool repeats_time;
    RawCount latest;
} Slot;

typedef struct {
    const EventSpec *spec;
    GArray *slots;
    bool excludes_kernel;
    const char *absence;
    RawCount start;
    RawCount previous;
    RawCount latest;
} Counter;

struct Counters {
    const Target *target;
    Descriptor cgroup;
    GArray *tids; /* NULL unless threads are followed one by one */
    GArray *counters;
    GError *denial;
};

static Counter *counter_at(const Counters *counters, guint index)
{
    return &g_array_index(counters->counters, Counter, index);
}

static void clear_slot(void *slot)
{
    descriptor_clear(&((Slot *)slot)->fd);
}

static void clear_counter(void *counter)
{
    g_array_unref(((Counter *)counter)->slots);
}

static int group_fd(const Counter *leader, guint position, const Slot *slot)
{
    if (!leader || position >= leader->slots->len)
        return -1;
    const Slot *first = &g_array_index(leader->slots, Slot, position);
    return first->subject == slot->subject && first->cpu == slot->cpu ? first->fd : -1;
}

/* Gives 0, or the kernel's errno. */
static int open_code(Counters *counters, Counter *counter, guint index, const Counter *leader)
{
    const EventCode *code = &g_array_index(counter->spec->codes, EventCode, index);
    bool is_machine_wide = counter->spec->kind == EVENT_MACHINE;
    bool is_by_thread = counters->tids && !is_machine_wide;
    int subject = is_machine_wide ? -1 : counters->cgroup;
    struct perf_event_attr attributes = event_spec_attributes(counter->spec, code);
    attributes.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    attributes.exclude_kernel |= counter->excludes_kernel;
    attributes.exclude_hv |= counter->excludes_kernel;
    attributes.inherit = is_by_thread;
    attributes.disabled = attributes.enable_on_exec =
        is_by_thread && counters->target->kind == TARGET_COMMAND;

    g_autoptr(GArray) places =
        is_by_thread ? g_array_ref(counters->tids) : perf_list_cpus(code->cpus, NULL);
    for (guint i = 0; places && i < places->len; i++) {
        int place = g_array_index(places, int, i);
        Slot slot = {.subject = is_by_thread ? place : subject,
                     .cpu = is_by_thread ? -1 : place,
                     .repeats_time = is_by_thread && index > 0};
        slot.fd = perf_open(&attributes, slot.subject, slot.cpu,
                            group_fd(leader, counter->slots->len, &slot),
                            !is_by_thread && subject >= 0 ? PERF_FLAG_PID_CGROUP : 0);
        if (slot.fd < 0 && errno != ESRCH)
            return errno;
        g_array_append_val(counter->slots, slot);
    }
    return places ? 0 : ENODEV;
}

static int open_codes(Counters *counters, Counter *counter, const Counter *leader)
{
    int number = 0;
    for (guint i = 0; i < counter->spec->codes->len && !number; i++)
        number = open_code(counters, counter, i, leader);
    if (number)
        g_array_set_size(counter->slots, 0);
    return number;
}

static bool is_denial(int number)
{
    return number == EACCES || number == EPERM || number == ENOSYS;
}

static bool explain(Counters *counters, Counter *counter, int number, bool is_in_group,
                    GError **error)
{
    const EventSpec *spec = counter->spec;
    errno = number;
    if (is_denial(number)) {
        counter->absence = geteuid() && number != ENOSYS ? "needs root" : "not permitted here";
        if (!counters->denial && !event_spec_needs_kernel(spec))
            perf_fail_to_open("count the events of", counters->target, &counters->denial);
        return true;
    }
    counter->absence = number == EINVAL && is_in_group ? "does not fit on the PMU with its group"
                                                       : event_spec_explain(spec, number);
    /* For a cgroup, that also says that it is in the wrong hierarchy. */
    if (number == ENOENT && counters->cgroup >= 0 && event_spec_is_clock(spec))
        counter->absence = NULL;
    return counter->absence || perf_fail_to_open("count the events of", counters->target, error);
}

static bool open_counter(Counters *counters, Counter *counter, const Counter *leader,
                         GError **error)
{
    int number = open_codes(counters, counter, leader);
    if (is_denial(number) && !event_spec_needs_kernel(counter->spec)) {
        counter->excludes_kernel = true;
        number = open_codes(counters, counter, leader);
    }
    if (number)
        return explain(counters, counter, number, leader != NULL, error);
    for (guint i = 0; i < counter->slots->len; i++) {
        int fd = g_array_index(counter->slots, Slot, i).fd;
        if (fd >= 0 && !event_spec_apply_filter(counter->spec, fd, error))
            return false;
    }
    return true;
}

static bool open_all(Counters *counters, const GPtrArray *specs, GError **error)
{
    g_array_set_size(counters->counters, 0);
    g_clear_error(&counters->denial);
    int leader = -1;
    for (guint i = 0; i < specs->len; i++) {
        Counter counter = {.spec = specs->pdata[i],
                           .slots = g_array_new(FALSE, FALSE, sizeof(Slot))};
        g_array_set_clear_func(counter.slots, clear_slot);
        g_array_append_val(counters->counters, counter);
        leader = counter.spec->joins_previous ? leader : -1;
        if (!open_counter(counters, counter_at(counters, i),
                          leader < 0 ? NULL : counter_at(counters, leader), error))
            return false;
        leader = leader < 0 && !counter_at(counters, i)->absence ? (int)i : leader;
    }
    return true;
}

static GArray *list_threads(const Target *target)
{
    GArray *tids = g_array_new(FALSE, FALSE, sizeof(int32_t));
    g_autoptr(GArray) pids = target_list_processes(target);
    for (guint i = 0; i < pids->len; i++) {
        g_autoptr(GArray) threads = procfs_list_threads(g_array_index(pids, int32_t, i));
        g_array_append_vals(tids, threads->data, threads->len);
    }
    return tids;
}

/* A thread that starts while we attach may or may not inherit an event, and nothing says which. So
 * if the threads have changed meanwhile, it is all done again. */
static bool open_on_threads(Counters *counters, const GPtrArray *specs, GError **error)
{
    counters->tids = list_threads(counters->target);
    for (int round = 1; open_all(counters, specs, error); round++) {
        g_autoptr(GArray) before = counters->tids;
        GArray *after = counters->tids = list_threads(counters->target);
        if (round == MAX_ATTACH_ROUNDS || !after->len ||
            (after->len == before->len &&
             memcmp(after->data, before->data, after->len * sizeof(int32_t)) == 0))
            return true;
    }
    return false;
}

Counters *counters_open(const Target *target, const GPtrArray *specs, GError **error)
{
    g_autoptr(Counters) counters = g_new(Counters, 1);
    *counters = (Counters){target, -1, NULL, g_array_new(FALSE, FALSE, sizeof(Counter)), NULL};
    g_array_set_clear_func(counters->counters, clear_counter);
    if (target->kind == TARGET_CGROUP &&
        (counters->cgroup = open(target->cgroup_path, O_RDONLY | O_CLOEXEC)) < 0) {
        error_set_errno(error, "cannot open %s", target->cgroup_path);
        return NULL;
    }
    bool is_by_cpu = target->kind == TARGET_CGROUP || target->kind == TARGET_MACHINE;
    if (!(is_by_cpu ? open_all : open_on_threads)(counters, specs, error))
        return NULL;
    counters_restart(counters);
    return g_steal_pointer(&counters);
}

void counters_free(Counters *counters)
{
    g_array_unref(counters->counters);
    g_clear_pointer(&counters->tids, g_array_unref);
    g_clear_error(&counters->denial);
    descriptor_clear(&counters->cgroup);
    g_free(counters);
}

const GError *counters_denial(const Counters *counters)
{
    return counters->denial;
}

void counters_read(Counters *counters)
{
    for (guint i = 0; i < counters->counters->len; i++) {
        Counter *counter = counter_at(counters, i);
        RawCount sum = {0}, count;
        for (guint j = 0; j < counter->slots->len; j++) {
            Slot *slot = &g_array_index(counter->slots, Slot, j);
            if (slot->fd >= 0 && read(slot->fd, &count, sizeof count) == sizeof count)
                slot->latest = count;
            sum.value += slot->latest.value;
            sum.enabled_ns += slot->repeats_time ? 0 : slot->latest.enabled_ns;
            sum.running_ns += slot->latest.running_ns;
        }
        counter->previous = counter->latest;
        counter->latest = sum;
    }
}

void counters_restart(Counters *counters)
{
    counters_read(counters);
    for (guint i = 0; i < counters->counters->len; i++) {
        Counter *counter = counter_at(counters, i);
        counter->start = counter->previous = counter->latest;
    }
}

static CountScope scope_of(const Counter *counter)
{
    const EventSpec *spec = counter->spec;
    if (spec->kind == EVENT_MACHINE)
        return SCOPE_MACHINE;
    if (event_spec_is_clock(spec)) /* which only leave out samples, and count all time */
        return SCOPE_ALL;
    return spec->excludes_kernel || counter->excludes_kernel ? SCOPE_USER
           : spec->excludes_user                             ? SCOPE_KERNEL
                                                             : SCOPE_ALL;
}

static GArray *estimate(const Counters *counters, bool is_from_start)
{
    GArray *counts = g_array_new(FALSE, FALSE, sizeof(EventCount));
    for (guint i = 0; i < counters->counters->len; i++) {
        const Counter *counter = counter_at(counters, i);
        const EventSpec *spec = counter->spec;
        EventCount count = {spec->name, spec->generic,    spec->unit,       scope_of(counter), NAN,
                            0,          counter->absence, !counter->absence};
        if (!counter->absence) {
            event_count_estimate(&count, is_from_start ? counter->start : counter->previous,
                                 counter->latest, spec->scale);
        }
        g_array_append_val(counts, count);
    }
    return counts;
}

GArray *counters_since_previous(const Counters *counters)
{
    return estimate(counters, false);
}

GArray *counters_since_start(const Counters *counters)
{
    return estimate(counters, true);
}
