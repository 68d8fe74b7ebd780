#include "analysis/thread_summary.h"

typedef struct {
    const Filter *filter;
    const Schedule *schedule;
    ThreadSummary summary;
    GHashTable *amounts[ROLE_COUNT]; /* by actor id */
} Summing;

/* Rows may overlap in any number, so their sum saturates. */
static void add(Amount *amount, int64_t count, int64_t duration_ns)
{
    amount->count += count;
    amount->total_ns += MIN(duration_ns, INT64_MAX - amount->total_ns);
    amount->max_ns = MAX(amount->max_ns, duration_ns);
}

static void credit(Summing *summing, ActorRole role, uint32_t actor_id, int64_t duration_ns)
{
    if (!actor_id)
        return;
    Amount *amount = g_hash_table_lookup(summing->amounts[role], GUINT_TO_POINTER(actor_id));
    if (!amount) {
        amount = g_new0(Amount, 1);
        g_hash_table_insert(summing->amounts[role], GUINT_TO_POINTER(actor_id), amount);
    }
    add(amount, 1, duration_ns);
}

/* How much of an interval on a CPU the filter accepts. */
static int64_t accepted_ns(const Summing *summing, int64_t start_ns, int64_t end_ns, int32_t cpu)
{
    const Filter *filter = summing->filter;
    start_ns = MAX(start_ns, filter->from_ns);
    end_ns = MIN(end_ns, filter->to_ns);
    bool is_accepted =
        start_ns < end_ns && filter_accepts(filter, start_ns, summing->summary.thread, cpu);
    return is_accepted ? end_ns - start_ns : 0;
}

static void sum_stretches(Summing *summing, const GArray *stretches)
{
    ThreadSummary *summary = &summing->summary;
    ThreadState before = STATE_UNKNOWN;
    int32_t last_cpu = -1;
    int64_t waited_ns = 0;
    for (guint i = 0; i < stretches->len; i++) {
        const RecordedStretch *stretch = &g_array_index(stretches, RecordedStretch, i);
        ThreadState state = stretch->state;
        int64_t duration_ns =
            accepted_ns(summing, stretch->start_ns, stretch->end_ns, stretch->cpu);
        bool is_runnable = thread_state_is_runnable(state);
        if (waited_ns && !is_runnable)
            add(&summary->cpu_waits, 1, waited_ns);
        waited_ns = is_runnable ? waited_ns + duration_ns : 0;
        summary->state_ns[state] += duration_ns;
        if (duration_ns && state == STATE_RUNNING) {
            summary->migrations += last_cpu >= 0 && stretch->cpu != last_cpu;
        } else if (duration_ns && state != STATE_UNKNOWN) {
            summary->switches += before == STATE_RUNNING;
            summary->preemptions += before == STATE_RUNNING && is_runnable && state != STATE_WOKEN;
            if (thread_state_is_blocked(state))
                credit(summing, ROLE_WAKER, stretch->actor_id, duration_ns);
            else if (state == STATE_WOKEN || state == STATE_PREEMPTED)
                credit(summing, ROLE_HOLDER, stretch->actor_id, duration_ns);
        }
        last_cpu = state == STATE_RUNNING ? stretch->cpu : last_cpu;
        before = state;
    }
    if (waited_ns)
        add(&summary->cpu_waits, 1, waited_ns);
}

static void sum_interruptions(Summing *summing, const GArray *interruptions)
{
    for (guint i = 0; i < interruptions->len; i++) {
        const RecordedInterruption *event = &g_array_index(interruptions, RecordedInterruption, i);
        int64_t duration_ns = accepted_ns(summing, event->start_ns, event->end_ns, event->cpu);
        if (!duration_ns)
            continue;
        if (event->kind == INTERRUPTION_MINOR_FAULT)
            add(&summing->summary.minor_faults, event->count, duration_ns);
        else if (event->kind == INTERRUPTION_MAJOR_FAULT)
            add(&summing->summary.major_faults, event->count, duration_ns);
        else
            credit(summing, ROLE_IRQ, event->actor_id, duration_ns);
    }
}

