/* The recorder hints at forks, execs and renames. Nothing tells of a rewritten command line, so
 * that is read again for each process whose CPU clock has moved. */
#include "agent/selector.h"

#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/log.h"
#include "agent/matcher.h"
#include "base/clock.h"
#include "base/lock.h"
#include "capture/system/open_files.h"

#define TICK_NS (750 * NS_PER_MS)
/* Among more processes than this, those at rest take turns. */
#define MAX_CLOCKS_PER_TICK 1024
/* A list of all processes finds those that came without a hint. It takes one part in this many of a
 * CPU. */
#define LISTING_REST_FACTOR 10000
#define LISTING_MAX_INTERVAL_NS (30 * NS_PER_S)
/* A process's user, parent and files change without a sign too, mostly while it is young. So one
 * that has run is judged again each time that its age has doubled, and at least this often. */
#define REVIEW_MAX_INTERVAL_NS (60 * NS_PER_S)
#define MAX_ANCESTORS 10
/* For how long nothing may be profiled before it is said: under new rules, and later. */
#define FIRST_PATIENCE_NS (2 * NS_PER_S)
#define PATIENCE_NS (30 * NS_PER_S)

typedef struct {
    int32_t pid;
    TaskStatus status;
    uint64_t program;
    uint64_t title; /* 0 until it is judged */
    uint32_t features;
    int64_t cpu_ns;
    int64_t seen_ns; /* when this program was first seen */
    int64_t review_ns;
    int64_t listed_ns;
    bool is_running; /* in the last tick */
    bool has_run;    /* since it was judged */
    bool is_ours;
    bool is_gpu_known; /* it has been warned of */
} Candidate;

struct Selector {
    Roster *roster;
    GThread *thread;
    unsigned profiled_count; /* atomic */
    bool is_stopping;        /* atomic */
    GMutex lock;             /* over the next */
    AgentSettings *next_settings;

    AgentSettings *settings;
    Target *scope;          /* NULL if its cgroup is not there */
    GHashTable *candidates; /* by PID, every process in scope */
    SystemFiles *files;
    uint32_t matcher_version;
    unsigned tick_count;
    int64_t listing_ns;   /* when the next is due */
    int64_t complaint_ns; /* when it is time to say that nothing is profiled */
    Trouble idleness;
    Trouble gpu_child;
};

static Candidate *find(const Selector *selector, int32_t pid)
{
    return g_hash_table_lookup(selector->candidates, GINT_TO_POINTER(pid));
}

static Candidate *find_or_add(Selector *selector, int32_t pid)
{
    Candidate *candidate = find(selector, pid);
    if (!candidate) {
        candidate = g_new(Candidate, 1);
        *candidate = (Candidate){.pid = pid};
        g_hash_table_insert(selector->candidates, GINT_TO_POINTER(pid), candidate);
    }
    return candidate;
}

static bool is_profiled(uint32_t features)
{
    return features & FEATURES_OF_PROFILES;
}

static void enrol(Selector *selector, Candidate *candidate, const Verdict *verdict)
{
    __atomic_add_fetch(&selector->profiled_count,
                       is_profiled(verdict->features) - is_profiled(candidate->features),
                       __ATOMIC_RELAXED);
    candidate->features = verdict->features;
    roster_put(selector->roster, candidate->pid,
               &(Member){verdict->features, candidate->program, verdict->name, verdict->container,
                         verdict->pod, verdict->command_line});
}

/* As a container's first process, we are also the parent of all orphans. */
static bool is_ours(const Candidate *candidate)
{
    if (candidate->pid != getpid() && candidate->status.parent_pid != getpid())
        return false;
    g_autofree char *link = g_strdup_printf("/proc/%d/exe", candidate->pid);
    struct stat own, other;
    return stat("/proc/self/exe", &own) < 0 || stat(link, &other) < 0 ||
           (own.st_dev == other.st_dev && own.st_ino == other.st_ino);
}

static void check_for_gpu(Selector *selector, Candidate *child)
{
    const Candidate *ancestor = child;
    for (int i = 0; i < MAX_ANCESTORS && ancestor && !is_profiled(ancestor->features); i++)
        ancestor = find(selector, ancestor->status.parent_pid);
    g_auto(OpenFiles) files = {0};
    if (child->is_gpu_known || child->is_ours || !ancestor || ancestor == child ||
        !is_profiled(ancestor->features) || !open_files_read(selector->files, child->pid, &files) ||
        !files.gpu_count)
        return;
    child->is_gpu_known = true;
    trouble_report(&selector->gpu_child,
                   "process %d (%s) is profiled, but its child %s uses the GPU and is not, since "
                   "no rule enables it. Add one with match_type parent_process_name",
                   ancestor->pid, ancestor->status.name, child->status.name);
}

