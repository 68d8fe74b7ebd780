#include "analysis/why/blame.h"

#include <sched.h>

#include "analysis/jitter.h"
#include "base/text.h"

/* All that a culprit's wording depends on. */
typedef struct {
    const Actor *actor;
    const char *function;
    const char *caller; /* where the function alone does not tell the place */
    Situation situation;
    int32_t cpu;
} Key;

typedef struct {
    Key key;
    Blame blame;
} Verdict;

struct Blamer {
    OwnCode *code;
    GStringChunk *strings;
    GHashTable *blames;  /* Verdict, by its Key */
    GHashTable *helpers; /* the functions that wait or fault for more than one caller */
    GHashTable *actors;  /* the last that each thread of the target became, by thread id */
    bool is_jitter;      /* its spans start when a sleep should have ended */
    bool sees_wake_ups;
    bool sees_holders;
};

const char *intern_printf(GStringChunk *strings, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return g_string_chunk_insert_const(strings, text);
}

static const Actor *waking_thread(const Slice *slice)
{
    bool is_thread = slice->actor && slice->actor->kind == ACTOR_THREAD;
    return is_thread && thread_state_is_blocked(slice->state) ? slice->actor : NULL;
}

/* 0 for an ordinary thread; SCHED_DEADLINE outranks every priority. */
static int rank(const Actor *thread)
{
    if (thread->policy == SCHED_FIFO || thread->policy == SCHED_RR)
        return thread->priority;
    return thread->policy == SCHED_DEADLINE ? INT_MAX : 0;
}

/* `waiter` is NULL where its priority is not known. */
static Situation waiting_for_cpu(const Actor *waiter, const Actor *holder)
{

    switch (holder->kind) {
    case ACTOR_IDLE:
        return SITUATION_LEAVING_IDLE;
    case ACTOR_HARD_IRQ:
        return SITUATION_HARD_IRQ;
    case ACTOR_SOFT_IRQ:
        return SITUATION_SOFT_IRQ;
    default:
        if (waiter && holder->policy != POLICY_UNKNOWN && rank(waiter) > rank(holder))
            return SITUATION_BEHIND_KERNEL;
        if (!holder->thread_id && g_str_has_prefix(holder->name, "sonde"))
            return SITUATION_BEHIND_RECORDER;
        return rank(holder) ? SITUATION_BEHIND_REALTIME : SITUATION_BEHIND_THREAD;
    }
}

/* A poll or a condition that ran to its timeout was a sleep. */
static Situation blocked(const Slice *slice)
{
    if (slice->reason == WAIT_LOCK)
        return SITUATION_LOCK;
    if (slice->reason == WAIT_SLEEP || (slice->actor && slice->actor->kind == ACTOR_TIMER))
        return SITUATION_SLEEP;
    return slice->reason == WAIT_CONDITION ? SITUATION_CONDITION
           : slice->reason == WAIT_FUTEX   ? SITUATION_FUTEX
           : slice->reason == WAIT_EVENT   ? SITUATION_EVENT
                                           : SITUATION_BLOCKED;
}

