#include "model/schedule.h"

#include <sched.h>

#include "base/text.h"

const char *actor_kind_name(ActorKind kind)
{
    static const char *const names[ACTOR_KIND_COUNT] = {
        "thread", "idle", "hard-irq", "soft-irq", "timer", "device",
    };
    return (unsigned)kind < ACTOR_KIND_COUNT ? names[kind] : "unknown";
}

const char *thread_state_name(ThreadState state)
{
    static const char *const names[STATE_COUNT] = {
        "unknown",   "running",          "woken",
        "preempted", "throttled-cgroup", "throttled-realtime",
        "sleeping",  "uninterruptible",  "io-wait",
        "off-cpu",
    };
    return (unsigned)state < STATE_COUNT ? names[state] : "unknown";
}

const char *interruption_kind_name(InterruptionKind kind)
{
    static const char *const names[INTERRUPTION_KIND_COUNT] = {
        "hard-irq",
        "soft-irq",
        "minor-fault",
        "major-fault",
    };
    return (unsigned)kind < INTERRUPTION_KIND_COUNT ? names[kind] : "unknown";
}

const char *policy_name(int32_t policy)
{
    static const char *const names[] = {
        "SCHED_OTHER", "SCHED_FIFO", "SCHED_RR",       "SCHED_BATCH",
        NULL,          "SCHED_IDLE", "SCHED_DEADLINE", "SCHED_EXT",
    };
    return (uint32_t)policy < G_N_ELEMENTS(names) ? names[policy] : NULL;
}

static char *describe_thread(const Actor *actor, const char *name)
{
    GString *text = g_string_new(name);
    if (actor->number)
        g_string_append_printf(text, " (tid %d", actor->number);
    else
        g_string_append(text, " (in another PID namespace");
    if (actor->policy != SCHED_OTHER && policy_name(actor->policy))
        g_string_append_printf(text, ", %s", policy_name(actor->policy));
    if (actor->policy == SCHED_FIFO || actor->policy == SCHED_RR)
        g_string_append_printf(text, " %d", actor->priority);
    else if (actor->priority)
        g_string_append_printf(text, ", nice %d", actor->priority);
    return g_string_free(g_string_append_c(text, ')'), FALSE);
}

char *actor_describe(const Actor *actor)
{
    g_autofree char *name = text_printable(actor->name);
    switch (actor->kind) {
    case ACTOR_THREAD:
        return describe_thread(actor, name);
    case ACTOR_IDLE:
        return actor->number < 0 ? g_strdup("an idle CPU")
                                 : g_strdup_printf("an idle CPU (in %s)", name);
    case ACTOR_HARD_IRQ:
        return actor->number < 0 ? g_strdup_printf("%s IRQ", name)
                                 : g_strdup_printf("IRQ %d (%s)", actor->number, name);
    case ACTOR_SOFT_IRQ:
        return g_strdup_printf("%s softirq", name);
    case ACTOR_TIMER:
        return g_strdup("a timer");
    default:
        return g_steal_pointer(&name);
    }
}
