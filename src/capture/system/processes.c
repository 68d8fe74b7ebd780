#include "capture/system/processes.h"

#include <sched.h>
#include <unistd.h>

#include "base/clock.h"
#include "capture/system/allowance.h"
#include "capture/system/open_files.h"
#include "capture/system/sockets.h"
#include "capture/system/task_history.h"
#include "model/schedule.h"

/* Among more tasks than this, one at rest gets a single reading for all its rest. */
#define FEW_TASKS 64

#define PROCESS (&(SeriesSubject){.kind = SUBJECT_PROCESS})

typedef struct {
    TaskHistory history;
    GHashTable *threads;    /* TaskHistory by TID */
    int64_t costly_read_ns; /* when the costly readings were last taken, */
    int64_t costly_pages;   /* its resident size then, */
    int64_t costly_due_ns;  /* and when they are next due */
    int64_t children_faults;
    bool has_levels; /* its last readings can be given again */
} WatchedProcess;

struct ProcessCounters {
    GHashTable *processes; /* WatchedProcess by PID */
    bool postpones;
};

static void free_thread(void *thread)
{
    task_history_clear(thread);
    g_free(thread);
}

static void free_process(void *data)
{
    WatchedProcess *process = data;
    g_hash_table_unref(process->threads);
    free_thread(process);
}

ProcessCounters *process_counters_new(void)
{
    ProcessCounters *counters = g_new0(ProcessCounters, 1);
    counters->processes = g_hash_table_new_full(NULL, NULL, NULL, free_process);
    return counters;
}

void process_counters_free(ProcessCounters *counters)
{
    g_hash_table_unref(counters->processes);
    g_free(counters);
}

static int64_t field_or_unread(const char *text, const char *key)
{
    uint64_t number;
    return scan_field(text, key, &number) ? (int64_t)number : UNREAD;
}

static TaskTotals totals_of(const TaskStatus *status, int64_t cpu_ns)
{
    TaskTotals totals = task_totals_unread();
    TASK_TOTAL(totals, TASK_CPU) = cpu_ns / NS_PER_US;
    TASK_TOTAL(totals, TASK_CPU_SYSTEM) = status->system_ticks * (PROC_TICK_NS / NS_PER_MS);
    TASK_TOTAL(totals, TASK_MINOR_FAULTS) = status->minor_faults;
    TASK_TOTAL(totals, TASK_MAJOR_FAULTS) = status->major_faults;
    return totals;
}

/* A TID of 0 is the whole process. */
static void read_io(Round *round, int32_t pid, int32_t tid, TaskTotals *totals)
{
    const char *text = system_files_task_text(round->files, pid, tid, "io");
    TASK_TOTAL(*totals, TASK_READ_BYTES) = field_or_unread(text, "read_bytes:");
    TASK_TOTAL(*totals, TASK_WRITE_BYTES) = field_or_unread(text, "write_bytes:");
}

static void add_placement(Round *own, const TaskStatus *status)
{
    SeriesSubject thread = {.kind = SUBJECT_THREAD};
    round_add(own, &thread, TASK_LAST_CPU, status->last_cpu);
    const char *name = policy_name(status->policy);
    bool is_real_time = status->policy == SCHED_FIFO || status->policy == SCHED_RR;
    char text[48];
    g_snprintf(text, sizeof text, status->priority ? "%s%s %d" : "%s", name ? name : "unknown",
               is_real_time ? "" : " nice", status->priority);
    round_add_state(own, &thread, TASK_POLICY, text);
}

