#include "capture/gst/loads.h"

#include <unistd.h>

#include "base/clock.h"
#include "base/lock.h"
#include "capture/channel/thread_ticket.h"

/* Polls and checks start often, for the sake of short runs, and slow down. */
#define FIRST_POLL_INTERVAL_NS (100 * NS_PER_MS)
#define FIRST_CHECK_INTERVAL_NS (10 * NS_PER_MS)
#define CHECK_INTERVAL_NS (80 * NS_PER_MS)
#define POLL_INTERVAL_NS (500 * NS_PER_MS)

/* However many threads there are, each job takes at most one part in this many of a CPU. */
#define POLL_REST_FACTOR 400
#define CHECK_REST_FACTOR 200

typedef struct {
    ThreadTicket *ticket; /* NULL until the thread has something to report */
    int64_t cpu_ticks;    /* as reported */
    int64_t since_ns;
    bool is_streaming;
} WatchedThread;

typedef struct {
    GHashTable *threads; /* by TID */
    int64_t polled_ns;   /* 0 before the first time */
} WatchedProcess;

struct Loads {
    Capture *capture;
    bool makes_checks;
    int64_t tick_ns;
    int64_t started_ns;
    int64_t check_interval_ns; /* the mean at present */
    GThread *thread;

    GMutex lock; /* over what follows */
    GCond changed;
    GHashTable *processes; /* by PID */
    bool is_stopping;
};

static void free_thread(void *data)
{
    g_clear_pointer(&((WatchedThread *)data)->ticket, thread_ticket_free);
    g_free(data);
}

static void free_process(void *data)
{
    g_hash_table_unref(((WatchedProcess *)data)->threads);
    g_free(data);
}

/* A thread that is new since the last poll has used all its time since then. */
static WatchedThread *claim_thread(WatchedProcess *process, int32_t tid)
{
    WatchedThread *thread = g_hash_table_lookup(process->threads, GINT_TO_POINTER(tid));
    if (!thread) {
        thread = g_new(WatchedThread, 1);
        *thread = (WatchedThread){.since_ns = process->polled_ns};
        g_hash_table_insert(process->threads, GINT_TO_POINTER(tid), thread);
    }
    return thread;
}

/* False until the recording has an id for the thread. */
static bool report(Loads *loads, const TaskKey *key, WatchedThread *thread, ThreadLoad load)
{
    if (!thread->ticket)
        thread->ticket = thread_ticket_for(loads->capture, key);
    load.thread_id = thread_ticket_id(thread->ticket);
    if (load.thread_id)
        loads->capture->sink->pipeline_rows(loads->capture->sink, ROWS_THREAD_LOADS, &load, 1);
    return load.thread_id != 0;
}

/* Each is false if the thread has ended. */
static bool poll_thread(Loads *loads, int32_t pid, int32_t tid, WatchedThread *thread)
{
    TaskStatus status;
    if (!procfs_read_status(pid, tid, &status))
        return false;
    TaskKey key = {pid, tid, clock_now_ns(), .thread_name = status.name};
    ThreadLoad load = {thread->since_ns, key.time_ns - thread->since_ns, .cpu = status.last_cpu,
                       .cpu_ns = (status.cpu_ticks - thread->cpu_ticks) * loads->tick_ns};
    bool has_news = thread->since_ns && load.cpu_ns >= 0 && (load.cpu_ns || thread->is_streaming);
    if (!has_news || report(loads, &key, thread, load)) {
        thread->since_ns = key.time_ns;
        thread->cpu_ticks = status.cpu_ticks;
    }
    return true;
}

static bool check_thread(Loads *loads, int32_t pid, int32_t tid, WatchedThread *thread)
{
    TaskStatus status;
    if (!thread->is_streaming)
        return true;
    if (!procfs_read_status(pid, tid, &status))
        return false;
    TaskKey key = {pid, tid, clock_now_ns(), .thread_name = status.name};
    if (status.state == 'R')
        report(
            loads, &key, thread,
            (ThreadLoad){key.time_ns, .cpu = status.last_cpu, .cpu_ns = loads->check_interval_ns});
    return true;
}

static void visit_threads(Loads *loads, bool (*visit)(Loads *, int32_t, int32_t, WatchedThread *))
{
    GHashTableIter processes, threads;
    g_hash_table_iter_init(&processes, loads->processes);
    for (void *pid, *process; g_hash_table_iter_next(&processes, &pid, &process);) {
        g_hash_table_iter_init(&threads, ((WatchedProcess *)process)->threads);
        for (void *tid, *thread; g_hash_table_iter_next(&threads, &tid, &thread);) {
            if (!visit(loads, GPOINTER_TO_INT(pid), GPOINTER_TO_INT(tid), thread))
                g_hash_table_iter_remove(&threads);
        }
    }
}