static void sum_requests(Summing *summing, const GArray *requests)
{
    for (guint i = 0; i < requests->len; i++) {
        const BlockRequest *request = &g_array_index(requests, BlockRequest, i);
        if (filter_accepts(summing->filter, request->start_ns, summing->summary.thread, -1))
            credit(summing, ROLE_DEVICE, request->device_id, request->duration_ns);
    }
}

static int compare_shares(const void *a, const void *b)
{
    const ActorShare *left = a, *right = b;
    int64_t left_ns = left->amount.total_ns, right_ns = right->amount.total_ns;
    return left_ns != right_ns ? (left_ns < right_ns) - (left_ns > right_ns)
                               : strcmp(left->actor, right->actor);
}

static void clear_share(void *share)
{
    g_free(((ActorShare *)share)->actor);
}

static GArray *rank(const Schedule *schedule, GHashTable *amounts)
{
    GArray *shares = g_array_new(FALSE, FALSE, sizeof(ActorShare));
    g_array_set_clear_func(shares, clear_share);
    GHashTableIter each;
    g_hash_table_iter_init(&each, amounts);
    for (void *id, *amount; g_hash_table_iter_next(&each, &id, &amount);) {
        ActorShare share = {actor_describe(schedule_actor(schedule, GPOINTER_TO_UINT(id))),
                            *(Amount *)amount};
        g_array_append_val(shares, share);
    }
    g_array_sort(shares, compare_shares);
    return shares;
}

static ThreadSummary sum_thread(const Filter *filter, const Schedule *schedule,
                                const ThreadSchedule *thread)
{
    Summing summing = {filter, schedule, {.thread = thread->thread}, {0}};
    for (size_t role = 0; role < ROLE_COUNT; role++)
        summing.amounts[role] = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    sum_stretches(&summing, thread->stretches);
    sum_interruptions(&summing, thread->interruptions);
    sum_requests(&summing, thread->requests);
    for (size_t role = 0; role < ROLE_COUNT; role++) {
        summing.summary.actors[role] = rank(schedule, summing.amounts[role]);
        g_hash_table_unref(summing.amounts[role]);
    }
    return summing.summary;
}

static int compare_demand(const void *a, const void *b)
{
    const ThreadSummary *left = a, *right = b;
    int64_t left_ns = left->state_ns[STATE_RUNNING] + left->cpu_waits.total_ns;
    int64_t right_ns = right->state_ns[STATE_RUNNING] + right->cpu_waits.total_ns;
    return (left_ns < right_ns) - (left_ns > right_ns);
}

static void clear_thread(void *thread)
{
    for (size_t role = 0; role < ROLE_COUNT; role++)
        g_array_unref(((ThreadSummary *)thread)->actors[role]);
}

bool schedule_summarise(const Filter *filter, ScheduleSummary **result, GError **error)
{
    *result = NULL;
    if (!recording_has_schedule(filter->recording))
        return true;
    g_autoptr(Schedule) schedule =
        schedule_load(filter->recording, filter->from_ns, filter->to_ns, error);
    if (!schedule)
        return false;
    ScheduleSummary *summary = *result = g_new0(ScheduleSummary, 1);
    summary->threads = g_array_new(FALSE, FALSE, sizeof(ThreadSummary));
    g_array_set_clear_func(summary->threads, clear_thread);
    for (guint i = 0; i < schedule->threads->len; i++) {
        const ThreadSchedule *thread = &g_array_index(schedule->threads, ThreadSchedule, i);
        if (filter->threads[i] && thread->stretches->len) {
            ThreadSummary sums = sum_thread(filter, schedule, thread);
            g_array_append_val(summary->threads, sums);
        }
    }
    g_array_sort(summary->threads, compare_demand);
    summary->requests = slow_requests_find(filter, schedule);
    for (guint i = 0; i < schedule->frequencies->len; i++) {
        uint32_t khz = g_array_index(schedule->frequencies, CpuFrequency, i).frequency_khz;
        summary->lowest_khz = i ? MIN(summary->lowest_khz, khz) : khz;
        summary->highest_khz = MAX(summary->highest_khz, khz);
    }
    return true;
}

void schedule_summary_free(ScheduleSummary *summary)
{
    g_array_unref(summary->threads);
    g_array_unref(summary->requests.slowest);
    g_free(summary);
}