static Situation situation_of(const Blamer *blamer, const Turn *turn, const Slice *slice)
{
    switch (slice->cause) {
    case SLICE_RUNNING:
        return SITUATION_COMPUTING;
    case SLICE_PREEMPTED:
        if (!slice->actor)
            return blamer->sees_holders ? SITUATION_BEHIND_CROWD : SITUATION_BEHIND_UNSEEN;
        return waiting_for_cpu(
            g_hash_table_lookup(blamer->actors, GUINT_TO_POINTER(turn->thread_id)), slice->actor);
    case SLICE_THROTTLED:
        return slice->state == STATE_THROTTLED_CGROUP ? SITUATION_CGROUP_QUOTA
                                                      : SITUATION_REALTIME_QUOTA;
    case SLICE_BLOCKED:
        if (!blamer->sees_wake_ups &&
            (blamer->is_jitter || (turn->is_gap && blocked(slice) == SITUATION_SLEEP)))
            return SITUATION_UNSEEN_WAKE_UP;
        if (blamer->is_jitter)
            return SITUATION_LATE_TIMER;
        return turn->is_gap && blocked(slice) == SITUATION_SLEEP ? SITUATION_OVERSLEPT
                                                                 : blocked(slice);
    case SLICE_IO:
        return SITUATION_STORAGE;
    case SLICE_PAGE_FAULT:
        return slice->state == STATE_IO_WAIT ||
                       (slice->interruption &&
                        slice->interruption->kind == INTERRUPTION_MAJOR_FAULT)
                   ? SITUATION_MAJOR_FAULT
                   : SITUATION_MINOR_FAULT;
    case SLICE_IRQ:
        return slice->actor && slice->actor->kind == ACTOR_SOFT_IRQ ? SITUATION_SOFT_IRQ
                                                                    : SITUATION_HARD_IRQ;
    default:
        if (slice->stretch && slice->state == STATE_UNKNOWN)
            return SITUATION_SKIPPED;
        return slice->state == STATE_OFF_CPU ? SITUATION_BLOCKED : SITUATION_UNRECORDED;
    }
}

static char *describe(const Key *key, bool as_family)
{
    g_autofree char *actor = !key->actor ? NULL
                             : as_family && key->actor->kind == ACTOR_THREAD
                                 ? text_printable(key->actor->name)
                                 : actor_describe(key->actor);
    g_autofree char *function = g_strconcat(key->function ? key->function : "an unknown function",
                                            key->caller ? " under " : NULL, key->caller, NULL);
    bool has_cpu = key->cpu >= 0 && !as_family;
    g_autofree char *cpu = has_cpu ? g_strdup_printf(" on CPU %d", key->cpu) : g_strdup("");
    switch (key->situation) {
    case SITUATION_LOCK:
        return g_strconcat(function, actor ? ", released by " : NULL, actor, NULL);
    case SITUATION_CONDITION:
    case SITUATION_FUTEX:
    case SITUATION_EVENT:
        return g_strconcat(function, actor ? ", woken by " : NULL, actor, NULL);
    case SITUATION_BEHIND_THREAD:
    case SITUATION_BEHIND_REALTIME:
    case SITUATION_BEHIND_KERNEL:
    case SITUATION_BEHIND_RECORDER:
    case SITUATION_BEHIND_CROWD:
    case SITUATION_BEHIND_UNSEEN:
        return g_strconcat(actor ? actor : "something that was not recorded", cpu, NULL);
    case SITUATION_HARD_IRQ:
    case SITUATION_SOFT_IRQ:
        return g_strconcat(actor ? actor : "an interrupt", cpu, NULL);
    case SITUATION_LEAVING_IDLE:
        return has_cpu ? g_strdup_printf("CPU %d to leave idle", key->cpu)
                       : g_strdup("a CPU to leave idle");
    case SITUATION_LATE_TIMER:
        return g_strconcat("a late timer interrupt", cpu, NULL);
    case SITUATION_CGROUP_QUOTA:
        return g_strdup("its cgroup's CPU quota");
    case SITUATION_REALTIME_QUOTA:
        return g_strconcat("the real-time quota", cpu, NULL);
    case SITUATION_BLOCKED:
        return g_strconcat("off the CPU", key->function ? " in " : NULL, function, NULL);
    case SITUATION_UNSEEN_WAKE_UP:
        return g_strdup("asleep, or woken and waiting for a CPU");
    case SITUATION_SKIPPED:
        return g_strdup("events were lost");
    case SITUATION_UNRECORDED:
        return g_strdup("the scheduler was not recorded");
    default:
        return g_steal_pointer(&function);
    }
}