/* The title is read first and the program last, so a change in between is noticed. */
static void judge(Selector *selector, Candidate *candidate, int64_t now_ns)
{
    int32_t pid = candidate->pid;
    candidate->cpu_ns = procfs_cpu_ns(pid);
    candidate->title = procfs_title(pid);
    uint64_t program = procfs_program(pid, &candidate->status);
    bool is_same_program = program == candidate->program;
    if (!is_same_program) {
        candidate->program = program;
        candidate->seen_ns = now_ns;
        candidate->is_gpu_known = false;
    }
    candidate->has_run = false;
    candidate->review_ns =
        now_ns + CLAMP(now_ns - candidate->seen_ns, TICK_NS, REVIEW_MAX_INTERVAL_NS);
    /* Without its main thread, a process has no command line to be judged by. */
    if (is_same_program && candidate->status.is_dead)
        return;
    g_auto(Verdict) verdict = {0};
    candidate->is_ours = is_ours(candidate);
    if (program && !candidate->is_ours)
        verdict = matcher_judge(selector->settings, pid);
    TaskStatus later;
    if (!program || (verdict.features && procfs_program(pid, &later) != program))
        candidate->title = verdict.features = 0;
    enrol(selector, candidate, &verdict);
}

/* False once it has gone. */
static bool watch(Selector *selector, Candidate *candidate, int64_t now_ns)
{
    int64_t cpu_ns = procfs_cpu_ns(candidate->pid);
    if (cpu_ns < 0)
        return false;
    candidate->is_running = cpu_ns != candidate->cpu_ns;
    candidate->has_run |= candidate->is_running;
    candidate->cpu_ns = cpu_ns;
    if ((candidate->has_run && now_ns >= candidate->review_ns) ||
        (candidate->is_running &&
         (!candidate->title || procfs_title(candidate->pid) != candidate->title))) {
        judge(selector, candidate, now_ns);
        check_for_gpu(selector, candidate);
    }
    return true;
}

static void watch_all(Selector *selector, int64_t now_ns)
{
    unsigned turns = 1 + g_hash_table_size(selector->candidates) / MAX_CLOCKS_PER_TICK;
    selector->tick_count++;
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, selector->candidates);
    for (Candidate *candidate; g_hash_table_iter_next(&iterator, NULL, (void **)&candidate);) {
        bool is_due = candidate->is_running || candidate->features ||
                      (selector->tick_count + candidate->pid) % turns == 0;
        if (is_due && !candidate->status.is_kernel && !watch(selector, candidate, now_ns)) {
            enrol(selector, candidate, &(Verdict){0});
            g_hash_table_iter_remove(&iterator);
        }
    }
}

static void forget_unlisted(Selector *selector, int64_t now_ns)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, selector->candidates);
    for (Candidate *candidate; g_hash_table_iter_next(&iterator, NULL, (void **)&candidate);) {
        if (candidate->listed_ns != now_ns) {
            enrol(selector, candidate, &(Verdict){0});
            g_hash_table_iter_remove(&iterator);
        }
    }
}

/* Parents may come after their children, so GPUs are looked for once all are judged. */
static void judge_each(Selector *selector, const GArray *pids, int64_t now_ns)
{
    for (guint i = 0; i < pids->len; i++) {
        int32_t pid = g_array_index(pids, int32_t, i);
        if (find(selector, pid) || procfs_cpu_ns(pid) >= 0)
            judge(selector, find_or_add(selector, pid), now_ns);
    }
    for (guint i = 0; i < pids->len; i++) {
        Candidate *candidate = find(selector, g_array_index(pids, int32_t, i));
        if (candidate && candidate->program)
            check_for_gpu(selector, candidate);
    }
}

static void list_all(Selector *selector, bool judges_all, int64_t now_ns)
{
    const char *cgroup_path = selector->settings->cgroup_path;
    if (!selector->scope)
        selector->scope = cgroup_path ? target_new_cgroup(cgroup_path, NULL) : target_new_all(NULL);
    int64_t began_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    g_autoptr(GArray) due = g_array_new(FALSE, FALSE, sizeof(int32_t));
    g_autoptr(GArray) pids = selector->scope ? target_list_processes(selector->scope) : NULL;
    int64_t rest_ns = LISTING_REST_FACTOR * (clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns);
    selector->listing_ns = now_ns + MIN(rest_ns, LISTING_MAX_INTERVAL_NS);
    for (guint i = 0; pids && i < pids->len; i++) {
        int32_t pid = g_array_index(pids, int32_t, i);
        if (judges_all || !find(selector, pid))
            g_array_append_val(due, pid);
        find_or_add(selector, pid)->listed_ns = now_ns;
    }
    forget_unlisted(selector, now_ns);
    judge_each(selector, due, now_ns);
}