/* Gives the thread's growth, unless it is gone or at rest. */
static bool read_thread(const ProcessCounters *counters, Round *round, TaskHistory *thread,
                        int32_t pid, int32_t tid, TaskTotals *growth)
{
    /* Nanoseconds on a CPU, then waiting for one; zeros where the kernel does not keep them. */
    uint64_t times_ns[2] = {0};
    char *text = system_files_task_text(round->files, pid, tid, "schedstat");
    bool has_times = text && scan_numbers(&text, times_ns, 2) == 2 && times_ns[0];
    if (has_times && task_history_is_resting(thread, round, (int64_t)times_ns[0])) {
        task_history_rest(thread, round, counters->postpones);
        return false;
    }
    TaskStatus status;
    text = system_files_task_text(round->files, pid, tid, "stat");
    if (!procfs_parse_status(text, &status))
        return false;
    thread->cpu_ns = has_times ? (int64_t)times_ns[0] : status.cpu_ticks * PROC_TICK_NS;
    TaskTotals totals = totals_of(&status, thread->cpu_ns);
    TASK_TOTAL(totals, TASK_CPU_WAIT) = has_times ? (int64_t)times_ns[1] / NS_PER_US : UNREAD;
    text = system_files_task_text(round->files, pid, tid, "status");
    TASK_TOTAL(totals, TASK_VOLUNTARY) = field_or_unread(text, "voluntary_ctxt_switches:");
    TASK_TOTAL(totals, TASK_INVOLUNTARY) = field_or_unread(text, "nonvoluntary_ctxt_switches:");
    read_io(round, pid, tid, &totals);

    Round own = task_history_open(thread, round, pid, tid, &status);
    *growth = task_history_advance(thread, &totals);
    add_placement(&own, &status);
    task_history_close(thread, round, &own, SUBJECT_THREAD, growth);
    return true;
}

static gboolean forget_thread_if_gone(G_GNUC_UNUSED void *tid, void *thread, void *round)
{
    bool is_gone = ((TaskHistory *)thread)->seen_ns != ((Round *)round)->end_ns;
    if (is_gone)
        task_history_flush(thread, round);
    return is_gone;
}

static GArray *list_threads(Round *round, int32_t pid, int32_t thread_count)
{
    return thread_count == 1 && system_files_are_live(round->files)
               ? g_array_append_vals(g_array_new(FALSE, FALSE, sizeof pid), &pid, 1)
               : system_files_numbered(round->files, "proc/%d/task", pid);
}

/* The kernel has no process-wide switches or waits, so these are sums over the threads. */
static void read_threads(const ProcessCounters *counters, Round *round, WatchedProcess *process,
                         int32_t pid, int32_t thread_count, TaskTotals *sums)
{
    static const MetricId summed[] = {TASK_CPU_WAIT, TASK_VOLUNTARY, TASK_INVOLUNTARY,
                                      TASK_READ_BYTES, TASK_WRITE_BYTES};
    g_autoptr(GArray) tids = list_threads(round, pid, thread_count);
    for (guint i = 0; tids && i < tids->len; i++) {
        int32_t tid = g_array_index(tids, int32_t, i);
        TaskHistory *thread = g_hash_table_lookup(process->threads, GINT_TO_POINTER(tid));
        if (!thread) {
            thread = g_new0(TaskHistory, 1);
            g_hash_table_insert(process->threads, GINT_TO_POINTER(tid), thread);
        }
        TaskTotals growth;
        bool has_run = read_thread(counters, round, thread, pid, tid, &growth);
        for (size_t j = 0; thread->seen_ns == round->end_ns && j < G_N_ELEMENTS(summed); j++) {
            int64_t part = has_run ? TASK_TOTAL(growth, summed[j])
                                   : MIN(TASK_TOTAL(thread->totals, summed[j]), 0);
            if (part != UNREAD)
                TASK_TOTAL(*sums, summed[j]) = MAX(TASK_TOTAL(*sums, summed[j]), 0) + part;
        }
    }
    g_hash_table_foreach_remove(process->threads, forget_thread_if_gone, round);
}

/* Exec from another thread gives that the leader's TID and start, but not its totals. */
static void notice_takeover(WatchedProcess *process, int32_t pid, const TaskStatus *status)
{
    const GArray *last = process->history.last;
    TaskHistory *leader = g_hash_table_lookup(process->threads, GINT_TO_POINTER(pid));
    if (leader && last && last->len && status->thread_count == 1 &&
        g_hash_table_size(process->threads) > 1 &&
        !g_str_equal(g_array_index(last, Reading, 0).task.name, status->name))
        leader->totals = task_totals_unread();
}

