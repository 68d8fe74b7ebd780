#include "capture/trace/waits.h"

#include <fnmatch.h>

#include "base/clock.h"

/* How far beneath the public function the system call is made. */
#define MAX_LIBRARY_FRAMES 6

static const char *const patterns[] = {
    "pthread_mutex_*lock",
    "pthread_cond_*wait",
    "pthread_barrier_wait",
    "sem_*wait",
    "pthread_rwlock_*lock",
    "pthread_*join*",
    NULL,
};
/* In the same order. The last is for any other caller, such as Rust's and Go's own locks. */
static const char *const names[] = {
    "mutex wait",  "condition wait", "barrier wait", "semaphore wait",
    "rwlock wait", "join wait",      "futex wait",
};
#define KIND_COUNT G_N_ELEMENTS(names)
G_STATIC_ASSERT(G_N_ELEMENTS(patterns) == KIND_COUNT);

struct Waits {
    Sink *sink;
    Planner *planner;
    GHashTable *plans; /* by binary id; NULL for an unreadable one */
    Function *kinds[KIND_COUNT];
    int64_t total_cost_ns;
    int64_t cost_count;
};

static void free_plan(void *plan)
{
    if (plan)
        plan_free(plan);
}

Waits *waits_new(Sink *sink)
{
    Waits *waits = g_new(Waits, 1);
    *waits = (Waits){.sink = sink,
                     .planner = planner_new(),
                     .plans = g_hash_table_new_full(NULL, NULL, NULL, free_plan)};
    for (size_t i = 0; i < KIND_COUNT; i++) {
        waits->kinds[i] = function_new(names[i]);
        waits->kinds[i]->probe.origin = ORIGIN_WAIT;
    }
    return waits;
}

static void describe(const Waits *waits)
{
    for (size_t i = 0; i < KIND_COUNT; i++) {
        if (waits->kinds[i]->probe.id)
            waits->sink->probe(waits->sink, &waits->kinds[i]->probe);
    }
}

void waits_free(Waits *waits)
{
    describe(waits); /* with the final cost */
    for (size_t i = 0; i < KIND_COUNT; i++)
        function_free(waits->kinds[i]);
    g_hash_table_unref(waits->plans);
    planner_free(waits->planner);
    g_free(waits);
}

static const Plan *find_plan(Waits *waits, const Binary *binary)
{
    void *plan, *id = GUINT_TO_POINTER(binary->id);
    if (!g_hash_table_lookup_extended(waits->plans, id, NULL, &plan)) {
        plan = binary->fd >= 0 ? planner_plan(waits->planner, binary, patterns, false, NULL) : NULL;
        g_hash_table_insert(waits->plans, id, plan);
    }
    return plan;
}

static size_t find_kind(Waits *waits, const Stack *stack)
{
    const Plan *plan = stack->frame_count ? find_plan(waits, stack->frames[0].binary) : NULL;
    for (size_t depth = 0; plan && depth < MIN(stack->frame_count, MAX_LIBRARY_FRAMES) &&
                           stack->frames[depth].binary == stack->frames[0].binary;
         depth++) {
        for (guint i = 0; i < plan->functions->len; i++) {
            const Function *function = plan->functions->pdata[i];
            if (!function_contains(function, stack->frames[depth].offset))
                continue;
            size_t kind = 0;
            while (patterns[kind] && fnmatch(patterns[kind], function->name, 0) != 0)
                kind++;
            return kind;
        }
    }
    return KIND_COUNT - 1;
}

Function *waits_classify(Waits *waits, const Stack *stack)
{
    Function *kind = waits->kinds[find_kind(waits, stack)];
    if (!kind->probe.id) {
        kind->probe.id = probe_new_id();
        waits->sink->probe(waits->sink, &kind->probe);
    }
    return kind;
}

void waits_add_cost(Waits *waits, int64_t cost_ns)
{
    waits->total_cost_ns += cost_ns;
    waits->cost_count++;
    for (size_t i = 0; i < KIND_COUNT; i++)
        waits->kinds[i]->probe.cost_ns = waits->total_cost_ns / waits->cost_count;
}

void waits_set_period(Waits *waits, uint32_t period)
{
    int64_t now_ns = clock_now_ns();
    for (size_t i = 0; i < KIND_COUNT; i++) {
        Probe *probe = &waits->kinds[i]->probe;
        probe->sample_period = period;
        probe->governed = GOVERNED_SAMPLED;
        probe->governed_ns = probe->governed_ns ?: now_ns;
    }
    describe(waits);
}