Blame blamer_judge(Blamer *blamer, const Turn *turn, const Slice *slice)
{
    Situation situation = situation_of(blamer, turn, slice);
    if (situation == SITUATION_COMPUTING)
        return (Blame){.situation = situation};
    const GPtrArray *functions = own_code_functions(blamer->code, slice->stack_id);
    Key key = {.actor = slice->cause == SLICE_BLOCKED ? waking_thread(slice) : slice->actor,
               .function = functions->len ? functions->pdata[0] : NULL,
               .situation = situation,
               .cpu = slice->cpu};
    if (functions->len > 1 && g_hash_table_contains(blamer->helpers, key.function))
        key.caller = functions->pdata[1];
    Verdict *verdict = g_hash_table_lookup(blamer->blames, &key);
    if (!verdict) {
        g_autofree char *culprit = describe(&key, false), *family = describe(&key, true);
        verdict = g_new(Verdict, 1);
        *verdict = (Verdict){key,
                             {situation, g_string_chunk_insert_const(blamer->strings, culprit),
                              g_string_chunk_insert_const(blamer->strings, family)}};
        g_hash_table_add(blamer->blames, verdict);
    }
    return verdict->blame;
}

static guint hash_key(const void *data)
{
    const Key *key = data;
    return (g_direct_hash(key->actor) * 31 + g_direct_hash(key->function)) * 31 +
           g_direct_hash(key->caller) * 7 + key->situation * 1021 + key->cpu;
}

static gboolean keys_equal(const void *a, const void *b)
{
    const Key *left = a, *right = b;
    return left->actor == right->actor && left->function == right->function &&
           left->caller == right->caller && left->situation == right->situation &&
           left->cpu == right->cpu;
}

/* A new array that says, by stack id, where a thread blocked or faulted. */
static bool *mark_stalls(const Schedule *schedule)
{
    bool *marks = g_new0(bool, schedule->recording->stacks->len + 1);
    for (guint i = 0; i < schedule->threads->len; i++) {
        const ThreadSchedule *thread = &g_array_index(schedule->threads, ThreadSchedule, i);
        for (guint j = 0; j < thread->stretches->len; j++) {
            const RecordedStretch *stretch = &g_array_index(thread->stretches, RecordedStretch, j);
            marks[stretch->stack_id] |= thread_state_is_blocked(stretch->state);
        }
        for (guint j = 0; j < thread->interruptions->len; j++)
            marks[g_array_index(thread->interruptions, RecordedInterruption, j).stack_id] = true;
    }
    return marks;
}

static GHashTable *find_helpers(const Schedule *schedule, OwnCode *code)
{
    GHashTable *helpers = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) callers = g_hash_table_new(NULL, NULL);
    g_autofree bool *stalls = mark_stalls(schedule);
    for (guint id = 1; id <= schedule->recording->stacks->len; id++) {
        const GPtrArray *functions = stalls[id] ? own_code_functions(code, id) : NULL;
        if (!functions || functions->len < 2)
            continue;
        const char *last = g_hash_table_lookup(callers, functions->pdata[0]);
        if (last && last != functions->pdata[1])
            g_hash_table_add(helpers, functions->pdata[0]);
        g_hash_table_insert(callers, functions->pdata[0], functions->pdata[1]);
    }
    return helpers;
}

Blamer *blamer_new(const Schedule *schedule, OwnCode *code, GStringChunk *strings)
{
    const Recording *recording = schedule->recording;
    Blamer *blamer = g_new(Blamer, 1);
    *blamer = (Blamer){
        .code = code,
        .strings = strings,
        .blames = g_hash_table_new_full(hash_key, keys_equal, g_free, NULL),
        .helpers = find_helpers(schedule, code),
        .actors = g_hash_table_new(NULL, NULL),
        .is_jitter = recording_is_jitter(recording),
        .sees_wake_ups = g_strcmp0(recording_property(recording, "backend"), "perf") != 0,
        .sees_holders = g_strcmp0(recording_property(recording, "sched"), "bpf") == 0,
    };
    for (guint i = 0; i < schedule->actors->len; i++) {
        Actor *actor = &g_array_index(schedule->actors, Actor, i);
        g_hash_table_insert(blamer->actors, GUINT_TO_POINTER(actor->thread_id), actor);
    }
    return blamer;
}

void blamer_free(Blamer *blamer)
{
    g_hash_table_unref(blamer->blames);
    g_hash_table_unref(blamer->helpers);
    g_hash_table_unref(blamer->actors);
    g_free(blamer);
}