/* A process's own I/O includes that of threads that have ended, but also that of the children that
 * it has waited for. So in a round with such a child, the sum over its threads stands in. */
static TaskTotals grow_with_threads(const ProcessCounters *counters, Round *round,
                                    WatchedProcess *process, int32_t pid, const TaskStatus *status,
                                    TaskTotals totals)
{
    static const MetricId io[] = {TASK_READ_BYTES, TASK_WRITE_BYTES};
    read_io(round, pid, 0, &totals);
    TaskTotals whole = task_history_advance(&process->history, &totals), growth = whole;
    for (size_t i = 0; i < G_N_ELEMENTS(io); i++)
        TASK_TOTAL(growth, io[i]) = UNREAD;
    read_threads(counters, round, process, pid, status->thread_count, &growth);
    for (size_t i = 0; i < G_N_ELEMENTS(io); i++) {
        if (status->children_faults == process->children_faults &&
            TASK_TOTAL(whole, io[i]) != UNREAD)
            TASK_TOTAL(growth, io[i]) = TASK_TOTAL(whole, io[i]);
    }
    process->children_faults = status->children_faults;
    return growth;
}

static void add_kibibytes(Round *own, MetricId metric, const char *text, const char *key)
{
    uint64_t kib;
    if (scan_field(text, key, &kib))
        round_add(own, PROCESS, metric, (int64_t)(kib * 1024));
}

/* The unified hierarchy's, unless that is the root and the cpu controller has another. */
static void add_cgroup(Round *own)
{
    const char *path = NULL;
    for (char *text = system_files_text_once(own->files, "proc/%d/cgroup", own->task.pid), *line;
         (line = scan_line(&text));) {
        const char *number = strsep(&line, ":"), *controllers = strsep(&line, ":");
        if (line && (g_str_equal(number, "0")
                         ? !path || !g_str_equal(line, "/")
                         : g_str_equal(controllers, "cpu") || strstr(controllers, "cpu,")))
            path = line;
    }
    round_add_state(own, PROCESS, TASK_CGROUP, path);
}

/* These cost in proportion to the process's memory and files. */
static void add_costly(Round *own, Sockets *sockets)
{
    int32_t pid = own->task.pid;
    add_kibibytes(own, TASK_PSS, system_files_text_once(own->files, "proc/%d/smaps_rollup", pid),
                  "Pss:");
    add_cgroup(own);
    g_auto(OpenFiles) files = {0};
    if (!open_files_read(own->files, pid, &files))
        return;
    round_add(own, PROCESS, TASK_FILES, files.count);
    RoundTrips trips;
    if (system_files_are_live(own->files) &&
        sockets_measure(sockets, pid, files.socket_inodes, &trips)) {
        round_add(own, PROCESS, TASK_TCP_RTT, trips.mean_us);
        round_add(own, PROCESS, TASK_TCP_RTT_MAX, trips.max_us);
    }
}

/* Much sooner once its size has changed by a quarter, which leaves the last PSS misleading. */
static int64_t costly_due_ns(const WatchedProcess *process, const TaskStatus *status)
{
    bool has_changed =
        ABS(status->resident_pages - process->costly_pages) * 4 > process->costly_pages;
    int64_t wait_ns = process->costly_due_ns - process->costly_read_ns;
    return process->costly_read_ns + wait_ns / (has_changed ? 50 : 1);
}

static void rest(const ProcessCounters *counters, Round *round, WatchedProcess *process)
{
    task_history_rest(&process->history, round, counters->postpones);
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, process->threads);
    for (void *thread; g_hash_table_iter_next(&iterator, NULL, &thread);)
        task_history_rest(thread, round, counters->postpones);
}

