#include "analysis/why/blame.h"

#include <sched.h>

#include "analysis/jitter.h"

/* All that a culprit's wording depends on. */
typedef struct {
    const Actor *actor;
    const char *function;
    Situation situation;
    int32_t cpu;
} Key;

struct Blamer {
    OwnCode *code;
    GStringChunk *strings;
    GHashTable *culprits; /* by Key */
    GHashTable *actors;   /* the last that each thread of the target became, by thread id */
    bool is_jitter;       /* its spans start when a sleep should have ended */
    bool sees_wake_ups;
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
    if (!holder)
        return SITUATION_BEHIND_UNSEEN;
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
        return waiting_for_cpu(
            g_hash_table_lookup(blamer->actors, GUINT_TO_POINTER(turn->thread_id)), slice->actor);
    case SLICE_THROTTLED:
        return slice->state == STATE_THROTTLED_CGROUP ? SITUATION_CGROUP_QUOTA
                                                      : SITUATION_REALTIME_QUOTA;
    case SLICE_BLOCKED:
        if (!blamer->sees_wake_ups &&
            (blamer->is_jitter || (turn->is_gap && blocked(slice) == SITUATION_SLEEP)))
            return SITUATION_UNSEEN_WAKE_UP;
        return blamer->is_jitter ? SITUATION_LATE_TIMER : blocked(slice);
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
        return slice->state == STATE_OFF_CPU ? SITUATION_BLOCKED : SITUATION_UNRECORDED;
    }
}

static char *describe(const Key *key)
{
    g_autofree char *actor = key->actor ? actor_describe(key->actor) : NULL;
    const char *function = key->function ? key->function : "an unknown function";
    g_autofree char *cpu = key->cpu < 0 ? g_strdup("") : g_strdup_printf(" on CPU %d", key->cpu);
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
    case SITUATION_BEHIND_UNSEEN:
        return g_strconcat(actor ? actor : "something that was not recorded", cpu, NULL);
    case SITUATION_HARD_IRQ:
    case SITUATION_SOFT_IRQ:
        return g_strconcat(actor ? actor : "an interrupt", cpu, NULL);
    case SITUATION_LEAVING_IDLE:
        return g_strdup_printf("CPU %d to leave idle", key->cpu);
    case SITUATION_LATE_TIMER:
        return g_strconcat("a late timer interrupt", cpu, NULL);
    case SITUATION_CGROUP_QUOTA:
        return g_strdup("its cgroup's CPU quota");
    case SITUATION_REALTIME_QUOTA:
        return g_strconcat("the real-time quota", cpu, NULL);
    case SITUATION_BLOCKED:
        return g_strconcat("off the CPU", key->function ? " in " : NULL, key->function, NULL);
    case SITUATION_UNSEEN_WAKE_UP:
        return g_strdup("asleep, or woken and waiting for a CPU");
    case SITUATION_UNRECORDED:
        return g_strdup("the scheduler was not recorded");
    default:
        return g_strdup(function);
    }
}

Blame blamer_judge(Blamer *blamer, const Turn *turn, const Slice *slice)
{
    Situation situation = situation_of(blamer, turn, slice);
    if (situation == SITUATION_COMPUTING)
        return (Blame){situation, NULL};
    bool is_wait = slice->cause == SLICE_BLOCKED;
    Key key = {is_wait ? waking_thread(slice) : slice->actor,
               own_code_innermost(blamer->code, slice->stack_id), situation, slice->cpu};
    char *culprit = g_hash_table_lookup(blamer->culprits, &key);
    if (!culprit) {
        g_autofree char *text = describe(&key);
        culprit = g_string_chunk_insert_const(blamer->strings, text);
        Key *kept = g_new(Key, 1);
        *kept = key;
        g_hash_table_insert(blamer->culprits, kept, culprit);
    }
    return (Blame){situation, culprit};
}

static guint hash_key(const void *data)
{
    const Key *key = data;
    return (g_direct_hash(key->actor) * 31 + g_direct_hash(key->function)) * 31 +
           key->situation * 1021 + key->cpu;
}

static gboolean keys_equal(const void *a, const void *b)
{
    const Key *left = a, *right = b;
    return left->actor == right->actor && left->function == right->function &&
           left->situation == right->situation && left->cpu == right->cpu;
}

Blamer *blamer_new(const Schedule *schedule, OwnCode *code, GStringChunk *strings)
{
    const Recording *recording = schedule->recording;
    Blamer *blamer = g_new(Blamer, 1);
    *blamer = (Blamer){
        .code = code,
        .strings = strings,
        .culprits = g_hash_table_new_full(hash_key, keys_equal, g_free, NULL),
        .actors = g_hash_table_new(NULL, NULL),
        .is_jitter = recording_is_jitter(recording),
        .sees_wake_ups = g_strcmp0(recording_property(recording, "backend"), "perf") != 0,
    };
    for (guint i = 0; i < schedule->actors->len; i++) {
        Actor *actor = &g_array_index(schedule->actors, Actor, i);
        g_hash_table_insert(blamer->actors, GUINT_TO_POINTER(actor->thread_id), actor);
    }
    return blamer;
}

void blamer_free(Blamer *blamer)
{
    g_hash_table_unref(blamer->culprits);
    g_hash_table_unref(blamer->actors);
    g_free(blamer);
}
