#include "capture/sched/actors.h"

#include <sched.h>

#define HIGHEST_REALTIME_PRIORITY 99
#define PRIORITY_OF_NICE_0 120
/* Past this many, known actors are forgotten, and get new ids when seen again. */
#define MAX_REMEMBERED_ACTORS 65536

typedef struct {
    SchedActor actor;
    uint64_t thread_id;
} Key;

struct Actors {
    Capture *capture;
    GHashTable *ids; /* by Key */
    uint32_t last_id;
};

static guint hash_key(const void *key)
{
    uint64_t words[sizeof(Key) / 8], hash = 0;
    memcpy(words, key, sizeof words);
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
        hash = (hash ^ words[i]) * UINT64_C(0x9e3779b97f4a7c15) + (hash >> 32);
    return hash >> 32;
}

static gboolean are_keys_equal(const void *left, const void *right)
{
    return memcmp(left, right, sizeof(Key)) == 0;
}

Actors *actors_new(Capture *capture)
{
    Actors *actors = g_new(Actors, 1);
    *actors = (Actors){capture, g_hash_table_new_full(hash_key, are_keys_equal, g_free, NULL), 0};
    return actors;
}

void actors_free(Actors *actors)
{
    g_hash_table_unref(actors->ids);
    g_free(actors);
}

static void name_from(Actor *actor, const char *const *names, size_t count, size_t index)
{
    g_strlcpy(actor->name, index < count ? names[index] : "unknown", sizeof actor->name);
}

/* Without a cpuidle driver there is only one way to idle, and it has no name. */
static void name_idle_state(Actor *actor)
{
    g_autofree char *path =
        g_strdup_printf("/sys/devices/system/cpu/cpu0/cpuidle/state%d/name", actor->number);
    g_autofree char *name = NULL;
    if (!g_file_get_contents(path, &name, NULL, NULL))
        actor->number = -1;
    g_strlcpy(actor->name, name ? g_strchomp(name) : "idle", sizeof actor->name);
}

static Actor translate(const SchedActor *from)
{
    static const char *const soft_irqs[] = {"HI",       "TIMER",   "NET_TX", "NET_RX",  "BLOCK",
                                            "IRQ_POLL", "TASKLET", "SCHED",  "HRTIMER", "RCU"};
    static const char *const cpu_irqs[] = {"local timer", "function call", "irq_work", "platform",
                                           "thermal"};
    static const ActorKind kinds[] = {
        [SCHED_ACTOR_THREAD] = ACTOR_THREAD,     [SCHED_ACTOR_IDLE] = ACTOR_IDLE,
        [SCHED_ACTOR_HARD_IRQ] = ACTOR_HARD_IRQ, [SCHED_ACTOR_SOFT_IRQ] = ACTOR_SOFT_IRQ,
        [SCHED_ACTOR_TIMER] = ACTOR_TIMER,       [SCHED_ACTOR_DEVICE] = ACTOR_DEVICE,
    };
    Actor actor = {.kind = kinds[from->kind], .number = from->number, .policy = POLICY_UNKNOWN};
    memcpy(actor.name, from->name, sizeof from->name);
    if (actor.kind == ACTOR_THREAD && from->policy != POLICY_UNKNOWN) {
        actor.policy = (uint8_t)from->policy;
        if (actor.policy == SCHED_FIFO || actor.policy == SCHED_RR)
            actor.priority = HIGHEST_REALTIME_PRIORITY - from->priority;
        else if (from->priority > HIGHEST_REALTIME_PRIORITY)
            actor.priority = from->priority - PRIORITY_OF_NICE_0;
    } else if (actor.kind == ACTOR_IDLE) {
        name_idle_state(&actor);
    } else if (actor.kind == ACTOR_SOFT_IRQ) {
        name_from(&actor, soft_irqs, G_N_ELEMENTS(soft_irqs), actor.number);
    } else if (actor.kind == ACTOR_HARD_IRQ && actor.number < 0) {
        name_from(&actor, cpu_irqs, G_N_ELEMENTS(cpu_irqs), SCHED_IRQ_LOCAL_TIMER - actor.number);
        actor.number = -1;
    } else if (actor.kind == ACTOR_TIMER) {
        g_strlcpy(actor.name, "timer", sizeof actor.name);
    }
    return actor;
}

uint32_t actors_id(Actors *actors, const SchedActor *actor, int64_t time_ns)
{
    if (actor->kind == SCHED_ACTOR_NONE)
        return 0;
    Key key = {*actor, 0};
    if (actor->pid && actor->number) {
        Tasks *tasks = actors->capture->tasks;
        TaskThread *thread = tasks_find(
            tasks, &(TaskKey){.pid = actor->pid, .tid = actor->number, .time_ns = time_ns});
        key.thread_id = thread->process->is_held ? 0 : tasks_thread_id(tasks, thread);
        memcpy(key.actor.name, thread->name, strnlen(thread->name, sizeof thread->name));
    }
    uint32_t id = GPOINTER_TO_UINT(g_hash_table_lookup(actors->ids, &key));
    if (id)
        return id;

    if (g_hash_table_size(actors->ids) == MAX_REMEMBERED_ACTORS)
        g_hash_table_remove_all(actors->ids);
    Actor described = translate(&key.actor);
    described.id = ++actors->last_id;
    described.thread_id = key.thread_id;
    Key *copy = g_new(Key, 1);
    *copy = key;
    g_hash_table_insert(actors->ids, copy, GUINT_TO_POINTER(described.id));
    actors->capture->sink->actor(actors->capture->sink, &described);
    return described.id;
}