/* Descriptors are kept only where rounds are frequent. */
static char *process_text(Round *round, int32_t pid, const char *name)
{
    return round->is_light ? system_files_text_once(round->files, "proc/%d/%s", pid, name)
                           : system_files_task_text(round->files, pid, 0, name);
}

static void read_process(const ProcessCounters *counters, Round *round, WatchedProcess *process,
                         int32_t pid, Allowance *allowance, Sockets *sockets)
{
    int64_t cpu_ns = system_files_cpu_ns(round->files, pid);
    bool is_whole = process->costly_due_ns || (round->is_light && process->has_levels);
    if (is_whole && task_history_is_resting(&process->history, round, cpu_ns)) {
        rest(counters, round, process);
        return;
    }
    TaskStatus status;
    if (cpu_ns < 0 || !procfs_parse_status(process_text(round, pid, "stat"), &status))
        return;
    process->history.cpu_ns = cpu_ns;
    TaskTotals totals = totals_of(&status, cpu_ns);
    notice_takeover(process, pid, &status);
    Round own = task_history_open(&process->history, round, pid, pid, &status);
    TaskTotals growth = round->is_light
                            ? task_history_advance(&process->history, &totals)
                            : grow_with_threads(counters, round, process, pid, &status, totals);
    const char *text = process_text(round, pid, "status");
    add_kibibytes(&own, TASK_RSS, text, "VmRSS:");
    add_kibibytes(&own, TASK_LOCKED, text, "VmLck:");
    add_kibibytes(&own, TASK_SWAPPED, text, "VmSwap:");
    round_add(&own, PROCESS, TASK_THREADS, status.thread_count);
    process->has_levels = own.start_ns < own.end_ns;
    if (process->has_levels && !round->is_light &&
        allowance_begin(allowance, costly_due_ns(process, &status))) {
        add_costly(&own, sockets);
        process->costly_read_ns = round->end_ns;
        process->costly_pages = status.resident_pages;
        process->costly_due_ns = allowance_end(allowance);
    }
    task_history_close(&process->history, round, &own, SUBJECT_PROCESS, &growth);
}

static void flush_thread(G_GNUC_UNUSED void *tid, void *thread, void *round)
{
    task_history_flush(thread, round);
}

static void flush_process(G_GNUC_UNUSED void *pid, void *process, void *round)
{
    task_history_flush(&((WatchedProcess *)process)->history, round);
    g_hash_table_foreach(((WatchedProcess *)process)->threads, flush_thread, round);
}

static gboolean forget_process_if_gone(void *pid, void *process, void *round)
{
    bool is_gone = ((WatchedProcess *)process)->history.seen_ns != ((Round *)round)->end_ns;
    if (is_gone)
        flush_process(pid, process, round);
    return is_gone;
}

void process_counters_read(ProcessCounters *counters, Round *round, const GArray *pids)
{
    guint count = pids ? pids->len : 0, task_count = 0;
    Allowance allowance = allowance_new(round->end_ns, count);
    g_autoptr(Sockets) sockets = sockets_new();
    for (guint i = 0; i < count; i++) {
        int32_t pid = g_array_index(pids, int32_t, i);
        WatchedProcess *process = g_hash_table_lookup(counters->processes, GINT_TO_POINTER(pid));
        if (!process) {
            process = g_new0(WatchedProcess, 1);
            process->threads = g_hash_table_new_full(NULL, NULL, NULL, free_thread);
            g_hash_table_insert(counters->processes, GINT_TO_POINTER(pid), process);
        }
        if (process->history.seen_ns != round->end_ns)
            read_process(counters, round, process, pid, &allowance, sockets);
        task_count += 1 + g_hash_table_size(process->threads);
    }
    g_hash_table_foreach_remove(counters->processes, forget_process_if_gone, round);
    counters->postpones = !round->is_light && task_count > FEW_TASKS;
}

void process_counters_flush(ProcessCounters *counters, Round *round)
{
    g_hash_table_foreach(counters->processes, flush_process, round);
}
