#include "capture/events/generic.h"

#define SOFTWARE(name) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##name
#define HARDWARE(name) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##name
#define CGROUP_SWITCHES 11 /* of 5.13, which older headers lack */

typedef struct {
    const char *name;
    uint32_t type;
    uint64_t config;
    const char *alias;
    const char *arm_name; /* the event that arm64's driver takes for it on every core */
} Generic;

/* clang-format off */
#define CACHE(name, cache, operation, result, arm_name)                                            \
    {name, PERF_TYPE_HW_CACHE, PERF_COUNT_HW_CACHE_##cache |                                       \
     PERF_COUNT_HW_CACHE_OP_##operation << 8 | PERF_COUNT_HW_CACHE_RESULT_##result << 16,          \
     NULL, arm_name}
#define LOADS(name, cache, arm_loads, arm_misses)                                                  \
    CACHE(name "-loads", cache, READ, ACCESS, arm_loads),                                          \
    CACHE(name "-load-misses", cache, READ, MISS, arm_misses)
#define STORES(name, cache)                                                                        \
    CACHE(name "-stores", cache, WRITE, ACCESS, NULL),                                             \
    CACHE(name "-store-misses", cache, WRITE, MISS, NULL)
#define PREFETCHES(name, cache)                                                                    \
    CACHE(name "-prefetches", cache, PREFETCH, ACCESS, NULL),                                      \
    CACHE(name "-prefetch-misses", cache, PREFETCH, MISS, NULL)
/* clang-format on */

static const Generic generics[] = {
    {"task-clock", SOFTWARE(TASK_CLOCK), NULL, NULL},
    {"cpu-clock", SOFTWARE(CPU_CLOCK), NULL, NULL},
    {"context-switches", SOFTWARE(CONTEXT_SWITCHES), "cs", NULL},
    {"cpu-migrations", SOFTWARE(CPU_MIGRATIONS), "migrations", NULL},
    {"page-faults", SOFTWARE(PAGE_FAULTS), "faults", NULL},
    {"minor-faults", SOFTWARE(PAGE_FAULTS_MIN), NULL, NULL},
    {"major-faults", SOFTWARE(PAGE_FAULTS_MAJ), NULL, NULL},
    {"alignment-faults", SOFTWARE(ALIGNMENT_FAULTS), NULL, NULL},
    {"emulation-faults", SOFTWARE(EMULATION_FAULTS), NULL, NULL},
    {"cgroup-switches", PERF_TYPE_SOFTWARE, CGROUP_SWITCHES, NULL, NULL},
    {"cycles", HARDWARE(CPU_CYCLES), "cpu-cycles", "cpu_cycles"},
    {"instructions", HARDWARE(INSTRUCTIONS), NULL, "inst_retired"},
    {"branches", HARDWARE(BRANCH_INSTRUCTIONS), "branch-instructions", "br_retired"},
    {"branch-misses", HARDWARE(BRANCH_MISSES), NULL, "br_mis_pred"},
    {"cache-references", HARDWARE(CACHE_REFERENCES), NULL, "l1d_cache"},
    {"cache-misses", HARDWARE(CACHE_MISSES), NULL, "l1d_cache_refill"},
    {"bus-cycles", HARDWARE(BUS_CYCLES), NULL, "bus_cycles"},
    {"ref-cycles", HARDWARE(REF_CPU_CYCLES), NULL, NULL},
    {"stalled-cycles-frontend", HARDWARE(STALLED_CYCLES_FRONTEND), "idle-cycles-frontend",
     "stall_frontend"},
    {"stalled-cycles-backend", HARDWARE(STALLED_CYCLES_BACKEND), "idle-cycles-backend",
     "stall_backend"},
    LOADS("L1-dcache", L1D, "l1d_cache", "l1d_cache_refill"),
    STORES("L1-dcache", L1D),
    PREFETCHES("L1-dcache", L1D),
    LOADS("L1-icache", L1I, "l1i_cache", "l1i_cache_refill"),
    PREFETCHES("L1-icache", L1I),
    LOADS("LLC", LL, "ll_cache_rd", "ll_cache_miss_rd"),
    STORES("LLC", LL),
    PREFETCHES("LLC", LL),
    LOADS("dTLB", DTLB, "l1d_tlb", "l1d_tlb_refill"),
    STORES("dTLB", DTLB),
    PREFETCHES("dTLB", DTLB),
    LOADS("iTLB", ITLB, "l1i_tlb", "l1i_tlb_refill"),
    LOADS("branch", BPU, "br_pred", "br_mis_pred"),
    LOADS("node", NODE, NULL, NULL),
    STORES("node", NODE),
    PREFETCHES("node", NODE),
};

static EventKind kind_of(const Generic *generic)
{
    return generic->type == PERF_TYPE_SOFTWARE ? EVENT_SOFTWARE : EVENT_HARDWARE;
}

/* Where cores are of several kinds, a plain generic event is counted on just one of them. The upper
 * half of `config` can name the PMU, but arm64 knows that only from 6.6, so its names come first.
 */
static void add_for_each_core(const GPtrArray *pmus, const Generic *generic, EventSpec *spec)
{
    for (guint i = 0; i < pmus->len; i++) {
        const Pmu *pmu = pmus->pdata[i];
        if (!pmu->is_core)
            continue;
        if (generic->arm_name && pmu_has_event(pmu, generic->arm_name) &&
            pmu_encode(pmu, (char *[]){(char *)generic->arm_name, NULL}, spec, NULL))
            continue;
        event_spec_add_code(spec, generic->type, pmu->cpus)->config[0] =
            generic->config | (uint64_t)pmu->type << 32;
    }
}

static void fill(const GPtrArray *pmus, const Generic *generic, EventSpec *spec)
{
    spec->generic = generic->name;
    spec->kind = kind_of(generic);
    if (spec->kind == EVENT_HARDWARE && pmus_count_cores(pmus) > 1)
        add_for_each_core(pmus, generic, spec);
    else
        event_spec_add_code(spec, generic->type, NULL)->config[0] = generic->config;
    if (event_spec_is_clock(spec)) {
        spec->scale = 1e-6;
        spec->unit = g_strdup("msec");
    }
}

bool generic_event_find(const GPtrArray *pmus, const char *name, EventSpec *spec)
{
    for (const Generic *generic = generics; generic < generics + G_N_ELEMENTS(generics);
         generic++) {
        if (g_ascii_strcasecmp(name, generic->name) == 0 || g_strcmp0(name, generic->alias) == 0) {
            fill(pmus, generic, spec);
            return true;
        }
    }
    return false;
}

void generic_events_visit(EventKind kind, EventVisitor visit, void *data)
{
    for (size_t i = 0; i < G_N_ELEMENTS(generics); i++) {
        if (kind_of(&generics[i]) == kind)
            visit(data, generics[i].name, generics[i].alias);
    }
}