static void take_new_settings(Selector *selector, int64_t now_ns)
{
    LOCK_FOR_SCOPE(&selector->lock);
    if (!selector->next_settings)
        return;
    g_clear_pointer(&selector->settings, agent_settings_unref);
    g_clear_pointer(&selector->scope, target_free);
    selector->settings = g_steal_pointer(&selector->next_settings);
    selector->complaint_ns = now_ns + FIRST_PATIENCE_NS;
}

static void follow_hints(Selector *selector, const GArray *pids, int64_t now_ns)
{
    for (guint i = 0; i < pids->len; i++) {
        if (g_array_index(pids, int32_t, i) == ROSTER_EVERYONE) {
            take_new_settings(selector, now_ns);
            list_all(selector, true, now_ns);
            return;
        }
    }
    judge_each(selector, pids, now_ns);
}

static void complain_if_idle(Selector *selector, int64_t now_ns)
{
    if (selector_profiled_count(selector)) {
        selector->complaint_ns = now_ns + PATIENCE_NS;
        trouble_end(&selector->idleness, "a process matches now, and is being profiled");
    } else if (now_ns >= selector->complaint_ns) {
        trouble_report(&selector->idleness,
                       "nothing is being profiled: no rule enables a profile of any running "
                       "process. 'sonde agent --check' says why, and --match adds a rule");
    }
}

static void *run(void *data)
{
    Selector *selector = data;
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, NULL);
    for (int64_t tick_ns = clock_now_ns() + TICK_NS;;) {
        g_autoptr(GArray) hints = roster_wait_for_hints(selector->roster, tick_ns);
        if (__atomic_load_n(&selector->is_stopping, __ATOMIC_ACQUIRE))
            return NULL;
        int64_t now_ns = clock_now_ns();
        follow_hints(selector, hints, now_ns);
        if (now_ns < tick_ns)
            continue;
        tick_ns = now_ns + TICK_NS;
        watch_all(selector, now_ns);
        uint32_t version = matcher_version(selector->settings);
        if (now_ns >= selector->listing_ns || version != selector->matcher_version)
            list_all(selector, version != selector->matcher_version, now_ns);
        selector->matcher_version = version;
        complain_if_idle(selector, now_ns);
    }
}

static void wake(Selector *selector)
{
    roster_hint(selector->roster, ROSTER_EVERYONE);
    roster_send_hints(selector->roster);
}

Selector *selector_start(Roster *roster, AgentSettings *settings)
{
    int64_t now_ns = clock_now_ns();
    Selector *selector = g_new(Selector, 1);
    *selector = (Selector){.roster = roster,
                           .settings = agent_settings_ref(settings),
                           .candidates = g_hash_table_new_full(NULL, NULL, NULL, g_free),
                           .files = system_files_new("/"),
                           .complaint_ns = now_ns + FIRST_PATIENCE_NS};
    g_mutex_init(&selector->lock);
    list_all(selector, true, now_ns);
    selector->thread = g_thread_new("sonde-select", run, selector);
    return selector;
}

void selector_use(Selector *selector, AgentSettings *settings)
{
    LOCK_FOR_SCOPE(&selector->lock);
    g_clear_pointer(&selector->next_settings, agent_settings_unref);
    selector->next_settings = agent_settings_ref(settings);
    wake(selector);
}

unsigned selector_profiled_count(const Selector *selector)
{
    return __atomic_load_n(&selector->profiled_count, __ATOMIC_RELAXED);
}

void selector_free(Selector *selector)
{
    __atomic_store_n(&selector->is_stopping, true, __ATOMIC_RELEASE);
    wake(selector);
    g_thread_join(selector->thread);
    g_hash_table_unref(selector->candidates);
    system_files_free(selector->files);
    g_clear_pointer(&selector->scope, target_free);
    g_clear_pointer(&selector->next_settings, agent_settings_unref);
    agent_settings_unref(selector->settings);
    trouble_end(&selector->idleness, NULL);
    trouble_end(&selector->gpu_child, NULL);
    g_mutex_clear(&selector->lock);
    g_free(selector);
}
