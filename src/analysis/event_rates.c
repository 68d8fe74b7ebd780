#include "analysis/event_rates.h"

#include <string.h>

#include "base/clock.h"

/* Each name may be several, with spaces between: the kernel's own, and those in sysfs. */
#define CYCLES "cycles cpu-cycles cpu_cycles"
#define CLOCKS "task-clock cpu-clock"
#define ELAPSED NULL

typedef struct {
    const char *part;
    const char *whole;
    double factor;
    RateKind kind;
    const char *key;
    const char *title;
    const char *phrase;
} Rule;

#define MISS_RATE(misses, all, key, title, what)                                                   \
    {                                                                                              \
        misses, all, 1, RATE_SHARE, key "_miss_rate", title "-miss", "of " what                    \
    }

static const Rule rules[] = {
    {"task-clock", ELAPSED, 1, RATE_FACTOR, "cpus_utilised", "CPUs", "CPUs utilised"},
    {CYCLES, CLOCKS, 1e-6, RATE_FACTOR, "ghz", "GHz", "GHz"},
    {"instructions inst_retired", CYCLES, 1, RATE_FACTOR, "ipc", "IPC", "instructions a cycle"},
    {"stalled-cycles-frontend stall_frontend", CYCLES, 1, RATE_SHARE, "frontend_stall_rate",
     "front-stall", "of cycles"},
    {"stalled-cycles-backend stall_backend", CYCLES, 1, RATE_SHARE, "backend_stall_rate",
     "back-stall", "of cycles"},
    MISS_RATE("branch-misses br_mis_pred_retired branch-load-misses",
              "branches branch-instructions br_retired branch-loads", "branch", "br", "branches"),
    MISS_RATE("cache-misses", "cache-references", "cache", "cache", "cache references"),
    MISS_RATE("L1-dcache-load-misses", "L1-dcache-loads", "l1d", "L1d", "L1 data loads"),
    MISS_RATE("l1d_cache_refill", "l1d_cache", "l1d", "L1d", "L1 data accesses"),
    MISS_RATE("L1-icache-load-misses l1i_cache_refill", "L1-icache-loads l1i_cache", "l1i", "L1i",
              "L1 instruction loads"),
    MISS_RATE("l2d_cache_refill", "l2d_cache", "l2", "L2", "L2 accesses"),
    MISS_RATE("l3d_cache_refill", "l3d_cache", "l3", "L3", "L3 accesses"),
    MISS_RATE("LLC-load-misses ll_cache_miss_rd", "LLC-loads ll_cache_rd", "llc", "LLC",
              "last-level cache loads"),
    MISS_RATE("dTLB-load-misses l1d_tlb_refill", "dTLB-loads l1d_tlb", "dtlb", "dTLB",
              "data TLB loads"),
    MISS_RATE("iTLB-load-misses l1i_tlb_refill", "iTLB-loads l1i_tlb", "itlb", "iTLB",
              "instruction TLB loads"),
};

static bool is_one_of(const EventCount *count, const char *names)
{
    g_auto(GStrv) list = g_strsplit(names, " ", -1);
    return count->is_supported && count->generic &&
           g_strv_contains((const char *const *)list, count->generic);
}

/* A clock counts the kernel's time too, so it pairs only with an event that does. */
static const EventCount *find_whole(const GArray *counts, const Rule *rule, const EventCount *part)
{
    for (guint i = 0; i < counts->len; i++) {
        const EventCount *whole = &g_array_index(counts, EventCount, i);
        if (whole->scope == part->scope && is_one_of(whole, rule->whole))
            return whole;
    }
    return NULL;
}

/* Where a rule applies twice, as to cycles:u and cycles:k, the later takes its scope into its key.
 */
static void add_rate(GArray *rates, const Rule *rule, guint event, CountScope scope, double value)
{
    EventRate rate = {event,        "",         rule->title,
                      rule->phrase, rule->kind, isfinite(value) ? value : NAN};
    const char *const suffixes[] = {"", scope == SCOPE_USER     ? "_user"
                                        : scope == SCOPE_KERNEL ? "_kernel"
                                                                : "_all"};
    for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++) {
        g_snprintf(rate.key, sizeof rate.key, "%s%s", rule->key, suffixes[i]);
        guint same = 0;
        while (same < rates->len &&
               strcmp(g_array_index(rates, EventRate, same).key, rate.key) != 0)
            same++;
        if (same == rates->len) {
            g_array_append_val(rates, rate);
            return;
        }
    }
}

GArray *event_rates_new(const GArray *counts, int64_t duration_ns)
{
    GArray *rates = g_array_new(FALSE, FALSE, sizeof(EventRate));
    for (guint i = 0; i < counts->len; i++) {
        const EventCount *part = &g_array_index(counts, EventCount, i);
        for (const Rule *rule = rules; rule < rules + G_N_ELEMENTS(rules); rule++) {
            if (!is_one_of(part, rule->part))
                continue;
            const EventCount *whole = rule->whole ? find_whole(counts, rule, part) : NULL;
            double base = whole ? whole->value : (double)duration_ns / NS_PER_MS;
            if (whole || !rule->whole)
                add_rate(rates, rule, i, part->scope, rule->factor * part->value / base);
        }
    }
    return rates;
}