static void find_threads(void *pid, void *process, G_GNUC_UNUSED void *data)
{
    g_autoptr(GArray) tids = procfs_list_threads(GPOINTER_TO_INT(pid));
    for (guint i = 0; i < tids->len; i++)
        claim_thread(process, g_array_index(tids, int32_t, i));
    ((WatchedProcess *)process)->polled_ns = clock_now_ns();
}

/* Each returns when it is next due. */
static int64_t poll_all(Loads *loads)
{
    int64_t start_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    g_hash_table_foreach(loads->processes, find_threads, NULL);
    visit_threads(loads, poll_thread);
    int64_t rest_ns = POLL_REST_FACTOR * (clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns);
    int64_t age_ns = clock_now_ns() - loads->started_ns;
    return clock_now_ns() +
           MAX(MIN(FIRST_POLL_INTERVAL_NS + age_ns / 10, POLL_INTERVAL_NS), rest_ns);
}

/* The intervals are random, so that they cannot keep step with the frames. */
static int64_t check_all(Loads *loads)
{
    int64_t start_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    visit_threads(loads, check_thread);
    int64_t rest_ns = CHECK_REST_FACTOR * (clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns);
    int64_t now_ns = clock_now_ns(), age_ns = now_ns - loads->started_ns;
    loads->check_interval_ns =
        MAX(MIN(FIRST_CHECK_INTERVAL_NS + age_ns / 80, CHECK_INTERVAL_NS), rest_ns);
    return now_ns + (int64_t)(g_random_double_range(0.1, 1.9) * (double)loads->check_interval_ns);
}

static void *run(void *data)
{
    Loads *loads = data;
    LOCK_FOR_SCOPE(&loads->lock);
    int64_t poll_ns = 0, check_ns = loads->makes_checks ? 0 : INT64_MAX;
    while (!loads->is_stopping) {
        if (!g_hash_table_size(loads->processes)) {
            g_cond_wait(&loads->changed, &loads->lock);
        } else if (clock_now_ns() >= check_ns) {
            check_ns = check_all(loads);
        } else if (clock_now_ns() >= poll_ns) {
            poll_ns = poll_all(loads);
        } else {
            g_cond_wait_until(&loads->changed, &loads->lock,
                              MIN(poll_ns, check_ns) / NS_PER_US + 1);
        }
    }
    return NULL;
}

Loads *loads_new(Capture *capture, bool makes_checks)
{
    Loads *loads = g_new(Loads, 1);
    *loads = (Loads){capture,
                     makes_checks,
                     NS_PER_S / sysconf(_SC_CLK_TCK),
                     clock_now_ns(),
                     FIRST_CHECK_INTERVAL_NS,
                     .processes = g_hash_table_new_full(NULL, NULL, NULL, free_process)};
    g_mutex_init(&loads->lock);
    g_cond_init(&loads->changed);
    loads->thread = g_thread_new("sonde-loads", run, loads);
    return loads;
}

void loads_free(Loads *loads)
{
    g_mutex_lock(&loads->lock);
    loads->is_stopping = true;
    g_cond_signal(&loads->changed);
    g_mutex_unlock(&loads->lock);
    g_thread_join(loads->thread);
    g_hash_table_unref(loads->processes);
    g_cond_clear(&loads->changed);
    g_mutex_clear(&loads->lock);
    g_free(loads);
}

void loads_watch(Loads *loads, int32_t pid)
{
    LOCK_FOR_SCOPE(&loads->lock);
    if (g_hash_table_contains(loads->processes, GINT_TO_POINTER(pid)))
        return;
    WatchedProcess *process = g_new(WatchedProcess, 1);
    *process = (WatchedProcess){g_hash_table_new_full(NULL, NULL, NULL, free_thread), 0};
    g_hash_table_insert(loads->processes, GINT_TO_POINTER(pid), process);
    g_cond_signal(&loads->changed);
}

void loads_note_streaming(Loads *loads, int32_t pid, int32_t tid)
{
    LOCK_FOR_SCOPE(&loads->lock);
    WatchedProcess *process = g_hash_table_lookup(loads->processes, GINT_TO_POINTER(pid));
    if (process)
        claim_thread(process, tid)->is_streaming = true;
}

void loads_forget(Loads *loads, int32_t pid)
{
    LOCK_FOR_SCOPE(&loads->lock);
    g_hash_table_remove(loads->processes, GINT_TO_POINTER(pid));
}
